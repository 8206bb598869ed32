//! The TCP collectives, and what a sweep makes of them.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use itertools::{Itertools, iproduct};
use nix::sys::signal::Signal;

use crate::checks::assert_names;
use crate::support::{Action, Running, Sandbox, Trap, text};
use crate::{COLLECTIVES, assert_verified, bench, figure, out_of_place};

/// The sizes are odd, and pass through every algorithm up to a ring of several blocks.
#[test]
fn every_collective_is_right_at_any_world_size_and_count() {
    for (collective, ranks) in iproduct!(COLLECTIVES, [2, 3, 4, 7]) {
        let (root, last) = (ranks - 2, if ranks == 3 { "9M" } else { "1M" });
        let line = format!("{collective} -g {ranks} -r {root} -b 4 -e {last} -f 5 -n 1 -w 0");
        let report = bench(&line).passes();
        assert_verified(&report);
        assert!(out_of_place(&report, "bytes").last() > Some(&300_000));
    }
}

#[test]
fn uneven_halves_and_forwarded_shares_arrive_among_many_ranks() {
    for line in ["all-reduce -d int8 -b 200001 -e 400001 -i 100000", "all-to-all -b 208 -e 4K -f 4"]
    {
        assert_verified(&bench(&format!("{line} -g 13 -n 1 -w 0")).passes());
    }
}

/// All pairs would be 39 for each rank.
#[test]
fn the_handshake_connects_a_rank_to_few_others() {
    let sandbox = Sandbox::new();
    let trap = Trap::new(sandbox.path(), Action::Hold, 5, "destroy");
    let line = "init-check --all-collectives --backend tcp --ranks-per-host 40 --timeout 60s";
    let running = Running::start(&mut sandbox.command(&format!("{line} {}", trap.flags)));
    trap.await_sprung();
    let is_held = |process: &&PathBuf| {
        fs::read(process.join("environ")).unwrap().split(|&it| it == 0).any(|it| it == b"RANK=5")
    };
    let files = fs::read_dir(sandbox.processes().iter().find(is_held).unwrap().join("fd")).unwrap();
    let targets = files.flatten().flat_map(|file| file.path().read_link());
    let sockets = targets.filter(|it| it.to_string_lossy().starts_with("socket:")).unique().count();
    assert!((6..20).contains(&sockets), "{sockets}");
    trap.release();
    running.finish().exits(0);
}

#[test]
fn every_type_and_operation_is_exact() {
    let types = "int8 uint8 int16 uint16 int32 uint32 int64 uint64 half float double bfloat16";
    let operations = ["sum", "prod", "max", "min", "avg"];
    let reducing = ["all-reduce", "reduce-scatter", "reduce"].into_iter().cycle();
    for ((element, operation), collective) in iproduct!(types.split(' '), operations).zip(reducing)
    {
        let line = format!("{collective} -g 3 -d {element} -o {operation} -b 200 -e 200K -f 1000");
        assert_verified(&bench(&format!("{line} -n 1 -w 0")).passes());
    }
}

#[test]
fn sizes_counts_and_bandwidths_are_those_of_nccl_tests() {
    // Of -b 1000 among 3 ranks: the size, the count of floats, and busbw over algbw.
    let (whole, divided) = (|factor| (1000, 250, factor), (960, 80, 2.0 / 3.0));
    let expected =
        [whole(4.0 / 3.0), divided, divided, whole(1.0), whole(1.0), divided, whole(1.0)];
    for (collective, (bytes, count, factor)) in COLLECTIVES.into_iter().zip(expected) {
        let report = bench(&format!("{collective} -g 3 -b 1000 -e 1000")).passes();
        let placements = report.list("results").iter().map(|it| &it["in_place"]).collect_vec();
        assert_eq!(placements, [false, true]);
        for it in report.list("results") {
            assert_eq!((&it["bytes"], &it["count"]), (&bytes.into(), &count.into()), "{it}");
            let algbw = f64::from(bytes) / figure(it, "seconds") / 1e9;
            assert!((figure(it, "algbw") / algbw - 1.0).abs() < 1e-9, "{it}");
            assert!((figure(it, "busbw") / algbw - factor).abs() < 1e-9, "{it}");
            assert!(figure(it, "p50_seconds") > 0.0, "{it}");
            assert!(figure(it, "p99_seconds") >= figure(it, "p50_seconds"), "{it}");
            assert!(figure(&it["slowest"], "rank") < 3.0, "{it}");
        }
    }
}

/// Springs as the rank is given its first size.
fn trap(sandbox: &Sandbox, action: Action) -> String {
    Trap::new(sandbox.path(), action, 2, "measure").flags.replace("received", "Time")
}

#[test]
fn a_rank_that_dies_freezes_or_hangs_in_the_sweep_is_named() {
    let cases = [Action::KillRank, Action::FreezeRank, Action::Hold];
    for (action, code) in cases.into_iter().zip(["rank-died", "rank-stalled", "rank-stalled"]) {
        let sandbox = Sandbox::new();
        let flags = format!("--backend tcp --timeout 3s --format json {}", trap(&sandbox, action));
        let report = sandbox.run(&format!("bench all-reduce -b 1K -e 1K {flags}")).fails();
        assert_names(&report, 2, code);
        assert_eq!(report.column("ranks", "status"), ["waited", "waited", "failed", "waited"]);
        assert!(
            report.column("findings", "message").contains(&"the run stopped at 1 KiB out of place")
        );
        sandbox.assert_nothing_left();
    }
}

#[test]
fn a_burn_in_lasts_its_time_and_verifies_throughout() {
    let report = bench("all-gather -g 2 -b 4K -e 64K -f 16 --duration 2s").passes();
    let burn_in = &report["sweep"]["burn_in"];
    assert_eq!((&burn_in["bytes"], &burn_in["wrong"]), (&65_536.into(), &0.into()), "{burn_in}");
    assert!(figure(burn_in, "seconds") >= 2.0 && figure(burn_in, "operations") > 6.0, "{burn_in}");
}

#[test]
fn an_interrupted_run_keeps_its_figures_and_does_not_pass() {
    let sandbox = Sandbox::new();
    let line = "bench reduce -g 2 -b 1K -e 1K --duration 1h --backend tcp --format json";
    let running = Running::start(&mut sandbox.command(line));
    std::thread::sleep(Duration::from_secs(4));
    running.signal(Signal::SIGINT);
    let report = running.finish().exits(130).report();
    assert_eq!((text(&report["verdict"]), report.list("results").len()), ("incomplete", 2));
    assert!(figure(&report["sweep"]["burn_in"], "operations") > 0.0);
    sandbox.assert_nothing_left();
}
