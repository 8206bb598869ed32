//! Polling with a deadline.

use std::thread;
use std::time::{Duration, Instant};

use crate::backend::pulse;
use crate::protocol::{Fault, FaultKind, Membership};
use crate::units::Seconds;

/// Queueing a transfer takes microseconds, and a sleep there would show in the latency.
const SPIN: Duration = Duration::from_micros(300);
/// The host's clock times a sweep. After this long, the longest pause is 0.2% of the time.
const SPIN_WHEN_TIMED: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

pub fn wait_until(
    what: &str,
    &Membership { patience, is_timed, .. }: &Membership,
    mut is_done: impl FnMut() -> Result<bool, Fault>,
) -> Result<(), Fault> {
    let began = Instant::now();
    loop {
        // Read first, so that a process which was held up looks once more before it gives up.
        let waited = began.elapsed();
        pulse::beat();
        if is_done()? {
            return Ok(());
        } else if waited > patience {
            let message = format!("{what} did not finish within {}", Seconds::from(patience));
            return Err(Fault::new(FaultKind::Stalled, message));
        } else if waited < if is_timed { SPIN_WHEN_TIMED } else { SPIN } {
            thread::yield_now();
        } else {
            thread::sleep((waited / 8).min(LONGEST_PAUSE));
        }
    }
}
