//! The figures of a size sweep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Seconds;

/// One size, in place or out of place. Bandwidths are in GB/s, as nccl-tests counts them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SizeResult {
    pub bytes: u64,
    pub in_place: bool,
    pub seconds: Seconds,
    pub p50_seconds: Option<Seconds>,
    pub p99_seconds: Option<Seconds>,
    pub algbw: f64,
    pub busbw: f64,
    /// Wrong elements on all ranks. `None` if they were not checked.
    pub wrong: Option<u64>,
}

/// What was swept. Two sweeps can be compared if collective, type and operation agree.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    pub collective: String,
    pub data_type: String,
    pub operation: Option<String>,
    /// Where busbw levels off, in GB/s.
    pub plateau_busbw: Option<f64>,
}
