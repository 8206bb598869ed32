//! Helpers for tests that run the real binary.

// Each test target compiles this module, and uses only a part of it.
#![allow(dead_code, unused_imports)]

mod lab;
mod report;
mod run;
mod sandbox;
mod trap;

use std::time::{Duration, Instant};

pub use lab::Lab;
pub use report::{Report, text};
pub use run::{Outcome, Running};
pub use sandbox::Sandbox;
pub use trap::{Action, Trap};

pub const BINARY: &str = env!("CARGO_BIN_EXE_commdiag");

/// However a run ends, nothing of it may be left after this long.
pub const CLEAN_UP: Duration = Duration::from_secs(5);

/// Polls `check` until it gives `Ok`, and panics with its last error if `limit` passes first.
#[track_caller]
pub fn within<T>(limit: Duration, mut check: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(state) => assert!(began.elapsed() < limit, "after {limit:?}: {state}"),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Splits a command line as a shell would, without expanding anything.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).expect("balanced quotes")
}
