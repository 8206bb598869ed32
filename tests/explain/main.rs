//! `explain`, on logs and on codes.

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod codes;
mod input;

use serde_json::Value;
use support::{Outcome, text};

/// A report of files has no backend, which the shared parser insists on.
fn json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr))
}

/// Each finding in short: its code, hosts, ranks and any call to drain, as in `slow b01 #3 drain`.
fn verdicts(outcome: &Outcome) -> String {
    let report = json(outcome);
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let short = |finding: &Value| {
        let mut words = vec![text(&finding["code"]).to_owned()];
        words.extend(list(&finding["blame"]["hosts"]).iter().map(|host| text(host).to_owned()));
        words.extend(list(&finding["blame"]["ranks"]).iter().map(|rank| format!("#{rank}")));
        words.extend((!list(&report["drain_hosts"]).is_empty()).then(|| "drain".to_owned()));
        words.join(" ")
    };
    list(&report["findings"]).iter().map(short).collect::<Vec<_>>().join("; ")
}
