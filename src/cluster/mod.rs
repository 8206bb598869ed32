//! What the user asked to test: host files, the YAML config and the flags over them.

mod allocation;
mod config;
mod failure;
#[cfg(test)]
mod fuzz;
mod hostfile;
pub mod job;
mod limits;
mod options;
mod request;
mod test_options;

pub use allocation::{slurm_hosts, variable};
pub use failure::{Absence, HostFailure, Reason};
pub use limits::{Limits, parse_tolerance};
pub use options::{BackendChoice, ClusterOptions, LauncherChoice, Words, parse_timeout};
pub use request::{Request, Target};
pub use test_options::{HandshakeOptions, LinkOptions, MeshOptions, Rendezvous};
