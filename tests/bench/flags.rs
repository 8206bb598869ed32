//! The flags of nccl-tests and hccl_test, and what cannot be done.

use std::os::unix::process::CommandExt;

use itertools::Itertools;
use nix::sys::resource::{Resource, setrlimit};

use crate::checks::assert_says;
use crate::support::{Running, Sandbox};
use crate::{bench, out_of_place};

fn sizes(line: &str) -> Vec<u64> {
    out_of_place(&bench(&format!("{line} -n 1 -w 0 -c 0")).passes(), "bytes")
}

#[test]
fn steps_add_or_multiply_in_binary_units() {
    assert_eq!(sizes("broadcast -g 2 -b 1k -e 2.5K -i 512"), [1024, 1536, 2048, 2560]);
    assert_eq!(sizes("broadcast -g 2 -b 8 -e 100 -i 4 -f 3"), [8, 24, 72]);
    assert_eq!(sizes("broadcast -g 2 -b 1M -e 3MiB"), [1 << 20, 2 << 20, 3 << 20]);
    assert_eq!(sizes("broadcast -g 2 -e 4K"), [4096]);
    assert_eq!(sizes("broadcast -g 2"), (3..=25).map(|power| 1 << power).collect_vec());
}

#[test]
fn sizes_that_round_to_nothing_or_to_the_same_are_left_out() {
    assert_eq!(sizes("all-gather -g 2 -b 8 -e 100 -i 8"), [32, 64, 96]);
}

#[test]
fn both_tools_spellings_are_understood() {
    for (line, understood) in [
        ("all_reduce -g 2 -d fp32", "all-reduce float"),
        ("reduce_scatter_test -p 2 -d bfp16", "reduce-scatter bfloat16"),
        ("alltoall_perf --ranks-per-host 2 -d fp16", "all-to-all half"),
        ("reduce --ngpus 2 -d int8", "reduce int8"),
        ("SendRecv -p 2 --datatype int --warmup_iters 2", "send-recv int32"),
    ] {
        let report = bench(&format!("{line} -b 1K -e 1K")).passes();
        let names = ["collective", "data_type"].map(|it| report["sweep"][it].as_str().unwrap());
        assert_eq!((names.join(" ").as_str(), report.list("ranks").len()), (understood, 2));
    }
}

#[test]
fn what_was_not_checked_is_not_called_right() {
    let report = bench("all-reduce -g 2 -b 1K -e 1K -c 0").passes();
    assert!(report.list("results").iter().all(|it| it["wrong"].is_null()));
}

#[test]
fn bad_flags_are_refused_with_their_cause() {
    let lines = [
        "scatter",
        "reduce -b 0",
        "reduce -e 12Q",
        "reduce -b 2M -e 1M",
        "reduce -b 1 -e 4 -d double",
        "reduce -b 8 -e 1G -i 8",
        "reduce -n 0",
        "reduce -d all",
        "reduce -o mulsum",
        "reduce --duration 0",
    ];
    let refusal = |line| {
        let said = bench(line).exits(2).stderr;
        format!("$ {line}\n{}", said.split("\n\n").next().unwrap().trim())
    };
    insta::assert_snapshot!("bad_flags", lines.map(refusal).join("\n\n"));
}

#[test]
fn what_cannot_be_timed_is_incomplete() {
    for (line, phrase) in [
        ("broadcast -g 2 -r 2", "there is no rank 2"),
        ("all-gather -g 2 -b 8 -e 16 -f 2", "every size rounds down to nothing"),
        ("all-reduce -g 1 -b 1K -e 1K", "had no peer"),
    ] {
        let report = bench(line).exits(2).report();
        assert_says(report.finding(), &[phrase]);
    }
}

#[test]
fn sizes_that_the_memory_cannot_hold_are_left_out() {
    let report = bench("all-reduce -b 128K -e 1024G -f 8388608 -n 1").exits(2).report();
    assert_says(report.finding(), &["sizes from 1024 GiB up were left out", "free memory"]);
    assert_eq!(out_of_place(&report, "bytes"), [128 << 10]);
}

#[test]
fn a_limit_on_the_address_space_is_no_fault_of_the_host() {
    let sandbox = Sandbox::new();
    let line = "bench all-reduce -g 2 -b 1M -e 1G -f 1024 -n 1 --backend tcp --format json";
    let mut command = sandbox.command(line);
    // SAFETY: it makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(setrlimit(Resource::RLIMIT_AS, 2 << 30, 2 << 30)?)) };
    let report = Running::start(&mut command).finish().exits(2).report();
    assert_says(report.finding(), &["sizes from 1 GiB up were left out"]);
}
