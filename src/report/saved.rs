//! Reads a saved report, and makes sure of all that the renderers rely on.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::error::Category;

use super::{Report, SCHEMA, Severity, Verdict};
use crate::input::{InputError, read_text_up_to};
use crate::text::excerpt;

/// Room for a full mesh of 256 hosts with eight rails.
const MAX_BYTES: u64 = 1 << 30;
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a report of any schema has.
#[derive(Deserialize)]
struct Heading {
    schema: u64,
    version: Option<String>,
}

pub fn read(path: &Path) -> Result<Report, InputError> {
    let text = read_text_up_to(path, MAX_BYTES)?;
    let report = match serde_json::from_str::<Report>(&text) {
        Ok(report) if report.schema == SCHEMA => {
            check(&report).map(|()| report).map_err(|flaw| format!("the report is damaged: {flaw}"))
        }
        other => Err(refusal(&text, other.err())),
    };
    report.map_err(|cause| InputError::new(path.display(), excerpt(&cause, 400)))
}

/// Why `text` is no report that this version can read.
fn refusal(text: &str, error: Option<serde_json::Error>) -> String {
    const FOREIGN: &str = "not a commdiag report; save one with --output FILE.json";
    if text.trim().is_empty() {
        return "the file is empty".to_owned();
    }
    if !text.trim_start().starts_with('{') {
        return FOREIGN.to_owned();
    }
    let Heading { schema, version } = match serde_json::from_str(text) {
        Ok(heading) => heading,
        Err(error) => {
            return match error.classify() {
                Category::Data => format!("not a commdiag report: {error}"),
                Category::Eof => {
                    format!("the report is cut short: it ends at line {}", error.line())
                }
                Category::Syntax | Category::Io => format!("the report is damaged: {error}"),
            };
        }
    };
    let Some(error) = error.filter(|_| schema == u64::from(SCHEMA)) else {
        let advice = if schema > SCHEMA.into() { "; open it with a newer commdiag" } else { "" };
        return format!(
            "it has schema {schema}, and commdiag {VERSION} reads schema {SCHEMA}{advice}"
        );
    };
    // The list of every valid code would bury the position.
    let what = error.to_string();
    let what = match what.split_once(", expected one of") {
        Some((what, _)) => format!("{what} at line {} column {}", error.line(), error.column()),
        None => what,
    };
    match version.filter(|version| version != VERSION) {
        Some(theirs) => {
            format!("commdiag {VERSION} cannot read this report of commdiag {theirs}: {what}")
        }
        None => format!("the report is damaged: {what}"),
    }
}

fn check(report: &Report) -> Result<(), String> {
    if let Some(name) = report.hosts.iter().map(|host| &host.name).duplicates().next() {
        return Err(format!("host {name} is listed twice"));
    }
    let hosts: HashSet<&String> = report.hosts.iter().map(|host| &host.name).collect();
    for (position, rank) in report.ranks.iter().enumerate() {
        if rank.rank.0 != position {
            return Err(format!("rank {} is listed where rank {position} belongs", rank.rank));
        }
        if !hosts.contains(&rank.host) {
            return Err(format!(
                "rank {position} is on {}, which is not among its hosts",
                rank.host
            ));
        }
    }
    for end in report.links.iter().flat_map(|link| [&link.from, &link.to]) {
        if report.ranks.get(end.rank.0).is_none_or(|rank| rank.host != end.host) {
            return Err(format!(
                "a link ends at rank {} on {}, which is not among its ranks",
                end.rank, end.host
            ));
        }
    }
    if let Some((from, to)) =
        report.links.iter().map(|it| (it.from.rank, it.to.rank)).duplicates().next()
    {
        return Err(format!("the link from rank {from} to rank {to} is listed twice"));
    }
    if report.verdict == Verdict::Pass
        && report.findings.iter().any(|it| it.severity == Severity::Error)
    {
        return Err("its verdict is pass, though it has an error".to_owned());
    }
    Ok(())
}
