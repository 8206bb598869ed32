//! Compares how long the ranks took to form a communicator.

use itertools::Itertools;

use super::{Outcome, differs, everywhere};
use crate::protocol::Phase;
use crate::report::{Figure, Report, Severity, Status, Unit};
use crate::units::median;

/// Without the login and the start, which depend on whether the binary had to be uploaded.
const PHASES: [Phase; 5] =
    [Phase::Load, Phase::Device, Phase::Rendezvous, Phase::Init, Phase::FirstTransfer];
/// A phase must grow by this factor, and by this many seconds: cold caches alone can double it.
const GROWTH: (f64, f64) = (3.0, 2.0);

pub fn compare(now: &Report, old: &Report) -> Result<Outcome, String> {
    if now.ranks.len() != old.ranks.len() {
        return Err(differs("number of ranks", now.ranks.len(), old.ranks.len()));
    }
    let usual = |report: &Report, phase| {
        let passed = report.ranks.iter().filter(|rank| rank.status == Status::Ok);
        median(passed.filter_map(|rank| Some(rank.phase_seconds.get(&phase)?.0)))
    };
    let figure = |phase| {
        let what = format!("{phase}, median of the ranks");
        Some(Figure {
            what,
            unit: Unit::Seconds,
            before: usual(old, phase)?,
            now: usual(now, phase)?,
        })
    };
    let figures = PHASES.into_iter().filter_map(figure).collect_vec();
    if figures.is_empty() {
        return Err("no rank passed in one of the runs".to_owned());
    }
    let (factor, least) = GROWTH;
    let slower = figures.iter().filter(|it| it.now > (it.before * factor).max(it.before + least));
    let evidence = slower.map(|figure| figure.sentence(now.backend)).collect_vec();
    let mut outcome = super::changes::coverage(now, old)?;
    if !evidence.is_empty() {
        let what = "the ranks take much longer to start than in the baseline".to_owned();
        outcome.findings.push(everywhere(Severity::Error, what, evidence));
    }
    Ok(Outcome { figures, ..outcome })
}
