//! Tells whether a thread was held back by the CPU rather than by the link.

use std::time::{Duration, Instant};

use crate::protocol::CpuLoad;

/// The share of time on or waiting for a CPU. A thread that the link holds back mostly sleeps.
const AWAKE: f64 = 0.6;
/// The share of time on a CPU, below which the thread had too little to do to be the limit.
const WORKING: f64 = 0.1;

/// Filling an empty socket buffer keeps any sender busy for less than this.
const LONG_ENOUGH: Duration = Duration::from_millis(10);

pub struct CpuMeter {
    began: Instant,
    running: Duration,
    waiting: Duration,
    stolen: Duration,
}

impl CpuMeter {
    pub fn start() -> Self {
        Self { stolen: stolen(), began: Instant::now(), running: running(), waiting: waiting() }
    }

    /// Whether the thread has been on a CPU for most of a time that is long enough to tell.
    pub fn is_hard_at_work(&self) -> bool {
        let passed = self.began.elapsed();
        passed > LONG_ENOUGH && running().saturating_sub(self.running) > passed / 2
    }

    pub fn load(&self) -> CpuLoad {
        let share =
            |now: Duration, then| now.saturating_sub(then).div_duration_f64(self.began.elapsed());
        let percent_paused = (100.0 * share(stolen(), self.stolen)).ceil() as u8;
        match (share(running(), self.running), share(waiting(), self.waiting)) {
            (running, waiting) if running + waiting < AWAKE && percent_paused == 0 => CpuLoad::Idle,
            (running @ WORKING.., waiting) if running + waiting >= AWAKE => CpuLoad::Saturated,
            _ => CpuLoad::Contended { percent_paused },
        }
    }
}

fn running() -> Duration {
    nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

/// Time in the run queue, where the kernel counts it.
fn waiting() -> Duration {
    let path = format!("/proc/self/task/{}/schedstat", nix::unistd::gettid());
    let statistics = std::fs::read_to_string(path).unwrap_or_default();
    Duration::from_nanos(statistics.split(' ').nth(1).and_then(|n| n.parse().ok()).unwrap_or(0))
}

/// The time for which a hypervisor has kept the average CPU of this machine from running.
fn stolen() -> Duration {
    let statistics = std::fs::read_to_string("/proc/stat").unwrap_or_default();
    let hundredths: u64 =
        statistics.split_whitespace().nth(8).and_then(|it| it.parse().ok()).unwrap_or(0);
    let cpus = statistics.lines().skip(1).take_while(|line| line.starts_with("cpu")).count();
    Duration::from_millis(10 * hundredths) / cpus.max(1) as u32
}
