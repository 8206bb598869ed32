//! Every form of the report, saved reports, and baselines. The tests that need Chromium, promtool,
//! a JSON Schema validator or the lab are ignored unless asked for: see docs/report.md.

mod baseline;
mod browser;
#[allow(dead_code)]
#[path = "../accelerators/doubles.rs"]
mod doubles;
mod formats;
mod lab;
#[allow(dead_code)]
#[path = "../accelerators/machine.rs"]
mod machine;
mod made;
mod outputs;
mod saved;
#[path = "../support/mod.rs"]
mod support;

/// A report with every section. Never change it: it stands for the reports that users keep.
const SCHEMA_1: &str = include_str!("schema-1.json");
const INIT_CHECK: &str = "init-check --backend tcp";
/// A busy machine makes loopback rates uneven, and these tests are not about rates.
const RING_TEST: &str = "ring-test --backend tcp --tolerance 99";
const BURN_IN: &str = "bench all-gather --backend tcp -g 3 -b 100 -e 1M -f 10 -n 3 --duration 1s";
const PREFLIGHT: &str = "preflight --backend tcp";
const VALIDATE: &str = concat!(
    "rank-table validate '",
    env!("CARGO_MANIFEST_DIR"),
    "/rank_tables/broken/many-faults.json'"
);
const EXPLAIN: &str = "explain job.log";

/// A folder with the log that [`EXPLAIN`] reads.
fn with_log() -> support::Sandbox {
    let sandbox = support::Sandbox::new();
    let line = "node02:41:41 [0] NCCL WARN Bootstrap : no socket interface found <b>\n";
    sandbox.write("job.log", line);
    sandbox
}
