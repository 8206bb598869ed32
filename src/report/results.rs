//! The figures of a size sweep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Rank, Seconds};

/// One size, in place or out of place. Bandwidths are in GB/s, as nccl-tests counts them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SizeResult {
    pub bytes: u64,
    /// The elements in one rank's share.
    #[serde(default)]
    pub count: u64,
    pub in_place: bool,
    /// Of one operation: the mean over the iterations and the ranks.
    pub seconds: Seconds,
    /// Over the iterations, each as long as its slowest rank took.
    pub p50_seconds: Option<Seconds>,
    pub p99_seconds: Option<Seconds>,
    pub algbw: f64,
    pub busbw: f64,
    /// Wrong elements on all ranks. `None` if they were not checked.
    pub wrong: Option<u64>,
    pub slowest: Option<Slowest>,
}

/// The rank that took longest. It may only have waited for the cause.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Slowest {
    pub rank: Rank,
    /// How much longer than the median rank, as a fraction.
    pub excess: f64,
}

/// What was swept. Two sweeps can be compared if collective, type and operation agree.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    pub collective: String,
    pub data_type: String,
    pub operation: Option<String>,
    /// In the communicator that was timed.
    pub ranks: Option<usize>,
    /// Where busbw levels off, in GB/s.
    pub plateau_busbw: Option<f64>,
    /// Busbw was still rising at the largest size, whose figure stands in for the plateau.
    #[serde(default)]
    pub still_rising: bool,
    /// Over the sizes of the plateau.
    pub slowest: Option<Slowest>,
    pub root: Option<usize>,
    pub settings: Option<SweepSettings>,
    pub burn_in: Option<BurnIn>,
}

/// The flags, as they were understood.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SweepSettings {
    pub min_bytes: usize,
    pub max_bytes: usize,
    /// Counts only where the factor is 1.
    pub step_bytes: usize,
    pub step_factor: usize,
    pub iterations: usize,
    pub warm_ups: usize,
    pub checks: usize,
}

/// The largest size, repeated in windows of about half a second.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BurnIn {
    pub bytes: u64,
    pub seconds: Seconds,
    pub operations: u64,
    /// Of the windows.
    pub median_busbw: f64,
    pub least_busbw: f64,
    pub wrong: Option<u64>,
    /// In order of time. Where there are very many, the longest.
    pub incidents: Vec<Incident>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    pub kind: IncidentKind,
    /// On the controller's clock.
    pub at: String,
    /// From the start of the burn-in.
    pub after_seconds: Seconds,
    pub seconds: Seconds,
    /// Of the worst window in it.
    pub busbw: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IncidentKind {
    /// One operation took far longer than the others.
    Stall,
    /// The bandwidth fell for a window or more.
    Dip,
}

const UNITS: [(u32, &str); 3] = [(30, "GiB"), (20, "MiB"), (10, "KiB")];

/// `4 MiB` where that is exact, else in bytes.
pub fn spell_size(bytes: u64) -> String {
    let divides = |&(shift, _): &(u32, _)| bytes > 0 && bytes.trailing_zeros() >= shift;
    let (shift, unit) = UNITS.into_iter().find(divides).unwrap_or((0, "B"));
    format!("{} {unit}", bytes >> shift)
}

/// `64 KiB`, `1.5 GiB`: for an axis or a limit, where no two sizes have to be told apart.
pub fn round_size(bytes: u64) -> String {
    let (shift, unit) = UNITS.into_iter().find(|it| bytes >> it.0 > 0).unwrap_or((0, "B"));
    let number = format!("{:.1}", bytes as f64 / (1_u64 << shift) as f64);
    format!("{} {unit}", number.trim_end_matches(".0"))
}

/// A bandwidth in GB/s, to three figures or more, down to 10 MB/s.
pub fn spell_gigabytes(rate: f64) -> String {
    let decimals = (2.0 - rate.max(1e-9).log10().floor()).clamp(2.0, 4.0) as usize;
    format!("{rate:.decimals$}")
}
