//! What the user asked to test: host lists, host files, the YAML config and the flags over them.

mod config;
mod failure;
mod host;
mod hostfile;
pub mod hostlist;
mod input;
mod options;
mod request;

pub use failure::{HostFailure, Reason};
pub use host::Host;
use host::{HostList, MAX_HOSTS, check_user, parse_port, parse_ranks};
pub use input::InputError;
pub use options::{BackendChoice, ClusterOptions, IpVersion, LauncherChoice, LinkOptions};
pub use request::{Request, Target};
