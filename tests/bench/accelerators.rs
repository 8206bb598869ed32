//! Sweeps on the doubles of NCCL and HCCL.

use itertools::{Itertools, iproduct};

use crate::checks::{assert_names, assert_says, clean};
use crate::machine::{A2, H100, Machine, run, side_by_side};
use crate::{COLLECTIVES, assert_verified, doubles, figure, out_of_place};

const SMALL: &str = "-b 100 -e 64K -f 25 -n 3";

#[test]
fn every_collective_runs_and_is_verified_on_both_stacks() {
    for (host, collective) in iproduct!([H100, A2], COLLECTIVES) {
        let report = clean(run(host, &format!("bench {collective} -g 3 -r 1 {SMALL}")));
        assert_verified(&report);
        let has_one = host == A2 && ["broadcast", "all-to-all"].contains(&collective);
        assert_eq!(report.list("results").len(), if has_one { 3 } else { 6 }, "{collective}");
    }
}

/// A wrong code for a type or an operation would give wrong data.
#[test]
fn each_stack_gets_its_own_codes_for_types_and_operations() {
    let on_nccl =
        "int8:min uint8:max uint32:prod int64:sum uint64:avg half:avg double:sum bf16:avg";
    let on_hccl = "int8:prod int16:sum int64:max fp16:min fp32:prod bfp16:sum";
    for (host, cases) in [(H100, on_nccl), (A2, on_hccl)] {
        for (element, operation) in cases.split(' ').filter_map(|it| it.split_once(':')) {
            let line =
                format!("bench all-reduce -g 3 -b 4K -e 4K -n 1 -d {element} -o {operation}");
            assert_verified(&clean(run(host, &line)));
        }
    }
}

#[test]
fn an_old_nccl_gets_its_all_to_all_by_sends_and_receives() {
    let mut machine = Machine::new(H100);
    machine.libraries = doubles::folder().join("nvidia-old:").into_os_string().into();
    machine.libraries.as_mut_os_string().push(doubles::folder().join("nvidia"));
    let report = clean(machine.run(&format!("bench all-to-all {SMALL}")));
    assert_eq!(report["ranks"][0]["library"]["version"], "2.12.12");
    assert_verified(&report);
}

#[test]
fn what_a_library_or_chip_lacks_is_untested_and_no_fault() {
    for (host, line, reason) in [
        (H100, "all-reduce -d int16", "has no int16"),
        (A2, "all-reduce -o avg", "HCCL has no average"),
        (A2, "reduce -d fp64", "this chip has no sum of fp64"),
        ("model=310p; devices=2", "broadcast", "Ascend 310P does not have it"),
    ] {
        let report = run(host, &format!("bench {line} -g 2 {SMALL}")).exits(2).report();
        assert_says(report.finding(), &[reason]);
        assert!(report.list("results").is_empty());
    }
}

/// The doubles' device clock is computed from their rates.
#[test]
fn laps_are_on_the_device_clock() {
    let report =
        clean(run(&format!("{H100}; rate.nvlink=100"), "bench send-recv -b 1M -e 1M -n 4"));
    let lap = figure(&report["results"][0], "p50_seconds");
    assert!((lap / (1_048_576.0 / 100e6) - 1.0).abs() < 0.02, "{lap}");
}

/// After the handshake's few, any copy or allocation would crash the rank.
#[test]
fn nothing_is_copied_or_allocated_for_an_iteration() {
    let faults = ["cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuMemAlloc_v2"]
        .map(|call| format!("fault=call={call} nth=30+ action=crash"));
    clean(run(
        &format!("{H100}; {}", faults.join("; ")),
        "bench all-reduce -g 2 -b 1K -e 1K -n 600",
    ));
}

#[test]
fn a_size_may_take_longer_than_the_timeout() {
    let line = "bench broadcast -g 2 -b 1M -e 1M -n 25 --timeout 2s";
    let report = clean(run(&format!("{A2}; rate.hccs=10"), line));
    assert!(25.0 * figure(&report["results"][0], "seconds") > 2.0);
}

#[test]
fn sizes_stop_where_the_device_memory_does() {
    let report = run(&format!("{H100}; memory=8"), "bench reduce -g 2 -b 1M -e 8M -f 2 -n 1");
    let report = report.exits(2).report();
    assert_says(report.finding(), &["sizes from 4 MiB up were left out"]);
    assert_eq!(out_of_place(&report, "bytes"), [1 << 20, 2 << 20]);
}

/// It hangs only once, so no later test could find it.
#[test]
fn a_rank_that_hangs_in_the_middle_of_a_sweep_is_named() {
    side_by_side(&[(H100, "ncclReduceScatter"), (A2, "HcclReduceScatter")], |(host, call)| {
        let host = format!("{host}; fault=device=2 call={call} nth=30 action=hang once");
        let report = run(&host, &format!("bench reduce-scatter {SMALL} --timeout 4s")).fails();
        assert_names(&report, 2, "rank-stalled");
        assert_says(report.finding(), &["measure phase", "only waited"]);
        assert_eq!(report.list("results").len(), 3, "what it had measured is kept");
    });
}

#[test]
fn a_device_that_never_finishes_is_found_by_pairs() {
    let host = format!("{H100}; fault=device=1 call=ncclReduceScatter action=stall");
    let report = run(&host, &format!("bench reduce-scatter {SMALL} --timeout 3s")).fails();
    assert_eq!(report.finding()["blame"]["ranks"], serde_json::json!([1]), "{report}");
}

#[test]
fn a_device_that_gives_wrong_data_is_blamed_and_every_size_counts_it() {
    let host = format!("{H100}; fault=device=2 call=ncclAlltoAll action=corrupt offset=17");
    let report = run(&host, &format!("bench all-to-all {SMALL}")).fails();
    assert_names(&report, 2, "corrupt-data");
    assert_eq!(out_of_place(&report, "wrong"), [1, 1, 1]);
}

#[test]
fn wrong_data_that_no_retest_shows_still_fails() {
    let host = format!("{H100}; fault=device=3 call=ncclAllGather action=corrupt offset=60000");
    let report = run(&host, &format!("bench all-gather {SMALL}")).fails();
    assert_eq!(report.verdicts(), ["corrupt-data unknown"]);
    assert_says(report.finding(), &["rank 3", "out of place, AllGather is wrong at byte 60000"]);
    assert_eq!(out_of_place(&report, "wrong"), [0, 0, 1]);
}

#[test]
fn the_sweep_goes_on_without_a_rank_that_fails_the_handshake() {
    side_by_side(&[(H100, "ncclCommInitRank"), (A2, "HcclCommInitRootInfo")], |(host, call)| {
        let host = format!("{host}; fault=device=1 call={call} action=crash");
        let report = run(&host, "bench all-gather -b 960 -e 960").fails();
        assert_names(&report, 1, "rank-died");
        assert_eq!(out_of_place(&report, "count"), [960 / 3 / 4]);
        assert_eq!(report["sweep"]["ranks"], 3);
    });
}

#[test]
fn a_burn_in_reports_a_stall_with_its_time() {
    let host = format!("{H100}; rate.nvlink=100; fault=call=ncclReduce nth=40 action=slow:100");
    let report = run(&host, "bench reduce -g 2 -b 1M -e 1M -n 2 --duration 2s").passes();
    let incidents = report["sweep"]["burn_in"]["incidents"].as_array().unwrap();
    let stall = incidents
        .iter()
        .filter(|it| it["kind"] == "stall")
        .find_or_first(|it| figure(it, "seconds") > 1.0);
    let stall = stall.unwrap_or_else(|| panic!("{}", report["sweep"]));
    assert!((figure(stall, "seconds") - 1.05).abs() < 0.05, "{stall}");
    assert!(report.verdicts().contains(&"rank-stalled unknown (warning)".to_owned()), "{report}");
    assert!(report["findings"].to_string().contains(stall["at"].as_str().unwrap()), "{report}");
}
