//! The run's own time, and the ways that a run is cut short.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::protocol::{BEAT, SILENCE_LIMIT};

/// The most that one step of the event loop counts for.
const LONGEST_STEP: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    Interrupted,
    /// The controller did not run for so long that its agents have left.
    Suspended,
}

/// Stands still while the controller does, so that no host is blamed for the controller's pause.
pub struct Clock {
    now: Duration,
    read_at: Instant,
    interrupted: Arc<AtomicBool>,
    /// How long controller and agents bear each other's silence.
    pub(super) patience: Duration,
    pub(super) halts_on_signal: bool,
}

impl Clock {
    /// From here on, a first Ctrl-C halts the run in good order and a second ends the process.
    pub fn start() -> io::Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register_conditional_shutdown(SIGINT, 130, Arc::clone(&interrupted))?;
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
        }
        // Under nohup a hang-up is to be ignored; a handler would undo that.
        if !is_ignored(SIGHUP) {
            signal_hook::flag::register(SIGHUP, Arc::clone(&interrupted))?;
        }
        Ok(Self {
            now: Duration::ZERO,
            read_at: Instant::now(),
            interrupted,
            patience: SILENCE_LIMIT,
            halts_on_signal: true,
        })
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn advance(&mut self) -> Result<(), Halt> {
        let passed = std::mem::replace(&mut self.read_at, Instant::now()).elapsed();
        self.now += passed.min(LONGEST_STEP);
        match () {
            _ if self.halts_on_signal && self.interrupted.load(Ordering::Relaxed) => {
                Err(Halt::Interrupted)
            }
            _ if passed > self.patience - BEAT - LONGEST_STEP => Err(Halt::Suspended),
            _ => Ok(()),
        }
    }
}

pub fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
