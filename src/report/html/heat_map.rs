//! The data of the heat map, which `heat_map.js` draws on a canvas: 65,280 elements would be slow.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use serde_json::json;

use crate::report::grid::Grid;
use crate::report::{LinkReport, Report};
use crate::text::printable;

/// Texts recur, so each is sent once and then named by its position.
#[derive(Default)]
struct Texts(IndexSet<String>);

impl Texts {
    fn position(&mut self, text: &str) -> i64 {
        self.0.insert_full(printable(text)).0 as i64
    }
}

pub fn render(report: &Report) -> Markup {
    let Some((grid, backend)) = Grid::of(report).zip(report.backend) else { return html! {} };
    let percent =
        |link: &LinkReport| grid.share(link).map_or(-1, |share| (share * 100.0).round() as i64);
    let mut cells = BTreeMap::<_, (&LinkReport, i64)>::new();
    for link in report.planned_links() {
        let key = (grid.position(&link.from), grid.position(&link.to), &link.class);
        let (worst, links) = cells.entry(key).or_insert((link, 0));
        *worst = std::cmp::min_by_key(*worst, link, |it| (it.status, it.bytes_per_second));
        *links += 1;
    }

    let (name, mut texts) = (report.end_namer(), Texts::default());
    let mut numbers = Vec::new();
    for ((row, column, class), (link, links)) in cells {
        let remarks = [
            link.from.transport.clone(),
            link.packet_loss.map(|loss| format!("{:.2}% of packets lost", loss * 100.0)),
            link.noisy.then(|| "the rate did not settle".to_owned()),
            link.cpu_limited.then(|| "limited by a CPU".to_owned()),
            link.error.clone(),
        ];
        let words = [
            link.status.name(),
            class,
            &name(&link.from),
            &name(&link.to),
            &link.bytes_per_second.map(|rate| backend.spell(rate)).unwrap_or_default(),
            &link.latency_seconds.map(|latency| latency.to_string()).unwrap_or_default(),
            &remarks.iter().flatten().join("; "),
        ];
        numbers.extend([row as i64, column as i64, links, percent(link)]);
        numbers.extend(words.map(|text| texts.position(text)));
    }
    let names = json!(grid.names.iter().map(|name| printable(name)).collect_vec());
    let texts = json!(texts.0.iter().collect_vec());
    let classes = report.planned_links().map(|link| printable(&link.class)).unique().collect_vec();
    html! {
        // In attributes, the data is escaped like any other text.
        #map hidden data-names=(names) data-texts=(texts) data-cells=(numbers.iter().join(",")) {
            .controls {
                label hidden[classes.len() < 2] {
                    "Path "
                    select { option { "all" } @for class in &classes { option value=(class) { (class) } } }
                }
                label { "Find " input type="search" placeholder="part of a name" size="16"; }
                button hidden { "Show all" }
                span.quiet #hint {}
            }
            .legend {}
            canvas tabindex="0" role="img" aria-label="Heat map of the links. The arrow keys move over its cells." {}
            #tip hidden role="status" {}
        }
        noscript { p.quiet { "The heat map needs JavaScript. The links that are not ok are listed here." } }
        script { (PreEscaped(include_str!("heat_map.js"))) }
    }
}
