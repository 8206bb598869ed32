//! The report as one page that needs no network. Only the heat map needs scripts.

mod heat_map;
mod sweep;
mod timeline;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::table::{self, Page};
use super::{Drift, Finding, Part, Report};
use crate::hostlist::compress;
use crate::text::{count, printable};

/// Should text ever be taken for markup, the page can still load nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// `all` lists every link and rank in the tables, however many.
pub fn render(report: &Report, all: bool) -> String {
    let (verdict, headline) = (report.verdict.name(), printable(&table::headline(report)));
    let sections = [
        ("findings", "Findings", html! { @for it in &report.findings { (finding(it)) } }),
        ("baseline", "Baseline", shared(|page| table::comparison(report, page))),
        ("sweep", "Bandwidth against size", sweep::render(report, all)),
        (
            "links",
            "Links",
            html! { (heat_map::render(report)) (shared(|page| table::links::render(report, page, all))) },
        ),
        (
            "ranks",
            "Ranks",
            html! {
                (shared(|page| table::ranks::not_ok(report, page)))
                (timeline::render(report, all))
                (shared(|page| table::ranks::communicators(report, page)))
            },
        ),
        ("checks", "Checks", shared(|page| table::checks::render(report, page, all))),
        ("drift", "Host drift", drift(&report.drift)),
        (
            "printed",
            "As printed",
            html! { @if !report.table.is_empty() { pre.scroll { (table::as_printed(report)) } } },
        ),
        ("settings", "Settings", shared(|page| table::environment(report, page))),
    ];
    let sections = sections.iter().filter(|(_, _, body)| !body.0.trim().is_empty()).collect_vec();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (verdict.to_uppercase()) ": " (headline) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header class=(verdict) {
                    h1 { span.badge { (verdict.to_uppercase()) } " " (headline) }
                    p.quiet {
                        "Started at " (printable(&report.started_at)) ", with commdiag " (printable(&report.version)) "."
                    }
                    (shared(|page| table::circumstances(report, page)))
                    (shared(|page| table::host_lists(report, page)))
                    @if sections.len() > 1 {
                        nav { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } } }
                    }
                }
                main { @for (id, title, body) in &sections { section id=(id) { h2 { (title) } (body) } } }
            }
        }
    };
    page.0 + "\n"
}

/// A part of the terminal's report. The page escapes all that it is given.
fn shared(write: impl FnOnce(&mut Page)) -> Markup {
    let mut page = Page::html();
    write(&mut page);
    PreEscaped(page.finish())
}

fn finding(finding: &Finding) -> Markup {
    let Finding { code, severity, blame, action, message, evidence, fix } = finding;
    let Part { device, model, pci_address, serial, nic, address, switch_port, .. } = &blame.part;
    let hosts = Some(compress(blame.hosts.iter().map(String::as_str))).filter(|it| !it.is_empty());
    let for_the_ticket = [
        ("File", blame.place.as_ref().map(ToString::to_string)),
        (if blame.hosts.len() > 1 { "Hosts" } else { "Host" }, hosts),
        ("Device", device.map(|it| it.to_string())),
        ("Model", model.clone()),
        ("PCI address", pci_address.clone()),
        ("Serial", serial.clone()),
        ("NIC", nic.clone()),
        ("Address", address.map(|it| it.to_string())),
        ("Switch port", switch_port.clone()),
        ("Action", Some(action.name().to_owned())),
    ];
    html! {
        article class=(severity.name()) {
            h3 { span.badge { (severity.name()) } " " code { (code.name()) } " " (printable(message)) }
            @if !evidence.is_empty() { ul { @for line in evidence { li { (printable(line)) } } } }
            p { b { "Fix: " } (printable(fix)) }
            dl { @for (label, value) in for_the_ticket { @if let Some(value) = value {
                div { dt { (label) } dd { (printable(&value)) } }
            } } }
        }
    }
}

/// What differs comes first, with the odd hosts marked.
fn drift(all: &[Drift]) -> Markup {
    let (differing, equal): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.values.len() > 1);
    let table = |items: &[&Drift]| {
        html! {
            .scroll { table {
                thead { tr { th { "What" } th { "Value" } th.n { "Count" } th { "Hosts" } } }
                tbody { @for item in items { @for (position, shared) in item.values.iter().enumerate() {
                    tr.odd[position > 0] {
                        @if position == 0 { th rowspan=(item.values.len()) { (printable(&item.what)) } }
                        td { (printable(&shared.value)) }
                        td.n { (shared.hosts.len()) }
                        td { (printable(&compress(shared.hosts.iter().map(String::as_str)))) }
                    }
                } } }
            } }
        }
    };
    html! {
        @if !differing.is_empty() { (table(&differing)) }
        @if !equal.is_empty() {
            details open[differing.is_empty()] {
                summary { (count(equal.len(), "item")) " with one value" }
                (table(&equal))
            }
        }
    }
}

/// Round numbers from 0 to at least `most`, for an axis.
fn ticks(most: f64) -> Vec<f64> {
    let most = if most.is_finite() { most.clamp(1e-9, 1e15) } else { 1.0 };
    let decade = 10_f64.powf((most / 6.0).log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().find(|it| it * decade * 6.0 >= most).unwrap_or(10.0) * decade;
    (0..=(most / step).ceil() as u32)
        .map(|it| (f64::from(it) * step * 1e12).round() / 1e12)
        .collect()
}
