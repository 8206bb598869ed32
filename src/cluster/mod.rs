//! What the user asked to test: host lists, host files, the YAML config and the flags over them.

mod allocation;
mod config;
mod failure;
#[cfg(test)]
mod fuzz;
mod host;
mod hostfile;
pub mod hostlist;
mod input;
pub mod job;
mod limits;
mod options;
mod request;
mod test_options;

pub use allocation::{slurm_hosts, variable};
pub use config::{read_yaml, yaml_cause};
pub use failure::{Absence, HostFailure, Reason};
pub use host::Host;
use host::{HostList, MAX_HOSTS, MAX_RANKS_PER_HOST, check_user, parse_port, parse_ranks};
pub use input::{InputError, read_text_up_to};
pub use limits::{Limits, parse_tolerance};
pub use options::{BackendChoice, ClusterOptions, IpVersion, LauncherChoice, Words, parse_timeout};
pub use request::{Request, Target};
pub use test_options::{HandshakeOptions, LinkOptions, MeshOptions, Rendezvous};
