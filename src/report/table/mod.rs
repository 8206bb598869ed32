//! The report for people: verdict first, then findings, then the figures.

mod checks;
mod drift;
mod heat_map;
mod links;
mod page;
mod ranks;
mod results;

use console::Style;
use itertools::Itertools;

use super::{Bootstrap, Finding, Report, Severity, Status, Verdict};
use crate::cluster::hostlist::compress;
use crate::protocol::{Library, Setting, Source, Value};
use crate::text::{count, excerpt};
pub use page::Page;

/// Beyond this many rows, healthy ones are summarised.
const MOST_ROWS: usize = 16;

/// `all` lists every link and rank, however many.
pub fn render(report: &Report, mut page: Page, all: bool) -> String {
    verdict(report, &mut page);
    report.findings.iter().for_each(|finding| self::finding(finding, &mut page));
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
    checks::render(report, &mut page);
    drift::render(report, &mut page, all);
    environment(report, &mut page);
    if report.hosts.len() > 1 {
        page.gap();
        for (label, hosts) in
            [("Hosts to drain:", &report.drain_hosts), ("Good hosts:", &report.good_hosts)]
        {
            let list = if hosts.is_empty() {
                "none".to_owned()
            } else {
                compress(hosts.iter().map(String::as_str))
            };
            page.line(&format!("{label:<15} {list}"));
        }
    }
    page.finish()
}

fn verdict(report: &Report, page: &mut Page) {
    let tally = |noun: &str, statuses: Vec<Status>| {
        let ok = statuses.iter().filter(|&&status| status == Status::Ok).count();
        match statuses.len() {
            all if all == ok => count(all, noun),
            all => format!("{ok} of {}", count(all, noun)),
        }
    };
    let hosts = tally("host", report.hosts.iter().map(|host| host.status).collect());
    let planned =
        report.links.iter().filter(|link| !link.extra).map(|link| link.status).collect_vec();
    let tested = match planned.is_empty() {
        true => tally("rank", report.ranks.iter().map(|rank| rank.status).collect()),
        false => tally("link", planned),
    };
    let (word, style) = match report.verdict {
        Verdict::Pass => ("PASS", Style::new().green()),
        Verdict::Fail => ("FAIL", Style::new().red()),
        Verdict::Incomplete => ("INCOMPLETE", Style::new().yellow()),
    };
    let Report { command, backend, seconds, .. } = report;
    let Some(backend) = backend else { return page.headed(word, style, command) };
    let tested = if report.ranks.is_empty() { hosts } else { format!("{hosts} and {tested}") };
    page.headed(word, style, &format!("{command} over {backend}: {tested} ok, in {seconds}"));
    report.scope.iter().for_each(|scope| page.paragraph("", scope));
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

fn finding(finding: &Finding, page: &mut Page) {
    let (word, style) = match finding.severity {
        Severity::Error => ("error", Style::new().red()),
        Severity::Warning => ("warning", Style::new().yellow()),
        Severity::Note => ("note", Style::new()),
    };
    page.gap();
    page.headed(&format!("{word}[{}]:", finding.code.name()), style, &finding.message);
    finding.evidence.iter().for_each(|evidence| page.paragraph("  - ", evidence));
    page.paragraph("  fix: ", &finding.fix);
}

/// The variables that were set for this run, each once for all the hosts that agree.
fn environment(report: &Report, page: &mut Page) {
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
