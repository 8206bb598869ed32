//! The flags that say what to test and how to reach it, and the checks on their values.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use serde::Deserialize;

use super::{check_user, parse_port, parse_ranks};
use crate::text::excerpt;

const MAX_STREAMS: usize = 64;

#[derive(Args, Debug)]
pub struct ClusterOptions {
    /// Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: this machine]
    #[arg(short = 'H', long, value_name = "SPEC", help_heading = "Hosts")]
    pub hosts: Vec<String>,

    /// Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS
    #[arg(long, value_name = "FILE", conflicts_with = "hosts", help_heading = "Hosts")]
    pub hostfile: Option<PathBuf>,

    /// Hosts to leave out
    #[arg(long, value_name = "SPEC", help_heading = "Hosts")]
    pub exclude: Vec<String>,

    /// YAML file with defaults and per-host settings; flags beat it
    #[arg(long, value_name = "FILE", help_heading = "Hosts")]
    pub config: Option<PathBuf>,

    /// Communication stack to test [default: auto]
    #[arg(long, help_heading = "Ranks")]
    pub backend: Option<BackendChoice>,

    /// Interfaces to test, one rank each [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME
    /// selects, else the one that the host was reached on]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_interface, help_heading = "Ranks")]
    pub iface: Vec<String>,

    /// IP version [default: 4 where the interfaces have it]
    #[arg(long, value_name = "VERSION", help_heading = "Ranks")]
    pub ip: Option<IpVersion>,

    /// Ranks on each host [default: one for each interface; four on this machine alone]
    #[arg(long, value_name = "N", value_parser = parse_ranks, help_heading = "Ranks")]
    pub ranks_per_host: Option<usize>,

    /// Set a variable for the ranks; NAME alone passes on its value here
    #[arg(short = 'x', long, value_name = "NAME=VALUE", value_parser = parse_assignment, help_heading = "Ranks")]
    pub env: Vec<(String, String)>,

    /// Script to source on each host before its ranks start
    #[arg(long, value_name = "FILE", help_heading = "Ranks")]
    pub env_script: Option<String>,

    /// Deadline of one phase, such as 30s or 2m [default: 10s; 12s to connect]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout, help_heading = "Ranks")]
    pub timeout: Option<Duration>,

    /// How to reach the hosts [default: auto]
    #[arg(long, help_heading = "SSH")]
    pub launcher: Option<LauncherChoice>,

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

    /// A commdiag binary for hosts with another CPU type or an older glibc; one for each CPU type
    #[arg(long, value_name = "PATH", help_heading = "SSH")]
    pub agent: Vec<PathBuf>,
}

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Links")]
pub struct LinkOptions {
    /// TCP streams for each link, for NICs that one flow cannot fill [default: 1]
    #[arg(long, value_name = "N", value_parser = parse_streams)]
    pub streams: Option<usize>,

    /// How far under the median of its like a link may be, in percent [default: 15]
    #[arg(long, value_name = "PERCENT", value_parser = parse_tolerance)]
    pub tolerance: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendChoice {
    /// By the devices on each host's PCI bus; never tcp on hosts with accelerators
    #[default]
    Auto,
    /// Host TCP, the path of NCCL's and HCCL's bootstrap
    Tcp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LauncherChoice {
    /// The built-in client, or the system's ssh for a host that needs it
    #[default]
    Auto,
    /// The built-in client only
    Ssh2,
    /// The system's ssh only
    Ssh,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum IpVersion {
    #[value(name = "4")]
    V4,
    #[value(name = "6")]
    V6,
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

fn parse_assignment(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) => Ok((check_variable(name)?, value.to_owned())),
        None => {
            let name = check_variable(text)?;
            let value = std::env::var(&name).map_err(|error| format!("{name}: {error}"))?;
            Ok((name, value))
        }
    }
}

pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let timeout = seconds.or_else(|| humantime::parse_duration(text).ok());
    let allowed = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);
    timeout.filter(|timeout| allowed.contains(timeout)).ok_or_else(|| {
        format!("'{}' is not a time from 1s to 24h, such as 30s or 2m", excerpt(text, 60))
    })
}

pub fn parse_streams(text: &str) -> Result<usize, String> {
    let streams = text.parse().ok().filter(|streams| (1..=MAX_STREAMS).contains(streams));
    streams
        .ok_or_else(|| format!("'{}' is not a number from 1 to {MAX_STREAMS}", excerpt(text, 60)))
}

/// A percentage, as a fraction. `0.15` is refused: whoever types it means 15%.
pub fn parse_tolerance(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok();
    let percent = percent.filter(|percent| (1.0..=99.0).contains(percent));
    let fraction = percent.map(|percent| percent / 100.0);
    fraction.ok_or_else(|| format!("'{}' is not a percentage from 1 to 99", excerpt(text, 60)))
}
