//! Each rank's phases, end to end on one scale.

use itertools::Itertools;
use maud::{Markup, html};

use super::{shared, ticks};
use crate::protocol::Phase;
use crate::report::{RankReport, Report, Status, phase_name, table};
use crate::text::{count, printable};
use crate::units::Seconds;

/// Beyond this many ranks, those at fault and the slowest come first, and all are folded away.
const MOST_SHOWN: usize = 16;

/// Without `measure`, which is no part of starting.
fn phases(rank: &RankReport) -> impl Iterator<Item = (Phase, Seconds)> {
    let times = rank.phase_seconds.iter().map(|(&phase, &time)| (phase, time));
    times.filter(|(phase, _)| *phase != Phase::Measure)
}

fn total(rank: &RankReport) -> f64 {
    phases(rank).map(|(_, time)| time.0).sum()
}

pub fn render(report: &Report, all: bool) -> Markup {
    let ranks = report.ranks.iter().collect_vec();
    let used = report
        .ranks
        .iter()
        .flat_map(phases)
        .map(|(phase, _)| phase)
        .unique()
        .sorted()
        .collect_vec();
    if used.is_empty() {
        return html! {};
    }
    let ticks = ticks(report.ranks.iter().map(total).fold(0.0, f64::max));
    let by_interest = |a: &&RankReport, b: &&RankReport| {
        a.status.cmp(&b.status).then(total(b).total_cmp(&total(a)))
    };
    html! {
        .legend { @for &phase in &used { span { i class=(phase_name(phase)) {} (phase) } } }
        @if ranks.len() <= MOST_SHOWN { (chart(&ranks, &ticks)) } @else {
            p.quiet { "Any ranks that did not pass, and then the slowest:" }
            (chart(&ranks.iter().copied().sorted_by(by_interest).take(MOST_SHOWN).collect_vec(), &ticks))
            details { summary { "All " (count(ranks.len(), "rank")) } (chart(&ranks, &ticks)) }
        }
        (shared(|page| table::ranks::phases(report, page, all)))
    }
}

fn chart(ranks: &[&RankReport], ticks: &[f64]) -> Markup {
    let end = ticks.last().copied().unwrap_or(1.0);
    let percent = |time: f64| format!("{:.2}%", time / end * 100.0);
    let (scale, unit) = if end < 1.0 { (1e3, "ms") } else { (1.0, "s") };
    html! {
        .timeline {
            span {}
            .axis { @for &tick in ticks {
                span style={ "left:" (percent(tick)) } { ((tick * scale * 1e6).round() / 1e6) " " (unit) }
            } }
            span {}
            @for rank in ranks {
                span { (printable(&rank.host)) " #" (rank.rank) }
                .bar { @for (phase, time) in phases(rank) {
                    i class=(phase_name(phase)) style={ "width:" (percent(time.0)) } title={ (phase) ": " (time) } {}
                } }
                @match (rank.status, rank.phase) {
                    (Status::Ok, _) => span.quiet { (Seconds(total(rank))) },
                    (status, Phase::Done) => b { (status.name()) },
                    (status, phase) => b { (status.name()) " in " (phase) },
                }
            }
        }
    }
}
