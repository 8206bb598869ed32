//! What a sweep is asked to do, with sizes and bandwidths as nccl-tests defines them.

use std::iter::successors;
use std::time::Duration;

use crate::protocol::{Collective, Workload};
use crate::report::SweepSettings;

/// A share of a divided buffer is rounded down to a multiple of this.
const SHARE_ALIGNMENT: usize = 16;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The collective, as the command line spells it.
    pub name: String,
    pub workload: Workload,
    pub settings: SweepSettings,
    pub burn_in: Option<Duration>,
}

impl Plan {
    /// As they were asked for, before any rounding.
    pub fn sizes(&self) -> impl Iterator<Item = usize> + use<> {
        let SweepSettings { min_bytes, max_bytes, step_bytes, step_factor, .. } = self.settings;
        let next = move |size: &usize| match step_factor {
            ..=1 => size.checked_add(step_bytes),
            _ => size.checked_mul(step_factor),
        };
        successors(Some(min_bytes), next).take_while(move |&size| size <= max_bytes)
    }

    /// The elements in one share.
    pub fn count(&self, size: usize, members: usize) -> usize {
        let share = match self.workload.collective {
            Collective::AllGather | Collective::ReduceScatter | Collective::AllToAll => {
                size / members / SHARE_ALIGNMENT * SHARE_ALIGNMENT
            }
            _ => size,
        };
        share / self.workload.element.bytes()
    }

    pub fn bytes(&self, count: usize, members: usize) -> usize {
        self.workload.collective.span(count * self.workload.element.bytes(), members)
    }

    /// From algbw to busbw.
    pub fn bus_factor(&self, members: usize) -> f64 {
        let others = (members - 1) as f64 / members as f64;
        match self.workload.collective {
            Collective::AllReduce => 2.0 * others,
            Collective::AllGather | Collective::ReduceScatter | Collective::AllToAll => others,
            Collective::Broadcast { .. } | Collective::Reduce { .. } | Collective::Ring => 1.0,
        }
    }
}
