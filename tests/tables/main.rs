//! `commdiag rank-table`. Tests with hosts use the doubles of npu-smi and hccn_tool; those of several
//! hosts are ignored unless asked for, and need root: see ../lab/README.md.

#[path = "../accelerators/cluster.rs"]
#[allow(dead_code)]
mod cluster;
mod convert;
#[path = "../accelerators/doubles.rs"]
mod doubles;
mod files;
mod hosts;
mod lab;
#[path = "../accelerators/machine.rs"]
#[allow(dead_code)]
mod machine;
mod properties;
mod rules;
#[path = "../support/mod.rs"]
mod support;

use itertools::Itertools;
use serde_json::Value;
use support::{Outcome, Sandbox, text};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/rank_tables");

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{EXAMPLES}/{name}")).unwrap()
}

/// A sandbox that has a copy of the examples.
fn with_examples() -> Sandbox {
    let sandbox = Sandbox::new();
    let pattern = format!("{}/**/*.*", glob::Pattern::escape(EXAMPLES));
    for file in glob::glob(&pattern).unwrap().flatten() {
        let name = file.strip_prefix(EXAMPLES).unwrap().to_str().unwrap();
        sandbox.write(name, example(name));
    }
    sandbox
}

#[track_caller]
fn json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout)
        .unwrap_or_else(|error| panic!("{error}: {}{}", outcome.stdout, outcome.stderr))
}

/// The rules in a report, sorted: `!` marks an error, `?` a warning, and nothing a note.
#[track_caller]
fn rules(outcome: &Outcome) -> String {
    let rule = |finding: &Value| {
        let named = text(&finding["message"]).strip_suffix(']').and_then(|it| it.rsplit_once('['));
        let name = named.map_or(text(&finding["code"]), |(_, name)| name);
        match text(&finding["severity"]) {
            "error" => format!("!{name}"),
            "warning" => format!("?{name}"),
            _ => name.to_owned(),
        }
    };
    json(outcome)["findings"].as_array().unwrap().iter().map(rule).sorted().dedup().join(" ")
}

/// Each rank in order, as `server/device@address`.
#[track_caller]
fn ranks(table: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("t.json", table);
    let shown = json(&sandbox.run("rank-table show t.json --format json").exits(0));
    let rank = |it: &Value| {
        format!(
            "{}/{}@{}",
            text(&it["server"]),
            it["device"],
            it["address"].as_str().unwrap_or("-")
        )
    };
    shown["ranks"].as_array().unwrap().iter().map(rank).join(" ")
}

/// Wherever its lines were wrapped.
#[track_caller]
fn assert_says(output: &str, phrase: &str) {
    assert!(output.split_whitespace().join(" ").contains(phrase), "no '{phrase}' in:\n{output}");
}
