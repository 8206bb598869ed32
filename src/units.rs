//! Identifiers and quantities that every layer shares.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A rank's number in the whole job.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Rank(pub usize);

/// A host's position in the user's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub usize);

/// One direction between two ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    pub from: Rank,
    pub to: Rank,
}

impl Link {
    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from }
    }

    /// The same for both directions.
    pub fn pair(self) -> Self {
        self.min(self.reversed())
    }
}

/// Payload bytes per second.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Bandwidth(pub u64);

impl Bandwidth {
    pub fn of(bytes: u64, time: Duration) -> Self {
        Self((bytes as f64 / time.as_secs_f64()) as u64)
    }

    pub fn of_megabits(megabits_per_second: u64) -> Self {
        Self(megabits_per_second.saturating_mul(125_000))
    }

    /// In bytes, as nccl-tests and hccl_test count. `Display` counts bits, as networks do.
    pub fn in_bytes(self) -> String {
        match self.0 as f64 {
            bytes if bytes >= 1e9 => format!("{:.2} GB/s", bytes / 1e9),
            bytes => format!("{:.1} MB/s", bytes / 1e6),
        }
    }

    /// How far this rate falls short of `other`, as a fraction of `other`.
    pub fn shortfall(self, other: Self) -> f64 {
        1.0 - self.0 as f64 / other.0.max(1) as f64
    }
}

/// A span of time as reports store it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
pub struct Seconds(pub f64);

impl From<Duration> for Seconds {
    fn from(time: Duration) -> Self {
        Self(time.as_secs_f64())
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 as f64 * 8.0 {
            bits if bits >= 1e9 => write!(f, "{:.2} Gbit/s", bits / 1e9),
            bits if bits >= 1e6 => write!(f, "{:.1} Mbit/s", bits / 1e6),
            bits => write!(f, "{:.1} kbit/s", bits / 1e3),
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            time if time >= 1.0 => write!(f, "{time:.1} s"),
            time if time >= 1e-3 => write!(f, "{:.0} ms", time * 1e3),
            time => write!(f, "{:.0} us", time * 1e6),
        }
    }
}

/// Such as `1m 30s`. humantime panics on a sum just past `Duration::MAX`, which so few digits
/// cannot reach even as years.
pub fn parse_duration(text: &str) -> Option<Duration> {
    const MOST_DIGITS: usize = 11;
    let is_short = text.bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS;
    is_short.then(|| humantime::parse_duration(text).ok())?
}

/// The upper median. A NaN is left out: sorting may panic on values that have no order.
pub fn median<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.into_iter().filter(|it| it.partial_cmp(it).is_some()).collect();
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values.get(values.len() / 2).copied()
}

/// The commonest value. A tie goes to the greatest.
pub fn mode<T: Ord + std::hash::Hash>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let counts = itertools::Itertools::counts(values.into_iter());
    counts.into_iter().map(|(value, count)| (count, value)).max().map(|(_, value)| value)
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum IpVersion {
    #[value(name = "4")]
    V4,
    #[value(name = "6")]
    V6,
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_past_the_longest_is_refused() {
        assert_eq!(super::parse_duration("18446744073709551615s 1000ms"), None);
        assert_eq!(super::parse_duration("1h 30m 500ms").unwrap().as_millis(), 5_400_500);
    }

    #[test]
    fn the_median_leaves_out_what_is_not_a_number() {
        let values = (0..99).flat_map(|number| [f64::from(number * 7 % 99), f64::NAN]);
        assert_eq!(super::median(values), Some(49.0));
    }
}
