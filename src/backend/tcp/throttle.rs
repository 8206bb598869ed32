//! Keeps a sender from queueing much more than its link can carry soon.
//!
//! What is queued in the host when a measurement ends still goes out. On a slow link that would
//! take longer than the next pair waits to connect.

use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};

use super::packets;

/// A few jumbo packets.
const LEAST_BYTES: usize = 48 << 10;
/// Enough to keep the link busy while the sender waits for a CPU.
const QUEUE: Duration = Duration::from_millis(40);
const NAPS: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(10));
/// After this the link has stalled, which only a write can tell.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

pub struct Throttle {
    began: Instant,
    queue: Duration,
    pub written: usize,
}

impl Throttle {
    pub fn new(round_trip: Duration) -> Self {
        Self { began: Instant::now(), queue: QUEUE + 4 * round_trip, written: 0 }
    }

    /// Waits until there is room, and gives the bytes that may be written.
    pub fn room(&self, socket: &TcpStream) -> usize {
        let asked = Instant::now();
        while asked.elapsed() < LONGEST_WAIT {
            let (pending, passed) = (packets::unacknowledged_bytes(socket), self.began.elapsed());
            let share = self.queue.div_duration_f64(passed.max(self.queue));
            let allowed =
                LEAST_BYTES + (self.written.saturating_sub(pending) as f64 * share) as usize;
            if pending + allowed / 4 <= allowed {
                return allowed - pending;
            }
            // Only the receiver's hanging up ends it early.
            let hang_up = &mut [PollFd::new(socket.as_fd(), PollFlags::empty())];
            if ppoll(hang_up, Some((passed / 8).clamp(NAPS.0, NAPS.1).into()), None) != Ok(0) {
                break;
            }
        }
        usize::MAX
    }
}
