//! What a link must achieve.

use std::time::Duration;

use crate::text::excerpt;
use crate::units::{Bandwidth, parse_duration};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How far under its like a link may be, as a fraction.
    pub tolerance: f64,
    pub min_bandwidth: Option<Bandwidth>,
    pub max_latency: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { tolerance: 0.15, min_bandwidth: None, max_latency: None }
    }
}

impl Limits {
    /// For asking only whether data gets through intact.
    pub const NONE: Self = Self { tolerance: 1.0, min_bandwidth: None, max_latency: None };

    pub fn is_slow(&self, rate: Bandwidth, usual: Bandwidth) -> bool {
        rate.shortfall(usual) > self.tolerance
            || self.min_bandwidth.is_some_and(|least| rate < least)
    }
}

/// A percentage, as a fraction. `0.15` is refused: whoever types it means 15%.
pub fn parse_tolerance(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok();
    let percent = percent.filter(|percent| (1.0..=99.0).contains(percent));
    let fraction = percent.map(|percent| percent / 100.0);
    fraction.ok_or_else(|| format!("'{}' is not a percentage from 1 to 99", excerpt(text, 60)))
}

/// The unit must say bits or bytes: `100G` is one to a network engineer and the other to NCCL.
pub fn parse_bandwidth(text: &str) -> Result<Bandwidth, String> {
    let parse = || {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
        let (prefix, unit) = unit.split_at_checked(1)?;
        let power =
            ["k", "m", "g", "t"].iter().position(|known| prefix.eq_ignore_ascii_case(known))?;
        let bits = match unit.strip_suffix("/s").or(unit.strip_suffix("ps")).unwrap_or(unit) {
            "B" => 8.0,
            // A lone `gb` could be either.
            "b" if unit == "bps" || prefix.chars().all(char::is_uppercase) => 1.0,
            unit if unit.eq_ignore_ascii_case("bit") => 1.0,
            _ => return None,
        };
        let bytes =
            number.trim().parse::<f64>().ok()? * 1e3_f64.powi(power as i32 + 1) * bits / 8.0;
        (bytes >= 1.0).then_some(Bandwidth(bytes as u64))
    };
    parse().ok_or_else(|| {
        format!("'{}' is not a rate with its unit, such as 90Gbit/s or 20GB/s", excerpt(text, 60))
    })
}

pub fn parse_latency(text: &str) -> Result<Duration, String> {
    let latency = parse_duration(text).filter(|latency| !latency.is_zero());
    latency.ok_or_else(|| {
        format!("'{}' is not a time with its unit, such as 50us or 2ms", excerpt(text, 60))
    })
}
