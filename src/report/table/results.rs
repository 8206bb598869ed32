//! A size sweep: its plateau, its sizes, and its burn-in.

use itertools::Itertools;

use super::Page;
use crate::report::{BurnIn, Report, SizeResult, Slowest, Sweep, spell_gigabytes, spell_size};
use crate::text::count;
use crate::units::{Bandwidth, Seconds};

/// Beyond this many sizes, the table shows evenly spread ones.
const MOST_SIZES: usize = 36;

pub fn render(report: &Report, page: &mut Page, all: bool) {
    let Some(sweep) = report.sweep.as_ref().filter(|_| !report.results.is_empty()) else { return };
    page.gap();
    headline(report, sweep, page);
    let sizes = report.results.chunk_by(|a, b| a.bytes == b.bytes).collect_vec();
    let stride = if all { 1 } else { sizes.len().div_ceil(MOST_SIZES) };
    let has_both = sizes.iter().any(|placements| placements.len() > 1);
    let is_shown = |(index, placements): &(usize, &&[SizeResult])| {
        (sizes.len() - 1 - index) % stride == 0 || placements.iter().any(|it| it.wrong > Some(0))
    };
    let rows = sizes.iter().enumerate().filter(is_shown).map(|(_, it)| row(it, has_both));
    let headings = [">Size", ">Time", ">p50", ">p99", ">algbw", ">busbw", ">In place", ">Wrong"];
    let headings = headings.into_iter().filter(|&it| has_both || it != ">In place").collect_vec();
    page.table(&headings, &rows.collect_vec());

    let mut legend = "Times are in us and bandwidths in GB/s".to_owned();
    legend += match report.results[0].in_place {
        true => ", in place.",
        false if has_both => ", out of place; 'In place' is busbw.",
        false => ", out of place.",
    };
    if stride > 1 {
        legend += &format!(" --all lists each of the {} sizes.", sizes.len());
    }
    page.paragraph("", &legend);
    sweep.burn_in.iter().for_each(|it| burn_in(it, page));
}

fn headline(report: &Report, sweep: &Sweep, page: &mut Page) {
    let operation = sweep.operation.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
    let root = sweep.root.map(|root| format!(", root {root}")).unwrap_or_default();
    let ranks = sweep.ranks.map(|it| format!(" on {}", count(it, "rank"))).unwrap_or_default();
    let what = format!("{}{operation} of {}{ranks}{root}", sweep.collective, sweep.data_type);
    let largest = report.results.iter().map(|it| it.bytes).minmax().into_option();
    if let Some((busbw, (smallest, largest))) = sweep.plateau_busbw.zip(largest) {
        let rate = format!("{} GB/s ({})", spell_gigabytes(busbw), Bandwidth((busbw * 1e9) as u64));
        let at = spell_size(largest);
        page.paragraph("", &match sweep.still_rising {
            true => format!("{what}: busbw is {rate} at {at}, and still rising. Raise -e to find its plateau."),
            false if smallest == largest => format!("{what}: busbw is {rate} at {at}."),
            false => format!("{what}: busbw levels off at {rate}."),
        });
    }
    if let Some(Slowest { rank, excess }) = sweep.slowest
        && let Some(it) = report.ranks.iter().find(|it| it.rank == rank)
    {
        let device = it.part.device.zip(report.backend);
        let device = device.map(|(number, backend)| format!(" {} {number}", backend.device_noun()));
        let (place, percent) = (it.host.clone() + &device.unwrap_or_default(), 100.0 * excess);
        page.paragraph(
            "",
            &format!("Slowest: rank {rank} ({place}), {percent:.1}% over the median rank."),
        );
    }
}

fn row(placements: &[SizeResult], has_both: bool) -> Vec<String> {
    let microseconds = |Seconds(time)| format!("{:.*}", usize::from(time < 1e-2), time * 1e6);
    let dash = || "-".to_owned();
    let first = &placements[0];
    let times = [Some(first.seconds), first.p50_seconds, first.p99_seconds];
    let in_place = placements.get(1).map_or_else(dash, |it| spell_gigabytes(it.busbw));
    let wrong = placements.iter().filter_map(|it| it.wrong).reduce(u64::saturating_add);
    ([spell_size(first.bytes)].into_iter())
        .chain(times.map(|time| time.map_or_else(dash, microseconds)))
        .chain([first.algbw, first.busbw].map(spell_gigabytes))
        .chain(has_both.then_some(in_place))
        .chain([wrong.map_or_else(dash, |wrong| wrong.to_string())])
        .collect()
}

fn burn_in(it: &BurnIn, page: &mut Page) {
    let incidents = match it.incidents.len() {
        0 => "No stall and no dip.",
        _ => "The findings list its stalls and dips.",
    };
    page.gap();
    page.paragraph(
        "",
        &format!(
            "Burn-in: {} of {} in {}. Median busbw {} GB/s, lowest {}. {incidents}",
            count(it.operations as usize, "operation"),
            spell_size(it.bytes),
            it.seconds,
            spell_gigabytes(it.median_busbw),
            spell_gigabytes(it.least_busbw),
        ),
    );
}
