//! A short log for each cause. All are model-written and model-labelled, after the libraries'
//! message formats. A case starts with `#### VERDICT | title`.

use crate::support::{Sandbox, text};
use crate::{json, verdicts};

const PROVEN: &str = include_str!("cases/proven.txt");
const INFERRED: &str = include_str!("cases/inferred.txt");
const UNCLEAR: &str = include_str!("cases/unclear.txt");
const SURVIVED: &str = include_str!("cases/survived.txt");

/// Spells out `WATCHDOG(sequence number, operation, size)`.
pub fn expand(log: &str) -> String {
    let watchdog = regex::Regex::new(r"WATCHDOG\((\w+), (\w+), (\w+)\)").unwrap();
    let message = "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=$1, OpType=$2, \
        NumelIn=$3, NumelOut=$3, Timeout(ms)=600000) ran for 600001 milliseconds before timing out.";
    watchdog.replace_all(log, message).into_owned()
}

fn cases(file: &str) -> impl Iterator<Item = (&str, &str, String)> {
    file.split("####").skip(1).map(|case| {
        let (heading, log) = case.split_once('\n').unwrap();
        let (verdict, title) = heading.split_once('|').unwrap();
        (verdict.trim(), title.trim(), expand(log))
    })
}

fn check(file: &str, status: i32, save: fn(&str) -> Vec<u8>) {
    let sandbox = Sandbox::new();
    let wrong = cases(file).filter_map(|(expected, title, log)| {
        sandbox.write("job.log", save(&log));
        let outcome = sandbox.run("explain job.log --format json");
        let (found, ended) = (verdicts(&outcome), outcome.status);
        (found != expected || ended != Some(status))
            .then(|| format!("{title}: {found:?} and {ended:?}, not {expected:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_message_that_proves_a_cause_names_it() {
    check(PROVEN, 1, |log| log.into());
}

#[test]
fn victims_lead_to_the_culprit_or_to_nobody() {
    check(INFERRED, 1, |log| log.into());
}

#[test]
fn a_failure_without_a_known_cause_is_no_pass() {
    check(UNCLEAR, 2, |log| log.into());
}

#[test]
fn what_a_job_survives_is_no_error() {
    check(SURVIVED, 0, |log| log.into());
}

#[test]
fn colours_line_ends_and_stray_bytes_change_nothing() {
    check(INFERRED, 1, |log| {
        let log = log.replace("NCCL", "\x1b[1;31mNCCL\x1b[0m").replace('\n', " \r\n 7%|#\r");
        [b"\xef\xbb\xbfstart \xff\xfe\0\n", log.as_bytes()].concat()
    });
}

#[test]
fn every_cause_with_log_patterns_has_a_case() {
    let catalogue = json(&Sandbox::new().run("explain --list --format json"));
    let tested: Vec<_> = cases(PROVEN).chain(cases(INFERRED)).map(|case| case.0).collect();
    let entries = catalogue["findings"].as_array().unwrap();
    assert!(entries.len() > 50);
    for entry in entries.iter().filter(|entry| entry["evidence"].to_string().contains("\"log: ")) {
        let code = text(&entry["code"]);
        assert!(tested.iter().any(|it| it.split(' ').next() == Some(code)), "no case for {code}");
    }
}

#[test]
fn the_table_gives_evidence_candidates_and_the_next_command() {
    let sandbox = Sandbox::new();
    let titles = [
        "by srun's label",
        "another operation",
        "the last rank, known from init, whose peers then abort",
        "error 12 with nothing to tell its causes apart",
        "the kernel log",
        "a second run, after the first was mended",
        "lines that only look bad",
    ];
    let all = [PROVEN, INFERRED, SURVIVED].into_iter().flat_map(cases);
    let table = |(_, _, log): (_, _, String)| {
        sandbox.write("job.log", log);
        sandbox.run("explain job.log").table().to_owned()
    };
    let tables: Vec<_> = all.filter(|case| titles.contains(&case.1)).map(table).collect();
    insta::assert_snapshot!(tables.join("\n==========\n"));
}
