//! What a healthy run prints.

use itertools::Itertools;

use crate::support::Sandbox;
use crate::{INIT_CHECK, RING_TEST};

/// Masks figures, the padding that depends on them, and the remarks that a busy machine earns.
pub fn masked(check: impl FnOnce()) {
    let filters = vec![
        (r"(?m)^[~*].*\n", ""),
        (r"[~*]*\d[\d.]* \w?bit/s[~*]*", "RATE"),
        (r"\d[\d.]* (us|ms|s)\b|\d+\.\d+", "TIME"),
        (r" {2,}", "  "),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true }, { check() });
}

#[test]
fn init_check_table() {
    let outcome = Sandbox::new().run("init-check --backend tcp").exits(0);
    assert_eq!(outcome.stderr, "", "progress is only for terminals");
    masked(|| insta::assert_snapshot!("init_check", outcome.table()));
}

#[test]
fn ring_test_table() {
    let outcome = Sandbox::new().run("ring-test --backend tcp --tolerance 99").exits(0);
    let table = outcome.table();
    // Notes about a busy CPU may stand between the verdict and the links.
    let lasting = |line: &&str| {
        ["PASS", "This", "A ", "localhost #"].iter().any(|start| line.starts_with(start))
    };
    assert!(table.starts_with("PASS"), "{table}");
    masked(|| insta::assert_snapshot!("ring_test", table.lines().filter(lasting).join("\n")));
}

#[test]
fn init_check_times_every_phase_of_four_ranks() {
    let sandbox = Sandbox::new();
    let report = sandbox.run(INIT_CHECK).passes();
    assert_eq!([&report["command"], &report["backend"]], ["init-check", "tcp"]);
    assert_eq!(report.column("hosts", "status"), ["ok"]);
    assert_eq!(report.column("ranks", "phase"), ["done"; 4]);
    for rank in report.list("ranks") {
        for phase in "connect start load device rendezvous init first-transfer destroy".split(' ') {
            assert!(rank["phase_seconds"][phase].is_number(), "no {phase} in {rank}");
        }
    }
    sandbox.assert_nothing_left();
}

#[test]
fn ring_test_measures_each_ring_link_both_ways() {
    let cases: [(&str, &[&str]); 3] = [
        ("", &["0>1", "0>3", "1>0", "1>2", "2>1", "2>3", "3>0", "3>2"]),
        ("--ranks-per-host 3", &["0>1", "0>2", "1>0", "1>2", "2>0", "2>1"]),
        ("--ranks-per-host 2 --streams 3", &["0>1", "1>0"]),
    ];
    for (flags, expected) in cases {
        let report = Sandbox::new().run(&format!("{RING_TEST} {flags}")).passes();
        let planned = report.list("links").iter().filter(|link| link["extra"] != true);
        let links = planned.map(|link| format!("{}>{}", link["from"]["rank"], link["to"]["rank"]));
        assert_eq!(links.sorted().collect_vec(), expected);
    }
}

#[test]
fn a_lone_rank_is_no_pass_for_links() {
    let report = Sandbox::new().run(&format!("{RING_TEST} --ranks-per-host 1")).exits(2).report();
    assert_eq!([&report["verdict"], &report.finding()["code"]], ["incomplete", "not-tested"]);
}

#[test]
fn a_missing_interface_is_named() {
    let report = Sandbox::new().run(&format!("{INIT_CHECK} --iface nosuch0")).fails();
    report.assert_blames("localhost", "ifname-not-found", "nosuch0");
}

#[test]
fn many_ranks_are_summarised_unless_all_are_asked_for() {
    let rows = |flags| {
        let line = format!("init-check --backend tcp --ranks-per-host 40 {flags}");
        let outcome = Sandbox::new().run(&line).exits(0);
        outcome.table().matches("localhost").count()
    };
    assert!(rows("") < 20);
    assert!(rows("--all") >= 40);
}
