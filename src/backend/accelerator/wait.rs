//! Polling with a deadline.

use std::thread;
use std::time::{Duration, Instant};

use crate::protocol::{Fault, FaultKind};
use crate::units::Seconds;

/// Queueing a transfer takes microseconds, and a sleep there would show in the latency.
const SPIN: Duration = Duration::from_micros(300);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

pub fn wait_until(
    what: &str,
    patience: Duration,
    mut is_done: impl FnMut() -> Result<bool, Fault>,
) -> Result<(), Fault> {
    let began = Instant::now();
    loop {
        // Read first, so that a process which was held up looks once more before it gives up.
        let waited = began.elapsed();
        if is_done()? {
            return Ok(());
        } else if waited > patience {
            let message = format!("{what} did not finish within {}", Seconds::from(patience));
            return Err(Fault::new(FaultKind::Stalled, message));
        } else if waited < SPIN {
            thread::yield_now();
        } else {
            thread::sleep((waited / 8).min(LONGEST_PAUSE));
        }
    }
}
