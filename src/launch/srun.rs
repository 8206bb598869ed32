//! A Slurm job step on each host. In one step for all, a sick node would fail the others' launch.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use super::channel::Channel;
use super::command::Commander;
use super::{Stage, Transport, own_fault};
use crate::cluster::{HostFailure, variable};
use crate::hostlist::{self, Host};

/// srun would read these as options. They shape the job's own tasks, and would give the agent one
/// task's share of the host, or put labels into its stream.
const FOR_THE_JOBS_TASKS: [&str; 17] = [
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_NTASKS_PER_",
    "SLURM_CPUS_PER_",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_",
    "SLURM_GPUS",
    "SLURM_GPU_BIND",
    "SLURM_CPU_BIND",
    "SLURM_MEM_BIND",
    "SLURM_DISTRIBUTION",
    "SLURM_HOSTFILE",
    "SLURM_EXACT",
    "SLURM_EXCLUSIVE",
    "SLURM_LABELIO",
    "SLURM_UNBUFFEREDIO",
    "SLURM_STD",
];

/// By host key.
type GpuCounts = HashMap<String, usize>;

pub struct Srun {
    commander: Commander,
    job: OnceLock<Result<GpuCounts, String>>,
}

impl Srun {
    pub fn new(commander: Commander) -> Self {
        Self { commander, job: OnceLock::new() }
    }
}

/// What is wrong with the job is no host's fault, so it is found out first.
fn ask_about_job() -> Result<GpuCounts, String> {
    let id = variable("SLURM_JOB_ID").unwrap_or_default();
    let mut scontrol = Command::new("scontrol");
    let answer = scontrol.args(["--details", "show", "job", &id]).stdin(Stdio::null()).output();
    let answer = answer.map_err(|error| format!("cannot run scontrol: {error}"))?;
    let details = String::from_utf8_lossy(&answer.stdout);
    if details.split_whitespace().any(|field| field == "JobState=RUNNING") {
        return Ok(details.lines().flat_map(gpu_counts).flatten().collect());
    }
    let said = String::from_utf8_lossy(&answer.stderr);
    Err(format!(
        "Slurm's job {id} is not running; unset SLURM_JOB_ID, or use --launcher ssh. {said}"
    )
    .trim()
    .to_owned())
}

/// From a line such as `Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:4(IDX:0-3),nic:1`.
fn gpu_counts(line: &str) -> Option<impl Iterator<Item = (String, usize)>> {
    let field = |name: &str| line.split_whitespace().find_map(|field| field.strip_prefix(name));
    let count = |kind: &str| {
        kind.strip_prefix("gpu:")?.split('(').next()?.rsplit(':').next()?.parse::<usize>().ok()
    };
    let gpus: usize = field("GRES=")?.split(',').filter_map(count).sum();
    let hosts = hostlist::parse(field("Nodes=")?).ok().filter(|_| gpus > 0)?;
    Some(hosts.into_iter().map(move |host| (host.key(), gpus)))
}

impl Transport for Srun {
    fn shell(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        enter(Stage::AskingSlurm);
        let gpus = self.job.get_or_init(ask_about_job).as_ref().map_err(own_fault)?;
        let mut srun = Command::new("srun");
        srun.args(["--nodes=1", "--ntasks=1", "--cpu-bind=none", "--mpi=none", "--export=ALL"]);
        srun.args(["--job-name=commdiag", &format!("--nodelist={}", host.name)]);
        // A step that names no GPUs inherits the job's count, for one task or for all nodes.
        srun.args(gpus.get(&host.key()).map(|count| format!("--gpus={count}")));
        for (name, _) in std::env::vars_os() {
            let starts = |start: &&str| name.as_encoded_bytes().starts_with(start.as_bytes());
            if FOR_THE_JOBS_TASKS.iter().any(starts) {
                srun.env_remove(name);
            }
        }
        // It describes a login to this machine, and would be taken for the way to the host.
        srun.env_remove("SSH_CONNECTION");
        // As variables, since Slurm before 20.11 has no such options and needs none.
        srun.env("SLURM_OVERLAP", "1").env("SLURM_WHOLE", "1");
        self.commander.shell("srun", srun, enter)
    }

    fn explain(&self, _host: &Host, channel: &Channel) -> Option<HostFailure> {
        Some(Commander::explain("srun", channel))
    }
}
