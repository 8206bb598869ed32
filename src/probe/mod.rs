//! Drives the ranks through a test, on any backend, and records what happens.

mod bench;
mod deadlines;
mod handshake;
mod hosts;
mod jobs;
mod links;
mod npus;
mod post_mortem;
mod preflight;
pub mod program;
mod progress;
mod rendezvous;
mod session;
mod triage;

use std::time::Duration;

pub use bench::BenchTest;
pub use session::Session;

use crate::cluster::HandshakeOptions;
use crate::diagnose::plan::Pattern;
use crate::units::HostId;

pub enum Test<'a> {
    Handshake(&'a HandshakeOptions),
    Links(LinkTest),
    Bench(BenchTest),
    /// The handshake and the ring, and then these links.
    Triage(LinkTest),
}

pub struct LinkTest {
    pub pattern: Pattern,
    pub suspect: Option<HostId>,
    /// Repeat until this much time has passed.
    pub duration: Duration,
}
