//! From the ranks' timings to a sweep's figures and findings.

mod burn_in;
mod plan;

use itertools::Itertools;

use super::Record;
use super::trouble::Trouble;
use crate::protocol::bench::{Timing, Trial};
use crate::protocol::name_of;
use crate::report::{Action, Blame, Code, Finding, Severity, SizeResult, Slowest, Sweep};
use crate::units::{Rank, Seconds, median};
pub use burn_in::{Window, Windows};
pub use plan::Plan;

/// The plateau is over the sizes from the largest down to this fraction of it.
const PLATEAU_SIZES: u64 = 4;
/// If the largest size is this much faster than the one before, busbw has not levelled off.
const RISING: f64 = 1.1;

/// What a sweep measured.
#[derive(Default)]
pub struct Timings {
    pub plan: Option<Plan>,
    pub rows: Vec<Row>,
    pub burn_in: Option<Windows>,
    /// Each with what to do about it.
    pub remarks: Vec<(String, &'static str)>,
}

/// One size and placement, in one communicator.
pub struct Row {
    pub result: SizeResult,
    /// Each rank's time for one operation.
    seconds: Vec<(Rank, f64)>,
}

impl Row {
    /// `timings` has one for each of `members`, of which there is at least one.
    pub fn new(plan: &Plan, trial: &Trial, members: &[Rank], timings: &[Timing]) -> Self {
        let each = |timing: &Timing| timing.took.as_secs_f64() / trial.iterations as f64;
        let seconds = members.iter().copied().zip(timings.iter().map(each)).collect_vec();
        let mean = timings.iter().map(each).sum::<f64>() / timings.len() as f64;
        let slowest_lap =
            |lap| timings.iter().filter_map(|it| it.laps.get(lap)).copied().fold(0.0, f32::max);
        let laps =
            (0..timings[0].laps.len()).map(slowest_lap).sorted_by(f32::total_cmp).collect_vec();
        let percentile = |percent: usize| {
            let rank = (laps.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(Seconds(laps[rank].into()))
        };
        let bytes = plan.bytes(trial.count, members.len());
        let algbw = bytes as f64 / mean.max(1e-9) / 1e9;
        let result = SizeResult {
            bytes: bytes as u64,
            count: trial.count as u64,
            in_place: trial.in_place,
            seconds: Seconds(mean),
            p50_seconds: percentile(50),
            p99_seconds: percentile(99),
            algbw,
            busbw: algbw * plan.bus_factor(members.len()),
            wrong: timings.iter().map(|it| it.wrong).sum(),
            slowest: slowest(&seconds),
        };
        Self { result, seconds }
    }

    /// Of communicators that ran side by side: the slowest, with the wrong elements of all.
    pub fn worst(rows: Vec<Self>) -> Option<Self> {
        let wrong = rows.iter().map(|row| row.result.wrong).sum();
        let mut worst =
            rows.into_iter().min_by(|a, b| a.result.busbw.total_cmp(&b.result.busbw))?;
        worst.result.wrong = wrong;
        Some(worst)
    }
}

fn slowest(seconds: &[(Rank, f64)]) -> Option<Slowest> {
    // The lower median, so that one of two ranks can be over it.
    let usual = -median(seconds.iter().map(|(_, time)| -time))?;
    let &(rank, longest) = seconds.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (seconds.len() > 1 && usual > 0.0).then_some(Slowest { rank, excess: longest / usual - 1.0 })
}

/// From each size and its busbw, in order: the level, and whether it is still rising.
fn plateau(sizes: &[(u64, f64)]) -> Option<(f64, bool)> {
    let (&(largest, last), smaller) = sizes.split_last()?;
    let level = sizes.iter().filter(|(bytes, _)| *bytes >= largest / PLATEAU_SIZES);
    let is_rising = !smaller.is_empty() && smaller.iter().all(|(_, busbw)| last > RISING * busbw);
    Some(if is_rising { (last, true) } else { (median(level.map(|(_, busbw)| *busbw))?, false) })
}

pub fn findings(record: &Record) -> Vec<Finding> {
    let Timings { burn_in, remarks, .. } = &record.timings;
    let note = |(what, fix): &(String, &str)| {
        Trouble::new(Code::MeasurementLimited, Action::Configure, what, fix)
            .severity(Severity::Note)
            .finding(Blame::default(), Vec::new())
    };
    burn_in.iter().flat_map(Windows::findings).chain(remarks.iter().map(note)).collect()
}

pub fn results(record: &Record) -> (Option<Sweep>, Vec<SizeResult>) {
    let Timings { plan: Some(plan), rows, burn_in, .. } = &record.timings else {
        return (None, Vec::new());
    };
    let of_size = |rows: &[Row]| {
        let busbw = rows.iter().map(|row| row.result.busbw).sum::<f64>() / rows.len() as f64;
        (rows[0].result.bytes, busbw)
    };
    let sizes = rows.chunk_by(|a, b| a.result.bytes == b.result.bytes).map(of_size).collect_vec();
    let (plateau, largest) = (plateau(&sizes), sizes.last().map_or(0, |(bytes, _)| *bytes));
    let level = rows.iter().filter(|row| row.result.bytes >= largest / PLATEAU_SIZES);
    // Each rank's time as a multiple of the mean, so that every size weighs the same.
    let relative = level.flat_map(|row| {
        row.seconds.iter().map(|&(rank, time)| (rank, time / row.result.seconds.0.max(1e-9)))
    });
    let mean = |(rank, all): (Rank, Vec<f64>)| (rank, all.iter().sum::<f64>() / all.len() as f64);
    let workload = plan.workload;
    let sweep = Sweep {
        collective: plan.name.clone(),
        data_type: name_of(&workload.element),
        operation: workload.collective.reduces().then(|| name_of(&workload.reduction)),
        ranks: rows.last().map(|row| row.seconds.len()),
        plateau_busbw: plateau.map(|(busbw, _)| busbw),
        still_rising: plateau.is_some_and(|(_, is_rising)| is_rising),
        slowest: slowest(&relative.into_group_map().into_iter().map(mean).collect_vec()),
        root: workload.collective.root(),
        settings: Some(plan.settings),
        burn_in: burn_in.as_ref().and_then(Windows::report),
    };
    (Some(sweep), rows.iter().map(|row| row.result.clone()).collect())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::protocol::{Collective, Element, Reduction, Workload};

    fn level(busbw: &[f64]) -> (f64, bool) {
        plateau(&(10..).map(|power| 1 << power).zip(busbw.iter().copied()).collect_vec()).unwrap()
    }

    #[test]
    fn the_plateau_ignores_small_sizes_and_one_odd_size() {
        assert_eq!(level(&[0.1, 5.0, 60.0, 41.0, 12.0, 40.0]), (40.0, false));
        assert_eq!(level(&[0.1, 1.0, 8.0, 20.0]), (20.0, true));
        assert_eq!(level(&[7.0]), (7.0, false));
    }

    #[test]
    fn times_are_averaged_over_ranks_and_laps_take_the_slowest() {
        let (collective, element) = (Collective::AllReduce, Element::Float32);
        let workload = Workload { collective, element, reduction: Reduction::Sum };
        let plan =
            Plan { name: String::new(), workload, settings: Default::default(), burn_in: None };
        let trial = Trial {
            count: 250_000_000,
            in_place: false,
            warm_ups: 0,
            iterations: 4,
            checks: 1,
            is_window: false,
            patience: Duration::ZERO,
        };
        let timing = |laps: [f32; 4]| Timing {
            took: Duration::from_secs_f32(laps.iter().sum()),
            laps: laps.to_vec(),
            wrong: Some(2),
            ..Timing::default()
        };
        let timings = [[1.0; 4], [1.0, 1.0, 2.0, 16.0], [1.0; 4], [1.0; 4]].map(timing);
        let result = Row::new(&plan, &trial, &[4, 5, 6, 7].map(Rank), &timings).result;
        assert_eq!((result.seconds.0, result.algbw, result.busbw), (2.0, 0.5, 0.75));
        assert_eq!(
            [result.p50_seconds, result.p99_seconds],
            [1.0, 16.0].map(|it| Some(Seconds(it)))
        );
        let Slowest { rank, excess } = result.slowest.unwrap();
        assert_eq!((rank, excess, result.wrong), (Rank(5), 4.0, Some(8)));
    }
}
