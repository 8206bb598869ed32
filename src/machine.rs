//! This machine's identity and interfaces.

pub use crate::agent::facts::{interfaces, network_stack};

pub fn name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}
