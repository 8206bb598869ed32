//! A rank that ends with a message which the catalogue knows gets that cause, not just `rank-died`.

use serde_json::json;

use crate::checks::{assert_names, assert_says};
use crate::machine::{H100, Machine};
use crate::support::{Report, Running};

/// Every rank prints `message` as it loads, and rank 2 then crashes in init.
fn dies_after(message: &str) -> Report {
    let machine =
        Machine::new(&format!("{H100}; fault=device=2 call=ncclCommInitRankConfig action=crash"));
    let source = format!("#include <cstdio>\nstatic int said = fputs(\"{message}\\n\", stderr);\n");
    let (source, library) =
        (machine.sandbox.write("say.cc", source), machine.path().join("say.so"));
    let mut compiler = std::process::Command::new("g++");
    assert!(
        compiler
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &source])
            .status()
            .unwrap()
            .success()
    );
    let line =
        format!("init-check --timeout 5s --format json --env LD_PRELOAD={}", library.display());
    machine.finish(Running::start(&mut machine.command(&line))).fails()
}

#[test]
fn a_known_message_names_the_cause() {
    let report = dies_after("NCCL WARN Error: failed to extend /dev/shm/nccl-a1 to 4096 bytes");
    assert_names(&report, 2, "shm-too-small");
    assert_says(report.finding(), &["SIGSEGV", "its log shows: /dev/shm", "--shm-size"]);
}

#[test]
fn a_witness_has_failed_but_its_host_is_not_blamed() {
    let report = dies_after("NCCL WARN Mismatched NCCL version detected : rank 0 version 22602");
    assert_eq!(report.finding()["code"], "library-version-mismatch", "{report}");
    assert!(report.finding()["blame"]["hosts"].as_array().is_none_or(Vec::is_empty), "{report}");
    assert_eq!(report["ranks"][2]["status"], json!("failed"), "{report}");
}
