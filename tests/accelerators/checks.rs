//! What many of these tests ask of a report.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Outcome, Report, text};

/// Passes, with no warning either.
#[track_caller]
pub fn clean(outcome: Outcome) -> Report {
    let report = outcome.passes();
    assert!(report.column("findings", "severity").iter().all(|it| *it == "note"), "{report}");
    report
}

/// The message, evidence and fix, as one text.
pub fn words(finding: &Value) -> String {
    let evidence = finding["evidence"].as_array().unwrap().iter().map(text).join("\n");
    format!("{}\n{evidence}\n{}", text(&finding["message"]), text(&finding["fix"]))
}

#[track_caller]
pub fn assert_says(finding: &Value, phrases: &[&str]) {
    let words = words(finding);
    for phrase in phrases {
        assert!(words.contains(phrase), "no '{phrase}' in:\n{words}");
    }
}

/// The one error or warning has this code, and blames this rank and no other.
#[track_caller]
pub fn assert_names(report: &Report, rank: usize, code: &str) {
    let finding = report.finding();
    assert_eq!(finding["code"], code, "{report}");
    assert_eq!(finding["blame"]["ranks"], json!([rank]), "{report}");
    assert_eq!(finding["blame"]["hosts"], json!([report["ranks"][rank]["host"]]), "{report}");
    let failed = report.column("ranks", "status").into_iter().positions(|it| it == "failed");
    assert_eq!(failed.collect_vec(), [rank], "{report}");
}

/// The one error or warning has this code, and blames this host and no other.
#[track_caller]
pub fn assert_only(report: &Report, host: &str, code: &str) {
    assert_eq!(report.finding()["code"], code, "{report}");
    assert_eq!(report.finding()["blame"]["hosts"], json!([host]), "{report}");
}

pub fn planned(report: &Report) -> impl Iterator<Item = &Value> + Clone {
    report.list("links").iter().filter(|link| link["extra"] != true)
}

/// `HCCS: 12, network: 4`
pub fn classes(report: &Report) -> String {
    tally(planned(report).map(|link| text(&link["class"])))
}

/// The same, of the senders' transports without their NICs.
pub fn transports(report: &Report) -> String {
    tally(planned(report).map(|link| text(&link["from"]["transport"]).split(' ').next().unwrap()))
}

fn tally<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.counts().into_iter().sorted().map(|(name, count)| format!("{name}: {count}")).join(", ")
}

pub fn devices(report: &Report) -> Vec<u64> {
    report.list("ranks").iter().map(|rank| rank["device"].as_u64().unwrap()).collect()
}

/// `world control 0 [0,1]`: the name, rendezvous, root and ranks of each.
pub fn communicators(report: &Report) -> Vec<String> {
    let one = |it: &Value| {
        format!("{} {} {} {}", text(&it["name"]), text(&it["rendezvous"]), it["root"], it["ranks"])
    };
    report.list("communicators").iter().map(one).collect()
}
