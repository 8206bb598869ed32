//! The flags that say what to test and how to reach it, and the checks on their values.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use itertools::Itertools;
use serde::Deserialize;

use super::job::{Venue, parse_venue};
use crate::hostlist::{self, Host, MAX_RANKS_PER_HOST, check_user, parse_port, parse_ranks};
use crate::protocol::{BackendKind, Bytes};
use crate::text::excerpt;
use crate::units::{IpVersion, parse_duration};

/// Physical numbers, as nvidia-smi and npu-smi show them.
pub type Devices = Vec<usize>;

const HOST: &str = "{host}";

/// A command and its first arguments.
#[derive(Clone, Debug)]
pub struct Words(Vec<String>);

impl Words {
    pub fn for_host(&self, host: &Host) -> Vec<String> {
        self.0.iter().map(|word| word.replace(HOST, &host.name)).collect()
    }
}

#[derive(Args, Debug)]
pub struct ClusterOptions {
    /// Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]
    #[arg(short = 'H', long, value_name = "SPEC", help_heading = "Hosts")]
    pub hosts: Vec<String>,

    /// Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS
    #[arg(long, value_name = "FILE", conflicts_with = "hosts", help_heading = "Hosts")]
    pub hostfile: Option<PathBuf>,

    /// Ascend rank table: its hosts and devices, in its rank order
    #[arg(long, value_name = "FILE", conflicts_with_all = ["hosts", "hostfile", "devices", "ranks_per_host"], help_heading = "Hosts")]
    pub rank_table: Option<PathBuf>,

    /// Hosts to leave out
    #[arg(long, value_name = "SPEC", help_heading = "Hosts")]
    pub exclude: Vec<String>,

    /// YAML file with defaults and per-host settings; flags beat it
    #[arg(long, value_name = "FILE", help_heading = "Hosts")]
    pub config: Option<PathBuf>,

    /// Communication stack to test [default: auto]
    #[arg(long, help_heading = "Ranks")]
    pub backend: Option<BackendChoice>,

    /// The NCCL or HCCL library on each host, or its folder [default: the one a job would load]
    #[arg(long, value_name = "PATH", help_heading = "Ranks")]
    pub lib: Option<String>,

    /// Accelerators to test, by physical number: 0-3,6 [default: all]
    #[arg(long, value_name = "LIST", value_parser = parse_devices, help_heading = "Ranks")]
    pub devices: Option<Devices>,

    /// Let each rank see only its own accelerator, as many launchers do
    #[arg(long, help_heading = "Ranks")]
    pub isolate_devices: bool,

    /// Put all of a host's ranks on one GPU, to try NCCL on a machine that has no more; this shows
    /// the software stack only
    #[arg(long, conflicts_with = "rank_table", help_heading = "Ranks")]
    pub share_device: bool,

    /// Also test accelerators that another process is using; this can disturb its job
    #[arg(long, help_heading = "Ranks")]
    pub allow_busy: bool,

    /// Interfaces for tcp, one rank each, and for the libraries' bootstrap [default: what
    /// NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_interface, help_heading = "Ranks")]
    pub iface: Vec<String>,

    /// IP version [default: 4 where the interfaces have it]
    #[arg(long, value_name = "VERSION", help_heading = "Ranks")]
    pub ip: Option<IpVersion>,

    /// Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]
    #[arg(long, value_name = "N", value_parser = parse_ranks, help_heading = "Ranks")]
    pub ranks_per_host: Option<usize>,

    /// Set a variable for the ranks; NAME alone passes on the value in your shell
    #[arg(short = 'x', long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(parse_assignment), help_heading = "Ranks")]
    pub env: Vec<(String, Bytes)>,

    /// Script to source on each host before its ranks start
    #[arg(long, value_name = "FILE", help_heading = "Ranks")]
    pub env_script: Option<String>,

    /// Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout, help_heading = "Ranks")]
    pub timeout: Option<Duration>,

    /// How to reach the hosts [default: auto]
    #[arg(long, help_heading = "Launcher")]
    pub launcher: Option<LauncherChoice>,

    /// Reach each host through this command instead of SSH: 'kubectl exec -i {host} --'
    #[arg(long, value_name = "COMMAND", value_parser = parse_launch_command, help_heading = "Launcher")]
    pub launch_command: Option<Words>,

    /// On each host, run behind this command, such as into a container: 'docker exec -i train'
    #[arg(long, value_name = "COMMAND", value_parser = parse_words, help_heading = "Launcher")]
    pub remote_prefix: Option<Words>,

    /// Where processes that mpirun, srun or the like started find rank 0: its HOST[:PORT], the
    /// path of a folder that all share, or mpi [default: by the launcher]
    #[arg(long, value_name = "PLACE", value_parser = parse_venue, help_heading = "Launcher")]
    pub meet: Option<Venue>,

    /// The hosts of such processes, once they have met.
    #[arg(skip)]
    pub gathered: Vec<Host>,

    /// User for hosts that name none [default: from ~/.ssh/config, else you]
    #[arg(long, value_name = "USER", value_parser = check_user, help_heading = "SSH")]
    pub ssh_user: Option<String>,

    /// Port for hosts that name none [default: from ~/.ssh/config, else 22]
    #[arg(long, value_name = "PORT", value_parser = parse_port, help_heading = "SSH")]
    pub ssh_port: Option<u16>,

    /// Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead
    #[arg(long, help_heading = "SSH")]
    pub ask_pass: bool,

    /// Trust and record the key of a host that has none recorded; a changed key is still refused
    #[arg(long, help_heading = "SSH")]
    pub accept_new_host_keys: bool,

    /// A commdiag binary for hosts with another CPU type or an older glibc; may be repeated
    /// [default: this one, or commdiag-aarch64 and the like beside it]
    #[arg(long, value_name = "PATH", help_heading = "Launcher")]
    pub agent: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendChoice {
    /// By the devices on each host's PCI bus; never tcp on hosts with accelerators
    #[default]
    Auto,
    /// Host TCP, the path of NCCL's and HCCL's bootstrap
    Tcp,
    /// NVIDIA GPUs
    Nccl,
    /// Ascend NPUs
    Hccl,
}

impl BackendChoice {
    pub fn kind(self) -> Option<BackendKind> {
        match self {
            Self::Auto => None,
            Self::Tcp => Some(BackendKind::Tcp),
            Self::Nccl => Some(BackendKind::Nccl),
            Self::Hccl => Some(BackendKind::Hccl),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LauncherChoice {
    /// srun inside a Slurm job; else the built-in SSH client, or the system's where a host needs it
    #[default]
    Auto,
    /// The built-in client only
    Ssh2,
    /// The system's ssh only
    Ssh,
    /// A Slurm job step on each host
    Srun,
    /// The command that --launch-command gives
    Command,
    /// None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank
    External,
}

pub fn parse_interface(name: &str) -> Result<String, String> {
    let name = name.trim();
    let odd = |c: char| c.is_whitespace() || c.is_control() || "/,=^".contains(c);
    match (1..=15).contains(&name.len()) && !name.contains(odd) {
        true => Ok(name.to_owned()),
        false => Err(format!("'{}' is not the name of an interface", excerpt(name, 60))),
    }
}

pub fn check_variable(name: &str) -> Result<String, String> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
        true => Ok(name.to_owned()),
        false => Err(format!("'{}' is not the name of a variable", excerpt(name, 60))),
    }
}

fn parse_assignment(text: OsString) -> Result<(String, Bytes), String> {
    let mut parts = text.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
    let name = check_variable(&String::from_utf8_lossy(parts.next().unwrap_or_default()))?;
    let value = parts.next().map(|value| Bytes(value.to_vec()));
    let value = value.or_else(|| std::env::var_os(&name).map(Bytes::from));
    Ok((name.clone(), value.ok_or(format!("{name} is not set here"))?))
}

/// Split as a shell would, but never given to one.
pub fn parse_words(text: &str) -> Result<Words, String> {
    match shlex::split(text).filter(|_| !text.contains('\0')) {
        None => Err("a quote is not closed".to_owned()),
        Some(words) if words.is_empty() => Err("the command is empty".to_owned()),
        Some(words) => Ok(Words(words)),
    }
}

pub fn parse_launch_command(text: &str) -> Result<Words, String> {
    match text.contains(HOST) {
        true => parse_words(text),
        false => Err(format!("it must have {HOST} where the host's name goes")),
    }
}

pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let timeout = seconds.or_else(|| parse_duration(text));
    let allowed = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);
    timeout.filter(|timeout| allowed.contains(timeout)).ok_or_else(|| {
        format!("'{}' is not a time from 1s to 24h, such as 30s or 2m", excerpt(text, 60))
    })
}

/// Device numbers such as `0-3,6`, in the order given.
pub fn parse_devices(text: &str) -> Result<Devices, String> {
    let numbers = hostlist::numbers(text, MAX_RANKS_PER_HOST).ok();
    let numbers =
        numbers.and_then(|numbers| numbers.iter().map(|number| number.parse().ok()).collect());
    numbers.filter(|numbers: &Devices| numbers.iter().all_unique()).ok_or_else(|| {
        format!("'{}' is not a list of different device numbers, such as 0-3,6", excerpt(text, 60))
    })
}
