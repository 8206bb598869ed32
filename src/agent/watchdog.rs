//! A kernel timer that kills the agent if it stops running.
//!
//! A frozen agent cannot notice that the run is over, and no other process of ours is sure to be
//! there to end it. Its ranks die with it.

use std::io;
use std::time::Duration;

use nix::sys::signal::{SigEvent, SigevNotify, Signal};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;

use crate::protocol::{SILENCE_LIMIT, watchdog};

pub struct Watchdog(Timer);

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let kill = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGKILL, si_value: 0 });
        let mut watchdog = Self(Timer::new(ClockId::CLOCK_MONOTONIC, kill)?);
        watchdog.feed(SILENCE_LIMIT)?;
        Ok(watchdog)
    }

    pub fn feed(&mut self, silence_limit: Duration) -> io::Result<()> {
        Ok(self
            .0
            .set(Expiration::OneShot(watchdog(silence_limit).into()), TimerSetTimeFlags::empty())?)
    }
}
