//! How long each kind of wait may take.

use std::time::Duration;

use crate::diagnose::Probe;
use crate::protocol::{BackendKind, Sampling};

const TCP_PHASE: Duration = Duration::from_secs(10);
/// Outlasts InfiniBand's own 30 s of retries, whose failure names the peer.
const ACCELERATOR_PAIR: Duration = Duration::from_secs(45);
/// A first use of a GPU can take tens of seconds, and so can the search for a large ring.
const ACCELERATOR_PHASE: Duration = Duration::from_secs(90);
const ACCELERATOR_PHASE_PER_RANK: Duration = Duration::from_millis(50);
/// In bytes per second.
const SLOWEST_CHECK: f64 = 100e6;

#[derive(Clone, Copy)]
pub struct Deadlines {
    timeout: Option<Duration>,
    backend: BackendKind,
}

impl Deadlines {
    /// The least time that a rank gets to answer a roll call.
    pub const ROLL_CALL: Duration = Duration::from_millis(1500);
    /// A rank of a sweep that has given no sign of life for this long is not just waiting.
    pub const STUCK: Duration = Duration::from_millis(450);
    /// The longest wait for word that a killed rank has released its device.
    pub const RELEASE: Duration = Duration::from_secs(5);

    pub fn new(timeout: Option<Duration>, backend: BackendKind) -> Self {
        Self { timeout, backend }
    }

    /// The deadline of one phase, in a job of so many ranks.
    pub fn phase(self, ranks: usize) -> Duration {
        self.timeout.unwrap_or(match (self.backend, ranks as u32) {
            (BackendKind::Tcp, ranks) => TCP_PHASE.max(Duration::from_millis(20) * ranks),
            (_, 2) => ACCELERATOR_PAIR,
            (_, ranks) => ACCELERATOR_PHASE + ACCELERATOR_PHASE_PER_RANK * ranks,
        })
    }

    /// After one rank fails, how long its peers get to say what they saw. In a TCP pair, the
    /// first word is the one that counts.
    pub fn grace(self, ranks: usize) -> Duration {
        Duration::from_millis(if self.backend == BackendKind::Tcp && ranks == 2 { 20 } else { 200 })
    }

    /// How long a device refuses a new process after its last was killed.
    pub fn cool_down(self) -> Duration {
        Duration::from_secs(if self.backend == BackendKind::Hccl { 10 } else { 0 })
    }

    /// Long enough for many lost connection attempts, and for data to pass every other rank.
    pub fn handshake_patience(self, ranks: usize) -> Duration {
        self.patience(ranks, Duration::from_millis(2000 + 10 * ranks as u64))
    }

    /// Also allows for a peer that is still filling or checking its buffers.
    pub fn sweep_patience(self, ranks: usize, bytes: usize) -> Duration {
        let buffers = Duration::from_secs_f64(bytes as f64 / SLOWEST_CHECK);
        self.patience(ranks, self.phase(ranks)) + buffers
    }

    /// A shared file system can take a while to show a new file.
    pub fn file_patience(self) -> Duration {
        self.scaled(1, Duration::from_secs(3))
    }

    /// For one outside command or one read of an audit. All of them fit in one phase.
    pub fn reading(self) -> Duration {
        self.phase(1).mul_f64(0.6).min(self.timeout.unwrap_or(Duration::from_secs(20)))
    }

    /// For each of the three steps of an audit's call. It outlasts one lost connection attempt.
    pub fn call(self) -> Duration {
        Duration::from_secs(2).max(self.timeout.unwrap_or_default() / 10).min(self.phase(1) / 4)
    }

    /// A screen outlasts one resend of a packet, and any other probe three.
    pub fn link_patience(self, probe: Probe) -> Duration {
        self.patience(2, Duration::from_millis(if probe == Probe::Screen { 400 } else { 1500 }))
    }

    pub fn sampling(self, probe: Probe) -> Sampling {
        let longest = match (self.backend, probe) {
            (BackendKind::Tcp, Probe::Screen) => 160,
            (BackendKind::Tcp, _) => 300,
            (_, Probe::Screen) => 2000,
            _ => 4000,
        };
        let pace = if let Probe::Paced(rate) = probe { Some(rate) } else { None };
        Sampling { longest: Duration::from_millis(longest).min(self.phase(2) / 4), pace }
    }

    /// It always ends before the phase does, so that ranks get to say what they were waiting for.
    fn patience(self, ranks: usize, for_tcp: Duration) -> Duration {
        match self.backend {
            BackendKind::Tcp => self.scaled(ranks, for_tcp),
            _ => self.phase(ranks).mul_f64(0.9),
        }
    }

    /// Grows with a longer `--timeout`.
    fn scaled(self, ranks: usize, wait: Duration) -> Duration {
        let factor =
            self.timeout.map_or(1.0, |timeout| timeout.div_duration_f64(TCP_PHASE).max(1.0));
        wait.mul_f64(factor).min(self.phase(ranks) / 2)
    }
}
