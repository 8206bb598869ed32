//! The forms that logs come in, and logs in which nothing is known.

use std::fs::File;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::cases::expand;
use crate::support::{Running, Sandbox};
use crate::{json, verdicts};

const FAULT: &str = "b02:10:22 [0] misc/socket.cc:4 NCCL WARN Accept failed: Too many open files\n";
const FINE: &str = "b01:10:22 [0] NCCL INFO Connected all rings\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn gzip_is_read_to_its_last_member_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("job", [gzip(FINE), gzip(FAULT)].concat());
    for (argument, name) in [("job", "job"), ("-", "stdin"), ("", "stdin")] {
        let mut command = sandbox.command(&format!("explain {argument} --format json"));
        let outcome = Running::with_input(&mut command, File::open(&path).unwrap()).finish();
        let place = &json(&outcome.exits(1))["findings"][0]["blame"]["place"];
        assert!(place["file"] == name && place["line"] == 2, "{place}");
    }
}

#[test]
fn a_log_that_is_cut_short_is_no_pass() {
    let sandbox = Sandbox::new();
    let packed = gzip(FINE);
    sandbox.write("job.gz", &packed[..packed.len() - 4]);
    assert!(verdicts(&sandbox.run("explain job.gz --format json").exits(2)).contains("not-tested"));
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("job.zst", b"\x28\xb5\x2f\xfd....");
    sandbox.write("code/train.py", "print('Too many open files')");
    for (arguments, cause) in [
        ("job.zst", "job.zst: this is zstd"),
        ("code", "code: no log in this folder"),
        ("job.zst gone.log", "gone.log: No such file"),
    ] {
        let refusal = sandbox.run(&format!("explain {arguments}")).exits(2).stderr;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn with_a_file_for_each_rank_the_silent_one_is_found() {
    let sandbox = Sandbox::new();
    for rank in 0..2 {
        sandbox.write(&format!("logs/rank{rank}.log"), expand("WATCHDOG(7, ALLREDUCE, 8)\n"));
    }
    sandbox.write("logs/rank2.log", "reading the data\n");
    assert_eq!(verdicts(&sandbox.run("explain logs --format json")), "slow-rank-timeout #2");
}

#[test]
fn plog_folders_name_their_hosts_and_ranks() {
    let sandbox = Sandbox::new();
    let plog = |level, text: &str| {
        format!("[{level}] HCCL(7,python):2026-02-01-10:00:00.000.001 {text}\n")
    };
    for (host, rank, error) in [("b01", 0, "EI0006: timed out"), ("b02", 1, "EI0009: port")] {
        let entry = format!("Entry-HcclCommInitRootInfoInner:ranks[2], rank[{rank}], rootinfo");
        sandbox.write(&format!("all/{host}/log/run/plog/plog-7_1.log"), plog("INFO", &entry));
        sandbox.write(&format!("all/{host}/log/debug/plog/plog-7_2.log"), plog("ERROR", error));
    }
    assert_eq!(verdicts(&sandbox.run("explain all --format json")), "npu-network-down b02 #1");
}

#[test]
fn a_fault_is_found_far_into_a_log_and_inside_a_huge_line() {
    let sandbox = Sandbox::new();
    sandbox.write("job.log", "step\n".repeat(60_000) + &"x ".repeat(200_000) + FAULT.trim());
    let outcome = sandbox.run("explain job.log --format json").exits(1);
    let finding = &json(&outcome)["findings"][0];
    assert_eq!(finding["blame"]["place"]["line"], 60_001);
    assert!(finding["evidence"][0].to_string().contains("Too many open files"));
}

#[test]
fn a_jobs_name_is_not_taken_for_a_host() {
    let sandbox = Sandbox::new();
    for name in ["llama3-70b.out", "bert-48211-0.out"] {
        sandbox.write(name, "RuntimeError: CUDA error: uncorrectable ECC error encountered\n");
        sandbox.write("bert-48211-1.out", "started\n");
        let outcome = sandbox.run(&format!("explain {name} bert-48211-1.out --format json"));
        assert_eq!(verdicts(&outcome), "gpu-hardware-fault");
    }
}

#[test]
fn progress_is_seen_after_a_long_init() {
    let sandbox = Sandbox::new();
    let lost = "b01:10:22 [0] NCCL WARN NET/IB: Got completion from peer b02<1> with status=12 \n";
    sandbox.write("job.log", "set-up\n".repeat(60_000) + "lm loss: 2.104E+00\n" + lost);
    assert_eq!(verdicts(&sandbox.run("explain job.log --format json")), "link-flap b01 b02");
}

#[test]
fn the_runs_of_several_files_are_matched_from_the_end() {
    let sandbox = Sandbox::new();
    let run = |rank| {
        let start = format!("b0{rank}:10:10 [0] NCCL INFO Bootstrap: Using eth0:192.0.2.{rank}<0>");
        format!("{start}\n[rank{rank}]: started\n")
    };
    let timeout = |rank| expand(&format!("[rank{rank}]: WATCHDOG(7, ALLREDUCE, 8)\n"));
    let restart = "1/3 attempts left; will restart worker group\n";
    // Rank 2 timed out in the first run only.
    for rank in 0..3 {
        let last = if rank == 2 { String::new() } else { timeout(rank) };
        let log = [run(rank), timeout(rank), restart.into(), run(rank), last].concat();
        sandbox.write(&format!("logs/{rank}.log"), log);
    }
    let found = verdicts(&sandbox.run("explain logs --format json"));
    assert_eq!(found, "slow-rank-timeout #2; rank-stalled");
}

#[test]
fn a_report_is_written_in_every_form_but_never_over_a_log() {
    let sandbox = Sandbox::new();
    let log = sandbox.write("logs/events.json", format!("<b> {FAULT}"));
    let refusal = sandbox.run("explain logs --output logs/events.json").exits(2).stderr;
    assert!(refusal.contains("also reads"), "{refusal}");
    assert!(std::fs::read_to_string(log).unwrap().contains(FAULT));
    for form in ["json", "html", "csv", "prom"] {
        sandbox.run(&format!("explain logs --output report.{form}")).exits(1);
        let report =
            std::fs::read_to_string(sandbox.path().join(format!("report.{form}"))).unwrap();
        assert!(report.contains("open-files-limit") && report.contains("b02"), "{report}");
        assert!(form != "html" || !report.contains("<b> b02"));
    }
}

#[test]
fn nothing_recognised_is_said_and_is_no_pass() {
    let sandbox = Sandbox::new();
    let table = |log: &str| {
        sandbox.write("job.log", log);
        sandbox.run("explain job.log").exits(2).table().to_owned()
    };
    let tables = [
        "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: '\x07\u{202e}lr'\n",
        "b01:10:10 [0] NCCL INFO Bootstrap: Using eth0:192.0.2.1<0>\n",
        "",
    ];
    insta::assert_snapshot!(tables.map(table).join("\n==========\n"));
}
