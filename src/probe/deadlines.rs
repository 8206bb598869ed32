//! How long each kind of wait may take.

use std::time::Duration;

use crate::diagnose::Care;
use crate::protocol::Sampling;

const PHASE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Deadlines {
    pub phase: Duration,
}

impl Deadlines {
    /// After one rank fails, how long its peers get to say what they saw.
    pub const GRACE: Duration = Duration::from_millis(200);
    /// The least time that a rank gets to answer a roll call.
    pub const ROLL_CALL: Duration = Duration::from_millis(1500);

    pub fn new(timeout: Option<Duration>) -> Self {
        Self { phase: timeout.unwrap_or(PHASE) }
    }

    /// Long enough for two lost connection attempts, and for data to pass every other rank.
    pub fn handshake_patience(self, ranks: usize) -> Duration {
        self.scaled(Duration::from_millis(3200 + 10 * ranks as u64))
    }

    /// A screen outlasts one retransmission of data, and a retest one of a connection attempt.
    pub fn link_patience(self, care: Care) -> Duration {
        self.scaled(Duration::from_millis(if care == Care::Screen { 400 } else { 1500 }))
    }

    pub fn sampling(self, care: Care) -> Sampling {
        let longest = Duration::from_millis(if care == Care::Screen { 250 } else { 600 });
        Sampling { longest: longest.min(self.phase / 4) }
    }

    /// Patience grows with a longer `--timeout`. It always ends before the phase does, so that
    /// ranks get to say what they were waiting for.
    fn scaled(self, patience: Duration) -> Duration {
        patience.mul_f64(self.phase.div_duration_f64(PHASE).max(1.0)).min(self.phase / 2)
    }
}
