//! The orders of a size sweep, and what a rank measures.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Fault, Workload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    AskRoom,
    /// Set aside an input and an output for shares of up to `count` elements.
    Prepare {
        workload: Workload,
        count: usize,
    },
    Time(Trial),
}

/// One size, in place or out of place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The elements in one share.
    pub count: usize,
    pub in_place: bool,
    pub warm_ups: usize,
    pub iterations: usize,
    pub checks: usize,
    /// A window of a burn-in: every iteration is watched, and only the longest is reported.
    pub is_window: bool,
    /// How long to wait for the peers, beyond what the operations are seen to take.
    pub patience: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The free bytes where this rank's buffers would be, if it can tell.
    Room(Option<usize>),
    Ready,
    Timed(Timing),
    /// This library or chip cannot do it, for the reason given.
    Unsupported(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timing {
    /// Of all iterations, on the host's clock.
    pub took: Duration,
    /// The seconds of single iterations, on the device's clock.
    pub laps: Vec<f32>,
    pub longest: Lap,
    /// Spent in the operations around the timed ones.
    pub untimed: Duration,
    /// Wrong elements. `None` if they were not checked.
    pub wrong: Option<u64>,
    pub first_wrong: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lap {
    /// From the start of the trial.
    pub began: Duration,
    pub took: Duration,
}
