//! A run's figures beside those of its baseline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SizeResult, Verdict};
use crate::protocol::BackendKind;
use crate::units::{Bandwidth, Seconds};

/// The earlier run that this one was compared with. What got slower is among the findings.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub file: String,
    pub command: String,
    pub started_at: String,
    /// The fraction by which the cluster was allowed to be slower.
    pub tolerance: f64,
    /// What `verdict` would be with no baseline.
    pub verdict_alone: Verdict,
    /// What `good_hosts` would be with no baseline.
    pub good_hosts_alone: Vec<String>,
    pub figures: Vec<Figure>,
    /// The baseline's sweep, if it could be compared.
    pub results: Vec<SizeResult>,
}

/// A median over what both runs measured.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Figure {
    pub what: String,
    pub unit: Unit,
    pub before: f64,
    pub now: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// Of a link, in bytes per second.
    BytesPerSecond,
    /// Of a collective, in GB/s.
    Busbw,
    Seconds,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::BytesPerSecond => "bytes-per-second",
            Self::Busbw => "busbw",
            Self::Seconds => "seconds",
        }
    }
}

impl Figure {
    /// Before and now.
    pub fn spelt(&self, backend: Option<BackendKind>) -> [String; 2] {
        [self.before, self.now].map(|value| match self.unit {
            Unit::BytesPerSecond => {
                backend.unwrap_or(BackendKind::Tcp).spell(Bandwidth(value as u64))
            }
            Unit::Busbw => Bandwidth((value * 1e9) as u64).in_bytes(),
            Unit::Seconds => Seconds(value).to_string(),
        })
    }

    pub fn change(&self) -> String {
        match ((self.now / self.before - 1.0) * 100.0).round() {
            0.0 => "0%".to_owned(),
            percent if percent.is_finite() => format!("{percent:+}%"),
            _ => "-".to_owned(),
        }
    }

    /// Such as `data0 rate: 1.00 Gbit/s, was 2.00 Gbit/s (-50%)`.
    pub fn sentence(&self, backend: Option<BackendKind>) -> String {
        let [before, now] = self.spelt(backend);
        format!("{}: {now}, was {before} ({})", self.what, self.change())
    }
}
