//! Decides, from the bytes that a receiver counts, when a link's rate has settled and what it is.

use std::time::Duration;

use crate::units::{Bandwidth, median};

/// Slow start, and the burst that a shaper allows an idle link, are over by then.
const RAMP_UP: Duration = Duration::from_millis(12);
const WINDOW: Duration = Duration::from_millis(8);
/// The rate has settled when this many windows in a row agree.
const SETTLED_WINDOWS: usize = 5;
/// The standard error of their mean, as a fraction of it: half of the 3% that rates may be off.
const SETTLED_ERROR: f64 = 0.015;
/// Past this error, a rate that never settled is called noisy.
const NOISY_ERROR: f64 = 0.03;

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub rate: Bandwidth,
    pub noisy: bool,
    /// Where the rate did not settle, but most windows agree.
    pub between_stalls: Option<Bandwidth>,
}

#[derive(Clone, Copy)]
struct Mark {
    time: Duration,
    bytes: u64,
}

pub struct Sampler {
    shortest: Duration,
    longest: Duration,
    first_arrival: Option<Duration>,
    bytes: u64,
    /// Windows end at arrivals, so a burst is never split between two of them.
    marks: Vec<Mark>,
    reading: Option<Reading>,
}

impl Sampler {
    pub fn new(shortest: Duration, longest: Duration) -> Self {
        Self { shortest, longest, first_arrival: None, bytes: 0, marks: Vec::new(), reading: None }
    }

    /// Counts `bytes` that arrived at `time`. Gives the reading once there is one.
    pub fn record(&mut self, time: Duration, bytes: u64) -> Option<Reading> {
        let time = time.saturating_sub(*self.first_arrival.get_or_insert(time));
        self.bytes += bytes;
        let due = self.marks.last().map_or(RAMP_UP, |mark| mark.time + WINDOW);
        if self.reading.is_none() && time >= due {
            self.marks.push(Mark { time, bytes: self.bytes });
            self.reading = self.judge(time).filter(|_| time >= self.shortest);
        }
        self.reading
    }

    fn judge(&self, time: Duration) -> Option<Reading> {
        if let Some(start) = self.marks.len().checked_sub(SETTLED_WINDOWS + 1)
            && let (rate, ..=SETTLED_ERROR) = estimate(&self.marks[start..])
        {
            return Some(Reading { rate, noisy: false, between_stalls: None });
        }
        if time < self.longest || self.marks.len() < 2 {
            return None;
        }
        // Stalls count: they are what a job would see. A long ramp-up does not.
        let (rate, error) = estimate(&self.marks[(self.marks.len() - 1) / 4..]);
        Some(Reading { rate, noisy: error > NOISY_ERROR, between_stalls: commonest(&self.marks) })
    }
}

fn between(a: &Mark, b: &Mark) -> Bandwidth {
    Bandwidth::of(b.bytes - a.bytes, b.time - a.time)
}

/// The median window's rate, if enough windows are close to it.
fn commonest(marks: &[Mark]) -> Option<Bandwidth> {
    let rates = marks.windows(2).map(|w| between(&w[0], &w[1]));
    let middle = median(rates.clone())?;
    let agreeing = rates.filter(|rate| rate.shortfall(middle).abs() <= NOISY_ERROR).count();
    (agreeing >= SETTLED_WINDOWS.max(marks.len() / 3)).then_some(middle)
}

/// The rate over `marks`, and its relative standard error.
fn estimate(marks: &[Mark]) -> (Bandwidth, f64) {
    let rate = between(&marks[0], &marks[marks.len() - 1]);
    let windows = (marks.len() - 1) as f64;
    let squares: f64 =
        marks.windows(2).map(|w| between(&w[0], &w[1]).shortfall(rate).powi(2)).sum();
    let error = if windows > 1.0 { (squares / (windows * (windows - 1.0))).sqrt() } else { 1.0 };
    (rate, error)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays a link that delivers `bytes(t)` in millisecond `t`; gives the reading and its time.
    fn play(bytes: impl Fn(u64) -> u64) -> (Reading, u64) {
        let mut sampler = Sampler::new(Duration::ZERO, Duration::from_millis(400));
        let arrivals = (0..10_000).filter(|&t| bytes(t) > 0);
        let mut readings =
            arrivals.filter_map(|t| Some((sampler.record(Duration::from_millis(t), bytes(t))?, t)));
        readings.next().unwrap()
    }

    #[test]
    fn a_steady_link_is_read_quickly_and_its_opening_burst_is_ignored() {
        let (reading, took) = play(|t| if t == 0 { 500_000 } else { 25_000 });
        assert!(reading.rate.shortfall(Bandwidth(25_000_000)).abs() < 1e-6);
        assert_eq!((reading.noisy, took), (false, 52));
    }

    #[test]
    fn a_long_ramp_up_is_waited_out() {
        let (reading, _) = play(|t| 1 + 25_000 * t.min(150) / 150);
        assert!(reading.rate.shortfall(Bandwidth(25_000_000)).abs() < 0.02);
    }

    #[test]
    fn a_link_that_keeps_stalling_reads_low_and_noisy() {
        let (reading, _) = play(|t| if t % 80 < 40 { 25_000 } else { 0 });
        assert!(reading.noisy && reading.rate < Bandwidth(14_000_000), "{reading:?}");
        assert!(reading.between_stalls.unwrap().shortfall(Bandwidth(25_000_000)).abs() < 1e-6);
    }

    #[test]
    fn a_crawling_link_still_gets_its_rate() {
        let (reading, _) = play(|t| if t % 300 == 0 { 9_000 } else { 0 });
        assert!(reading.rate.shortfall(Bandwidth(30_000)).abs() < 1e-3);
    }
}
