//! `commdiag bench`: over TCP on loopback, on the doubles of NCCL and HCCL, and in the lab.

mod accelerators;
#[allow(dead_code)]
#[path = "../accelerators/checks.rs"]
mod checks;
#[path = "../accelerators/doubles.rs"]
mod doubles;
mod flags;
mod lab;
#[path = "../accelerators/machine.rs"]
mod machine;
mod output;
#[path = "../support/mod.rs"]
mod support;
mod tcp;

use serde_json::Value;
use support::{Outcome, Report, Sandbox};

const COLLECTIVES: [&str; 7] = [
    "all-reduce",
    "all-gather",
    "reduce-scatter",
    "broadcast",
    "reduce",
    "all-to-all",
    "send-recv",
];

/// On loopback.
fn bench(line: &str) -> Outcome {
    let format = if line.contains("--format") { "" } else { "--format json" };
    Sandbox::new().run(&format!("bench {line} --backend tcp {format}"))
}

fn figure(of: &Value, name: &str) -> f64 {
    of[name].as_f64().unwrap_or_else(|| panic!("no {name} in {of}"))
}

/// One figure of each result that is out of place.
fn out_of_place(report: &Report, name: &str) -> Vec<u64> {
    let results = report.list("results").iter().filter(|it| it["in_place"] == false);
    results.map(|it| figure(it, name) as u64).collect()
}

/// Every result was checked, unless no library defines it, and nothing was wrong.
#[track_caller]
fn assert_verified(report: &Report) {
    let races = ["all-to-all", "send-recv"].iter().any(|it| report["sweep"]["collective"] == *it);
    assert!(!report.list("results").is_empty(), "{report}");
    for result in report.list("results") {
        let checked = (!races || result["in_place"] == false).then_some(0);
        assert_eq!(result["wrong"].as_u64(), checked, "{}: {result}", report["sweep"]);
    }
}
