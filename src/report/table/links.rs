//! The table of links: one row for a pair, with both directions.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{MOST_ROWS, Page};
use crate::report::{LinkEnd, LinkReport, Report, Status};
use crate::text::count;
use crate::units::median;

pub fn render(report: &Report, page: &mut Page, all: bool) {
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

    let several_on_a_host = report.ranks.len() > report.hosts.len();
    let end = |end: &LinkEnd| match several_on_a_host {
        true => format!("{} #{}", end.host, end.rank),
        false => end.host.clone(),
    };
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
    };
    let rows = pairs.iter().map(row).collect_vec();
    page.table(&["A", "B", ">A to B", ">B to A", ">Latency", "Status"], &rows);
    if rows.iter().flatten().any(|cell| cell.starts_with('~')) {
        page.paragraph("", "~ marks a rate that did not settle.");
    }
    if pairs.len() < total {
        summary(&links, page);
        page.paragraph(
            "",
            &format!("{} not listed; --all lists every link.", count(total - pairs.len(), "pair")),
        );
    }
}

fn rate(link: &LinkReport) -> String {
    match link.bytes_per_second {
        Some(rate) => format!("{}{rate}", if link.noisy { "~" } else { "" }),
        None => link.status.name().to_owned(),
    }
}

fn summary(links: &[&LinkReport], page: &mut Page) {
    let healthy = links.iter().filter(|link| link.status == Status::Ok);
    let row = |class: &String| {
        let links = healthy.clone().filter(|link| link.class == *class);
        let rates = links.clone().filter_map(|link| link.bytes_per_second).sorted().collect_vec();
        Some(vec![
            class.clone(),
            rates.len().to_string(),
            rates.first()?.to_string(),
            median(rates.iter().copied())?.to_string(),
            rates.last()?.to_string(),
            median(links.filter_map(|link| link.latency_seconds))?.to_string(),
        ])
    };
    let rows = healthy.clone().map(|link| &link.class).unique().filter_map(row).collect_vec();
    page.table(&["Healthy links", ">Count", ">Slowest", ">Median", ">Fastest", ">Latency"], &rows);
}
