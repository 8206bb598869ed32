//! The report for people: verdict first, then findings, then the figures.

pub(super) mod checks;
mod drift;
mod heat_map;
pub(super) mod links;
mod page;
pub(super) mod ranks;
pub(super) mod results;

use console::Style;
use itertools::Itertools;

use super::{Bootstrap, Comparison, Figure, Finding, Report, Severity, Status, Verdict};
use crate::hostlist::compress;
use crate::protocol::{Library, Setting, Source, Value};
use crate::text::{count, excerpt, printable};
pub use page::Page;

/// Beyond this many rows, healthy ones are summarised.
const MOST_ROWS: usize = 16;

/// `all` lists every link and rank, however many.
pub fn render(report: &Report, mut page: Page, all: bool) -> String {
    if !report.table.is_empty() && report.baseline.is_none() {
        return as_printed(report);
    }
    verdict(report, &mut page);
    report.findings.iter().for_each(|finding| self::finding(finding, &mut page));
    comparison(report, &mut page);
    if report.command == "init-check" {
        ranks::phases(report, &mut page, all);
    }
    ranks::not_ok(report, &mut page);
    ranks::communicators(report, &mut page);
    if report.command == "mesh-test" {
        heat_map::render(report, &mut page);
    }
    links::render(report, &mut page, all);
    results::render(report, &mut page, all);
    checks::render(report, &mut page, all);
    drift::render(report, &mut page, all);
    environment(report, &mut page);
    host_lists(report, &mut page);
    page.finish()
}

/// The table of a command that has its own.
pub(super) fn as_printed(report: &Report) -> String {
    report.table.iter().map(|line| printable(line) + "\n").collect()
}

pub(super) fn host_lists(report: &Report, page: &mut Page) {
    if report.hosts.len() <= 1 && report.next_step.is_none() {
        return;
    }
    page.gap();
    let label = |text: &str| format!("{text:<16}");
    if report.next_step.is_some() {
        page.line(&(label("Verdict:") + report.verdict.name()));
    }
    for (text, hosts) in
        [("Hosts to drain:", &report.drain_hosts), ("Good hosts:", &report.good_hosts)]
    {
        let list = compress(hosts.iter().map(String::as_str));
        page.line(&(label(text) + if hosts.is_empty() { "none" } else { &list }));
    }
    report.next_step.iter().for_each(|step| page.paragraph(&label("Next step:"), step));
}

/// What follows the verdict on the first line.
pub(super) fn headline(report: &Report) -> String {
    let tally = |noun: &str, statuses: Vec<Status>| {
        let ok = statuses.iter().filter(|&&status| status == Status::Ok).count();
        match statuses.len() {
            all if all == ok => count(all, noun),
            all => format!("{ok} of {}", count(all, noun)),
        }
    };
    let hosts = tally("host", report.hosts.iter().map(|host| host.status).collect());
    let planned = report.planned_links().map(|link| link.status).collect_vec();
    let tested = match planned.is_empty() {
        true => tally("rank", report.ranks.iter().map(|rank| rank.status).collect()),
        false => tally("link", planned),
    };
    let Report { command, backend, seconds, .. } = report;
    let Some(backend) = backend else { return command.clone() };
    let tested = if report.ranks.is_empty() { hosts } else { format!("{hosts} and {tested}") };
    let slower = report.baseline.as_ref().is_some_and(|it| it.verdict_alone != Verdict::Fail)
        && report.verdict == Verdict::Fail;
    let but = if slower { ", but slower than the baseline" } else { "" };
    format!("{command} over {backend}: {tested} ok, in {seconds}{but}")
}

fn verdict(report: &Report, page: &mut Page) {
    let style = match report.verdict {
        Verdict::Pass => Style::new().green(),
        Verdict::Fail => Style::new().red(),
        Verdict::Incomplete => Style::new().yellow(),
    };
    page.headed(&report.verdict.name().to_uppercase(), style, &headline(report));
    circumstances(report, page);
}

/// What the verdict covers, and which library gave it.
pub(super) fn circumstances(report: &Report, page: &mut Page) {
    report.scope.iter().for_each(|scope| page.paragraph("", scope));
    let Some(backend) = report.backend else { return };
    let loaded = report.ranks.iter().filter_map(|rank| {
        let Library { path, version } = rank.library.as_ref()?;
        Some((format!("{} {version} from {path}", backend.prefix()), rank.host.as_str()))
    });
    once_for_all(loaded.dedup().collect(), page);
    let chosen = report.hosts.iter().filter_map(|host| {
        let Bootstrap { interface, address } = host.bootstrap.as_ref()?;
        let place = interface.clone().unwrap_or_else(|| address.to_string());
        let address = if report.hosts.len() == 1 { format!(" ({address})") } else { String::new() };
        Some((format!("Bootstrap over {place}{address}"), host.name.as_str()))
    });
    once_for_all(chosen.collect(), page);
}

/// Each statement once, with its hosts where they differ.
fn once_for_all(statements: Vec<(String, &str)>, page: &mut Page) {
    let hosts = statements.iter().map(|(statement, host)| (statement, *host)).into_group_map();
    for statement in statements.iter().map(|(statement, _)| statement).unique() {
        let on = match hosts.len() {
            1 => String::new(),
            _ => format!(" on {}", compress(hosts[statement].iter().copied())),
        };
        page.paragraph("", &format!("{statement}{on}"));
    }
}

pub fn finding(finding: &Finding, page: &mut Page) {
    let style = match finding.severity {
        Severity::Error => Style::new().red(),
        Severity::Warning => Style::new().yellow(),
        Severity::Note => Style::new(),
    };
    page.gap();
    let label = format!("{}[{}]:", finding.severity.name(), finding.code.name());
    page.headed(&label, style, &finding.message);
    finding.blame.place.iter().for_each(|place| page.line(&format!("  --> {place}")));
    finding.evidence.iter().for_each(|evidence| page.paragraph("  - ", evidence));
    page.paragraph("  fix: ", &finding.fix);
}

/// This run's figures beside the baseline's.
pub(super) fn comparison(report: &Report, page: &mut Page) {
    let Some(baseline) = &report.baseline else { return };
    let row = |figure: &Figure| {
        let [before, now] = figure.spelt(report.backend);
        vec![figure.what.clone(), before, now, figure.change()]
    };
    let rows = baseline.figures.iter().map(row).collect_vec();
    page.table(&["Compared", ">Baseline", ">This run", ">Change"], &rows);
    if rows.is_empty() {
        page.gap();
    }
    let Comparison { file, command, started_at, .. } = baseline;
    page.paragraph("", &format!("The baseline is {file}: {command} at {started_at}."));
}

/// The variables that were set for this run, each once for all the hosts that agree.
pub(super) fn environment(report: &Report, page: &mut Page) {
    let of_interest = |setting: &&Setting| match setting.value.source {
        Source::Host => false,
        Source::Script => setting.value.value.is_some(),
        _ => true,
    };
    let settings = report.hosts.iter().flat_map(|host| {
        host.environment.iter().filter(of_interest).map(|setting| (setting, host.name.as_str()))
    });
    let hosts_with = settings.clone().into_group_map();
    let reached = report.hosts.iter().filter(|host| host.launcher.is_some()).count();
    let shown = |value: &Value| match value.value.as_deref() {
        None => "(hidden)".to_owned(),
        Some("") if value.source == Source::Commdiag => "(unset)".to_owned(),
        Some(text) => excerpt(text, 60),
    };
    let settings =
        settings.map(|(setting, _)| setting).unique().sorted_by_key(|setting| &setting.name);
    for (number, setting) in settings.enumerate() {
        if number == 0 {
            page.gap();
            page.paragraph("", "Environment:");
        }
        let Setting { name, value, overrode } = setting;
        let mut line = format!("{name}={} from {}", shown(value), value.source);
        for older in overrode {
            line += &format!(", over {} from {}", shown(older), older.source);
        }
        if hosts_with[setting].len() < reached {
            line += &format!(" (on {})", compress(hosts_with[setting].iter().copied()));
        }
        page.paragraph("  - ", &line);
    }
}
