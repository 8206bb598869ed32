//! Drives the ranks through a test, on any backend, and records what happens.

mod deadlines;
mod handshake;
mod jobs;
mod links;
mod progress;
mod session;

pub use handshake::init_check;
pub use links::ring_test;
pub use session::Session;
