//! Transports that are one local command for each host: srun, or any that the user names.

use std::process::Command;
use std::time::Duration;

use super::channel::Channel;
use super::{Stage, Transport, password};
use crate::cluster::{Host, HostFailure, Reason, Words};

/// srun would read these as options. They shape the job's own tasks, and would give the agent one
/// task's share of the host, or put labels into its stream.
const FOR_THE_JOBS_TASKS: [&str; 18] = [
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_NTASKS_PER_",
    "SLURM_CPUS_PER_",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_",
    "SLURM_GPUS_PER_TASK",
    "SLURM_GPUS_PER_SOCKET",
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
/// Before the fleet's own deadline, so that the command's words are not lost.
const MARGIN: Duration = Duration::from_millis(600);

pub struct ThroughCommand {
    /// `None` is srun.
    pub words: Option<Words>,
    pub deadline: Duration,
}

/// One step for each host: in a step for all, one sick node would fail the others' launch too.
fn srun(host: &Host) -> Command {
    let mut srun = Command::new("srun");
    srun.args(["--nodes=1", "--ntasks=1", "--cpu-bind=none", "--mpi=none", "--export=ALL"]);
    srun.args(["--job-name=commdiag", &format!("--nodelist={}", host.name)]);
    // A step that names no GPUs inherits the job's count for each task.
    if let (Some(_), Ok(gpus)) =
        (std::env::var_os("SLURM_GPUS_PER_TASK"), std::env::var("SLURM_GPUS_ON_NODE"))
    {
        srun.arg(format!("--gpus-per-node={gpus}"));
    }
    for (name, _) in std::env::vars_os() {
        let starts = |start: &&str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if FOR_THE_JOBS_TASKS.iter().any(starts) || name == "SLURM_GPUS" {
            srun.env_remove(name);
        }
    }
    // It describes a login to this machine, and would be taken for the way to the host.
    srun.env_remove("SSH_CONNECTION");
    // As variables, since Slurm before 20.11 has no such options and needs none.
    srun.env("SLURM_OVERLAP", "1").env("SLURM_WHOLE", "1");
    srun
}

impl ThroughCommand {
    fn command(&self, host: &Host) -> (&'static str, Command) {
        let words = self.words.as_ref().map(|words| words.for_host(host)).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else { return ("srun", srun(host)) };
        let mut command = Command::new(program);
        command.args(arguments);
        ("command", command)
    }
}

impl Transport for ThroughCommand {
    fn shell(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        enter(Stage::Command);
        let (name, command) = self.command(host);
        let channel = shell_behind(name, command)?;
        // On a busy machine, starting it may have used up the margin.
        enter(Stage::Command);
        channel.socket.set_read_timeout(Some(self.deadline - MARGIN)).ok();
        Ok(channel)
    }

    fn explain(&self, host: &Host, channel: &Channel) -> Option<HostFailure> {
        let program = self.command(host).1.get_program().display().to_string();
        let reason = Reason::LauncherFailed { program, hung: !channel.ends_within(MARGIN / 3) };
        Some(HostFailure { reason, evidence: channel.reader.other_output.last(3) })
    }
}

/// This machine, where a prefix is to be entered from it.
pub struct LocalShell;

impl Transport for LocalShell {
    fn shell(&self, _host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        enter(Stage::Shell);
        shell_behind("shell", Command::new("env"))
    }
}

fn shell_behind(transport: &'static str, mut command: Command) -> Result<Channel, HostFailure> {
    command.args(["/bin/sh", "-s"]).env_remove(password::VARIABLE);
    let mut channel = Channel::to_process(transport, command)?;
    channel.watch_group()?;
    Ok(channel)
}
