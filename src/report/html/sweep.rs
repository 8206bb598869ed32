//! Bandwidth against size, as a chart and as a table.

use itertools::Itertools;
use maud::{Markup, html};

use super::{shared, ticks};
use crate::report::{Report, SizeResult, round_size, spell_size, table};
use crate::text::printable;

/// The edges of the plot, within a picture of 900 by 380.
const LEFT: f64 = 64.0;
const RIGHT: f64 = 866.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = 346.0;
const MOST_LABELS: usize = 12;

pub fn render(report: &Report, all: bool) -> Markup {
    html! {
        @if !report.results.is_empty() { (chart(report)) }
        (shared(|page| table::results::render(report, page, all)))
    }
}

fn chart(report: &Report) -> Markup {
    let results = &report.results;
    // One rank alone has no bus.
    let has_bus = results.iter().any(|it| it.busbw > 0.0);
    let rate = |it: &SizeResult| if has_bus { it.busbw } else { it.algbw };
    let sizes = results.iter().map(|it| it.bytes).sorted().dedup().collect_vec();
    let earlier = report
        .baseline
        .iter()
        .flat_map(|it| &it.results)
        .filter(|it| sizes.binary_search(&it.bytes).is_ok());
    let earlier =
        earlier.sorted_by_key(|it| (it.bytes, it.in_place)).dedup_by(|a, b| a.bytes == b.bytes);
    let of = |in_place| {
        results
            .iter()
            .filter(|it| it.in_place == in_place)
            .sorted_by_key(|it| it.bytes)
            .collect_vec()
    };
    let mut curves = vec![
        ("before", "baseline", earlier.collect_vec()),
        ("apart", "out of place", of(false)),
        ("within", "in place", of(true)),
    ];
    curves.retain(|(_, _, points)| !points.is_empty());

    let ticks = ticks(curves.iter().flat_map(|it| &it.2).map(|it| rate(it)).fold(0.0, f64::max));
    let octave = |bytes: u64| (bytes.max(1) as f64).log2();
    let (first, last) = (octave(sizes[0]), octave(sizes[sizes.len() - 1]));
    let x = |bytes| {
        let along = if last > first { (octave(bytes) - first) / (last - first) } else { 0.5 };
        (LEFT + 16.0 + along * (RIGHT - LEFT - 32.0)).round()
    };
    let y = |rate: f64| (BOTTOM - rate / ticks[ticks.len() - 1] * (BOTTOM - TOP)).round();
    let room = (RIGHT - LEFT) / MOST_LABELS as f64;
    let labelled = sizes
        .iter()
        .rev()
        .copied()
        .coalesce(|a, b| if x(a) - x(b) < room { Ok(a) } else { Err((a, b)) });
    html! {
        .legend { @for (class, label, _) in &curves {
            span {
                svg width="28" height="12" class=(class) { polyline points="0,6 28,6" {} circle cx="14" cy="6" r="3.5" {} }
                (label)
            }
        } }
        svg.chart viewBox="0 0 900 380" role="img" aria-label="Bandwidth against size" {
            text x="8" y="12" {
                @if let Some(sweep) = &report.sweep { (printable(&sweep.collective)) ": " }
                (if has_bus { "busbw" } else { "algbw" }) ", GB/s"
            }
            @for &tick in &ticks {
                line x1=(LEFT) x2=(RIGHT) y1=(y(tick)) y2=(y(tick)) {}
                text x=(LEFT - 8.0) y=(y(tick) + 4.0) text-anchor="end" { (tick) }
            }
            @for bytes in labelled {
                line x1=(x(bytes)) x2=(x(bytes)) y1=(TOP) y2=(BOTTOM + 5.0) {}
                text x=(x(bytes)) y=(BOTTOM + 22.0) text-anchor="middle" { (round_size(bytes)) }
            }
            @for (class, label, points) in &curves {
                g class=(class) {
                    polyline points=(points.iter().map(|it| format!("{},{}", x(it.bytes), y(rate(it)))).join(" ")) {}
                    @for it in points {
                        circle cx=(x(it.bytes)) cy=(y(rate(it))) r=(if *class == "apart" { 5 } else { 3 }) {
                            title { (spell_size(it.bytes)) ", " (label) (format!(": {:.3} GB/s, ", rate(it))) (it.seconds) }
                        }
                    }
                }
            }
        }
    }
}
