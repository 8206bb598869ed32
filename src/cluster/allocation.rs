//! The hosts that a scheduler has given to the job that commdiag runs in.

use std::path::Path;

use super::hostfile;
use crate::hostlist::{self, Host};
use crate::input::InputError;

const NODE_LIST: &str = "SLURM_JOB_NODELIST";

/// An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Empty outside a Slurm job.
pub fn slurm_hosts() -> Result<Vec<Host>, InputError> {
    let list = variable("SLURM_JOB_ID").and(variable(NODE_LIST)).unwrap_or_default();
    hostlist::parse(&list).map_err(|cause| InputError::new(NODE_LIST, cause))
}

/// Empty outside any job. A scheduler counts CPUs, not devices, so its counts are dropped.
pub(super) fn hosts(doubts: &mut Vec<String>) -> Result<Vec<Host>, InputError> {
    if variable("SLURM_HET_SIZE").is_some_and(|parts| parts != "1") {
        doubts.push("this job is heterogeneous, and only its first part is used".to_owned());
    }
    let hosts = match (slurm_hosts()?, variable("PBS_NODEFILE")) {
        (none, Some(file)) if none.is_empty() => {
            // An empty one must not quietly become a test of this machine.
            let hosts = Some(hostfile::read_names(Path::new(&file))?).filter(|it| !it.is_empty());
            hosts.ok_or_else(|| InputError::new(format!("PBS_NODEFILE {file}"), "names no host"))?
        }
        (hosts, _) => hosts,
    };
    Ok(hosts.into_iter().map(|host| Host { ranks: None, ..host }).collect())
}
