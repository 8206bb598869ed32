//! Shows that a rank's working thread still runs.
//!
//! It beats at each step of work, and inside every wait that will give up by itself. So a rank
//! whose pulse has stopped is stuck in a call, and one that only waits for its peers is not.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
static LATEST_MILLISECONDS: AtomicU64 = AtomicU64::new(0);

/// No wait sleeps for longer than this between two beats.
pub const INTERVAL: Duration = Duration::from_millis(100);

pub fn beat() {
    LATEST_MILLISECONDS.store(FIRST.elapsed().as_millis() as u64, Ordering::Relaxed);
}

/// The time since the last beat.
pub fn still_for() -> Duration {
    let latest = Duration::from_millis(LATEST_MILLISECONDS.load(Ordering::Relaxed));
    FIRST.elapsed().saturating_sub(latest)
}
