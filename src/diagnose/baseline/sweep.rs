//! Compares two sweeps of a collective, size by size.

use std::collections::HashMap;

use itertools::Itertools;

use super::{CPU_BOUND, Outcome, differs, everywhere, host_names, percent_under, score, shortfall};
use crate::protocol::BackendKind;
use crate::report::{Code, Figure, Report, Severity, SizeResult, Sweep, Unit, spell_size};
use crate::units::median;

/// From here up, time goes by bandwidth, and is steadier than the latency that rules below.
const LARGE: u64 = 1 << 20;
/// The time of a small size must grow by this factor, and by this many seconds.
const SMALL_GROWTH: (f64, f64) = (1.5, 10e-6);
/// The most that p99 is over p50 in a steady result, as a factor.
const STEADY_P99: f64 = 1.5;

/// Before, and now.
type Pair<'a> = (&'a SizeResult, &'a SizeResult);

fn speed((old, now): &Pair) -> f64 {
    old.seconds.0 / now.seconds.0
}

/// Whether no iteration of either run was held up.
fn is_steady(&(old, now): &Pair) -> bool {
    let times = [old, now].map(|it| it.p50_seconds.zip(it.p99_seconds));
    times.into_iter().flatten().all(|(p50, p99)| p99.0 <= p50.0 * STEADY_P99)
}

/// A few stalls move a mean, so where there were any, the median must have slowed too.
fn sure_speed(pair @ (old, now): &Pair) -> f64 {
    let medians = old.p50_seconds.zip(now.p50_seconds).filter(|_| !is_steady(pair));
    medians.map_or(0.0, |(before, after)| before.0 / after.0).max(speed(pair))
}

pub fn compare(now: &Report, old: &Report, tolerance: f64) -> Result<Outcome, String> {
    let Some((ours, theirs)) = now.sweep.as_ref().zip(old.sweep.as_ref()) else {
        return Err("one of the runs ended before its sweep".to_owned());
    };
    // A sweep goes on without a rank that failed the handshake.
    let ranks = |run: &Report, sweep: &Sweep| sweep.ranks.unwrap_or(run.ranks.len()).to_string();
    let settings = [
        ("collective", ours.collective.clone(), theirs.collective.clone()),
        ("data type", ours.data_type.clone(), theirs.data_type.clone()),
        (
            "operation",
            ours.operation.clone().unwrap_or("none".to_owned()),
            theirs.operation.clone().unwrap_or("none".to_owned()),
        ),
        ("number of ranks", ranks(now, ours), ranks(old, theirs)),
        ("root", ours.root.unwrap_or(0).to_string(), theirs.root.unwrap_or(0).to_string()),
    ];
    if let Some((what, ours, theirs)) = settings.into_iter().find(|(_, a, b)| a != b) {
        return Err(differs(what, ours, theirs));
    }
    if host_names(now) != host_names(old) {
        return Err("the collective ran on other hosts than the baseline's".to_owned());
    }
    let is_sound = |it: &&SizeResult| it.seconds.0 > 0.0 && it.wrong.unwrap_or(0) == 0;
    let before: HashMap<_, _> =
        old.results.iter().filter(is_sound).map(|it| ((it.bytes, it.in_place), it)).collect();
    let timed = now.results.iter().filter(|it| it.seconds.0 > 0.0);
    let pairs = timed.clone().filter_map(|it| Some((*before.get(&(it.bytes, it.in_place))?, it)));
    let pairs = pairs.sorted_by_key(|(_, it)| (it.bytes, it.in_place)).collect_vec();
    if pairs.is_empty() {
        return Err("no size that this run timed has a healthy result in the baseline".to_owned());
    }

    let (large, small): (Vec<Pair>, Vec<Pair>) = pairs.iter().partition(|it| it.1.bytes >= LARGE);
    let (factor, least) = SMALL_GROWTH;
    let slow_small = streaks(&small, 3, |pair @ (old, now)| {
        sure_speed(pair) < 1.0 / factor && now.seconds.0 > old.seconds.0 + least
    });
    // Inside one host, TCP goes at the pace of whichever CPUs the scheduler gives it that day.
    let is_cpu_bound = now.backend == Some(BackendKind::Tcp) && now.hosts.len() == 1;
    let score = |pair: &Pair| score(sure_speed(pair), is_steady(pair) && !is_cpu_bound);
    let slow_large = match median(large.iter().map(score)) {
        Some(middle) if middle < 1.0 - tolerance => large.clone(),
        _ => streaks(&large, 2, |it| score(it) < (1.0 - tolerance).powi(2)),
    };
    let slower = [figure(&slow_small), figure(&slow_large)].into_iter().flatten();

    let mut outcome = Outcome { results: old.results.clone(), ..Outcome::default() };
    outcome.figures.extend([figure(&small), figure(&large)].into_iter().flatten());
    let is_cause = |code| {
        matches!(code, Code::Slow | Code::DegradedLinkSlowNode | Code::RdmaUnusableTcpFallback)
    };
    let cause =
        now.findings.iter().position(|it| it.severity == Severity::Error && is_cause(it.code));
    let worst = if slow_large.is_empty() { &slow_small } else { &slow_large };
    match (cause, median(worst.iter().map(speed))) {
        (Some(cause), _) => outcome.explained.extend(slower.map(|figure| (cause, figure))),
        (None, Some(speed)) => {
            let what = format!(
                "{} is {} slower than in the baseline, {}",
                ours.collective,
                percent_under(speed),
                sizes(worst)
            );
            let evidence = slower.map(|figure| figure.sentence(now.backend));
            let evidence = evidence.chain(is_cpu_bound.then(|| CPU_BOUND.to_owned())).collect();
            outcome.findings.push(everywhere(Severity::Error, what, evidence));
        }
        (None, None) => {}
    }
    outcome.findings.extend(shortfall(pairs.len(), timed.count(), "results"));
    Ok(outcome)
}

/// The slow sizes that stand `length` in a row, or are all that there is. One alone is noise, and
/// so is one that is slow only in place or only out of place.
fn streaks<'a>(
    pairs: &[Pair<'a>],
    length: usize,
    is_slow: impl Fn(&Pair) -> bool,
) -> Vec<Pair<'a>> {
    let sizes = pairs.chunk_by(|a, b| a.1.bytes == b.1.bytes).collect_vec();
    let streaks = sizes.split(|size| !size.iter().all(&is_slow));
    streaks
        .filter(|streak| streak.len() >= length.min(sizes.len()))
        .flat_map(<[_]>::concat)
        .collect()
}

fn sizes(pairs: &[Pair]) -> String {
    match pairs.iter().map(|it| it.1.bytes).minmax().into_option() {
        Some((least, most)) if least < most => {
            format!("from {} to {}", spell_size(least), spell_size(most))
        }
        only => format!("at {}", spell_size(only.unwrap_or_default().0)),
    }
}

/// The size whose change is the median, so that both figures are of one size.
fn figure(pairs: &[Pair]) -> Option<Figure> {
    let ranked = pairs.iter().sorted_by(|a, b| speed(a).total_cmp(&speed(b)));
    let (old, now) = ranked.into_iter().nth(pairs.len() / 2)?;
    let typical = match pairs.iter().map(|it| it.1.bytes).unique().count() {
        1 => String::new(),
        sizes => format!(", typical of {sizes} sizes"),
    };
    // One rank alone has no bus.
    let (noun, unit, before, after) = match now.bytes >= LARGE && old.busbw > 0.0 {
        true => ("busbw", Unit::Busbw, old.busbw, now.busbw),
        false => ("time", Unit::Seconds, old.seconds.0, now.seconds.0),
    };
    Some(Figure {
        what: format!("{noun} at {}{typical}", spell_size(now.bytes)),
        unit,
        before,
        now: after,
    })
}
