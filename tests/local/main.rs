//! The real binary on this machine alone: no sshd, root or accelerator, and only loopback traffic.

mod config;
mod endings;
mod environment;
mod faults;
mod hosts;
mod reports;
#[path = "../support/mod.rs"]
mod support;

/// `--backend tcp`, so that a machine with accelerators gives the same results.
const INIT_CHECK: &str = "init-check --backend tcp --format json";
/// A busy machine makes loopback rates uneven, and these tests are not about rates.
const RING_TEST: &str = "ring-test --backend tcp --tolerance 99 --format json";
