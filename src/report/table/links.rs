//! The table of links: one row for a pair, with both directions.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{MOST_ROWS, Page};
use crate::protocol::BackendKind;
use crate::report::{LinkReport, Report, Status};
use crate::text::count;
use crate::units::median;

pub fn render(report: &Report, page: &mut Page, all: bool) {
    let Some(backend) = report.backend else { return };
    let links = report.links.iter().filter(|link| all || !link.extra).collect_vec();
    let by_ranks: HashMap<_, _> =
        links.iter().map(|link| ((link.from.rank, link.to.rank), *link)).collect();
    let mut listed = HashSet::new();
    let mut pairs = Vec::new();
    for &link in &links {
        if listed.insert((link.from.rank, link.to.rank)) {
            listed.insert((link.to.rank, link.from.rank));
            pairs.push((link, by_ranks.get(&(link.to.rank, link.from.rank)).copied()));
        }
    }
    let status = |(there, back): &(&LinkReport, Option<&LinkReport>)| {
        back.map_or(there.status, |back| back.status.min(there.status))
    };
    let total = pairs.len();
    if !all && total > MOST_ROWS {
        pairs.retain(|pair| status(pair) != Status::Ok);
        pairs.sort_by_key(status);
        pairs.truncate(MOST_ROWS);
    }

    let end = report.end_namer();
    let rate = |link: &LinkReport| match link.bytes_per_second {
        Some(rate) => {
            format!("{}{}", if link.noisy { "~" } else { "" }, backend.spell(rate))
        }
        None => link.status.name().to_owned(),
    };
    // With one class, and no word from the library, the column would only repeat itself.
    let path =
        |link: &LinkReport| link.from.transport.clone().unwrap_or_else(|| link.class.clone());
    let shows_path =
        backend != BackendKind::Tcp || !links.iter().map(|link| &link.class).all_equal();
    let row = |pair @ (there, back): &(&LinkReport, Option<&LinkReport>)| {
        let latency = there.latency_seconds.or(back.and_then(|back| back.latency_seconds));
        vec![
            end(&there.from),
            end(&there.to),
            rate(there),
            back.map_or("-".to_owned(), rate),
            latency.map_or("-".to_owned(), |latency| latency.to_string()),
            status(pair).name().to_owned(),
        ]
        .into_iter()
        .chain(shows_path.then(|| path(there)))
        .collect_vec()
    };
    let rows = pairs.iter().map(row).collect_vec();
    let headings = ["A", "B", ">A to B", ">B to A", ">Latency", "Status", "Path"];
    page.table(&headings[..6 + usize::from(shows_path)], &rows);
    if rows.iter().flatten().any(|cell| cell.starts_with('~')) {
        page.paragraph("", "~ marks a rate that did not settle.");
    }
    if pairs.len() < total {
        summary(backend, &links, page);
        page.paragraph(
            "",
            &format!("{} not listed; --all lists every link.", count(total - pairs.len(), "pair")),
        );
    }
    let healthy = links.iter().filter(|link| link.status == Status::Ok);
    if let Some(share) = median(healthy.filter_map(|link| link.share_of_nic_speed)) {
        page.paragraph(
            "",
            &format!("Healthy links reach {:.0}% of their NICs' nominal speed.", share * 100.0),
        );
    }
}

fn summary(backend: BackendKind, links: &[&LinkReport], page: &mut Page) {
    let healthy = links.iter().filter(|link| link.status == Status::Ok);
    let classes = healthy.clone().into_group_map_by(|link| &link.class);
    let row = |class: &String| {
        let links = classes[class].iter();
        let rates = links.clone().filter_map(|link| link.bytes_per_second).sorted().collect_vec();
        Some(vec![
            class.clone(),
            rates.len().to_string(),
            backend.spell(*rates.first()?),
            backend.spell(median(rates.iter().copied())?),
            backend.spell(*rates.last()?),
            median(links.filter_map(|link| link.latency_seconds))?.to_string(),
        ])
    };
    let rows = healthy.map(|link| &link.class).unique().filter_map(row).collect_vec();
    page.table(&["Healthy links", ">Count", ">Slowest", ">Median", ">Fastest", ">Latency"], &rows);
}
