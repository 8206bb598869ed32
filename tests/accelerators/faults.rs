//! A fault in one rank, at a call of each phase, names that rank and that phase.

use std::time::{Duration, Instant};

use regex::Regex;

use crate::checks::{assert_names, assert_says, words};
use crate::cluster::Cluster;
use crate::machine::{A2, H100, Machine, run, side_by_side};
use crate::support::{Action, Report, Running, Trap, within};

/// A call in each phase. Rank 2 is the root, so it makes the id.
const NCCL_CALLS: [(&str, &str); 6] = [
    ("device", "cuDevicePrimaryCtxRetain"),
    ("rendezvous", "ncclGetUniqueId"),
    ("init", "ncclCommInitRankConfig"),
    ("first-transfer", "ncclAllReduce"),
    ("measure", "ncclSend"),
    ("destroy", "ncclCommFinalize"),
];
const HCCL_CALLS: [(&str, &str); 6] = [
    ("device", "aclrtSetDevice"),
    ("rendezvous", "HcclGetRootInfo"),
    ("init", "HcclCommInitRootInfo"),
    ("first-transfer", "HcclAllReduce"),
    ("measure", "HcclSend"),
    ("destroy", "HcclCommDestroy"),
];

#[track_caller]
fn plant(host: &str, (phase, call): (&str, &str), action: &str, code: &str) -> Report {
    let host = format!("{host}; fault=device=2 call={call} action={action}");
    let command = if phase == "measure" { "ring-test" } else { "init-check --root 2" };
    let report = run(&host, &format!("{command} --timeout 3s")).fails();
    assert_names(&report, 2, code);
    assert_eq!(report["ranks"][2]["phase"], phase, "{report}");
    report
}

#[test]
fn a_crash() {
    side_by_side(&NCCL_CALLS, |&call| {
        assert_says(plant(H100, call, "crash", "rank-died").finding(), &["SIGSEGV"]);
    });
    side_by_side(&HCCL_CALLS, |&call| drop(plant(A2, call, "crash", "rank-died")));
}

#[test]
fn a_failure_carries_its_name_and_the_log() {
    side_by_side(&NCCL_CALLS, |&call @ (phase, _)| {
        let report = plant(H100, call, "fail:3", "rank-failed");
        if phase != "device" {
            assert_says(report.finding(), &["ncclInternalError (3)", "log: ", "NCCL WARN"]);
        }
    });
    // Running out of memory is a rank's own fault, so no retest waits for a cool-down.
    side_by_side(&HCCL_CALLS[1..5], |&call| {
        let report = plant(A2, call, "fail:3", "device-out-of-memory");
        assert_says(report.finding(), &["HCCL_E_MEMORY (3)", "log: [ERROR]"]);
    });
}

#[test]
fn an_asynchronous_error() {
    side_by_side(&NCCL_CALLS[2..5], |&call| {
        assert_says(
            plant(H100, call, "async-error:3", "rank-failed").finding(),
            &["ncclInternalError"],
        );
    });
}

#[test]
fn a_hang() {
    let in_a_call = NCCL_CALLS.map(|call| (H100, call, "hang"));
    let on_the_device = [2, 3, 4].map(|phase| (H100, NCCL_CALLS[phase], "stall"));
    let alone = [0, 1, 5].map(|phase| (A2, HCCL_CALLS[phase], "hang"));
    side_by_side(&[&in_a_call[..], &on_the_device, &alone].concat(), |&(host, call, action)| {
        plant(host, call, action, "rank-stalled");
    });
}

/// These need pairs to be retested, each after a cool-down.
#[test]
#[ignore = "takes over a minute"]
fn faults_that_hccl_does_not_pin_on_a_rank() {
    let cases = [
        (2, "hang", "rank-stalled"),
        (3, "hang", "rank-stalled"),
        (4, "hang", "rank-stalled"),
        (3, "fail:4", "rank-failed"),
        (5, "fail:4", "rank-failed"),
        (3, "async-error:21", "rank-failed"),
        (3, "corrupt", "corrupt-data"),
    ];
    side_by_side(&cases, |&(phase, action, code)| drop(plant(A2, HCCL_CALLS[phase], action, code)));
}

#[test]
#[ignore = "waits for a cool-down"]
fn a_long_timeout_gets_the_diagnosis_of_hccl_itself() {
    let absent = "fault=device=2 call=HcclCommInitRootInfo action=hang once";
    let report =
        run(&format!("{A2}; time_scale=0.01; {absent}"), "init-check --timeout 3m").passes();
    assert_says(report.finding(), &["EI0015", "log: [ERROR]", "a second attempt passed"]);
}

#[test]
fn a_wrong_value_comes_with_rank_offset_expected_and_actual() {
    // The data is new in each run. The double adds 0x55 to the byte at the offset.
    let values = |call: &str, offset, place: &str| {
        let action = format!("corrupt offset={offset}");
        let words = words(plant(H100, ("first-transfer", call), &action, "corrupt-data").finding());
        let pattern = Regex::new(&format!(r"on rank 2, {place}: expected (\w+), got (\w+)"));
        let found = pattern.unwrap().captures(&words).unwrap_or_else(|| panic!("{words}"));
        found.extract::<2>().1.map(str::to_owned)
    };
    let sums = values("ncclAllReduce", 8, "AllReduce of int32 is wrong at element 2");
    let [expected, actual] = sums.map(|it| it.parse::<u8>().unwrap());
    assert!((2..=4 * 61).contains(&expected), "no sum of 2 to 4 terms up to 61: {expected}");
    assert_eq!(actual, expected.wrapping_add(0x55));
    for (call, offset) in [("Broadcast", 60000), ("AllGather", 17)] {
        let place = format!("{call} is wrong at byte {offset}");
        let bytes = values(&format!("nccl{call}"), offset, &place);
        let [expected, actual] = bytes.map(|it| u32::from_str_radix(&it, 16).unwrap());
        assert_eq!(actual, expected.wrapping_add(0x55 << 24));
    }
    let host = format!("{H100}; fault=device=2 call=ncclRecv action=corrupt offset=70000");
    let report = run(&host, "ring-test").fails();
    assert_names(&report, 2, "corrupt-data");
    assert_says(report.finding(), &["on rank 2, the received data is wrong at byte 70000"]);
}

#[test]
fn wrong_data_in_any_collective_fails_even_if_it_does_not_return() {
    for call in
        ["ncclAllReduce nth=3", "ncclReduce", "ncclReduceScatter", "ncclAlltoAll", "ncclRecv"]
    {
        let host = format!("{H100}; fault=device=2 call={call} action=corrupt once");
        let report = run(&host, "init-check --all-collectives --root 2").fails();
        assert_eq!(report.finding()["code"], "corrupt-data", "{report}");
        assert_says(report.finding(), &["rank 2 (localhost GPU 2) got wrong data"]);
    }
}

#[test]
fn pairs_are_retested_with_the_collective_that_failed() {
    for (action, code) in [("corrupt", "corrupt-data"), ("fail:3", "rank-failed")] {
        let host = format!("{H100}; fault=device=2 call=ncclAlltoAll action={action}");
        assert_names(&run(&host, "init-check --all-collectives").fails(), 2, code);
    }
}

#[test]
fn a_passing_fault_in_a_group_is_not_lost() {
    let host =
        format!("{H100}; fault=device=2 call=ncclCommInitRankConfig nth=2 action=fail:3 once");
    let report = run(&host, "init-check --groups tp=2").passes();
    assert_says(report.finding(), &["a second attempt passed", "GPU 2: ncclCommInitRankConfig"]);
}

#[test]
fn a_slow_device_or_link() {
    for (host, call) in [(H100, "ncclSend"), (A2, "HcclSend")] {
        let report =
            run(&format!("{host}; fault=device=2 call={call} action=slow:2"), "ring-test").fails();
        assert_names(&report, 2, "slow");
        assert_eq!(report.finding()["blame"]["direction"], "send");
    }
    let report =
        run(&format!("{A2}; fault=device=0 peer=2 call=HcclSend action=slow:2"), "ring-test")
            .fails();
    assert_eq!(report.finding()["blame"]["kind"], "link", "{report}");
    assert_eq!(report.finding()["blame"]["ranks"], serde_json::json!([0, 2]));
}

#[test]
fn a_rank_that_is_only_late_passes_and_shows_in_its_phase() {
    let host = format!("{H100}; fault=device=2 call=cuDevicePrimaryCtxRetain action=slow:10");
    let report = crate::checks::clean(run(&host, "init-check"));
    assert!(report["ranks"][2]["phase_seconds"]["device"].as_f64() >= Some(1.0));
}

#[test]
fn an_error_in_the_survey_is_a_finding() {
    for (fault, code) in [
        ("ncclGetVersion action=fail:3", "rank-failed"),
        ("ncclGetVersion action=crash", "rank-died"),
        ("cuInit action=hang", "rank-stalled"),
    ] {
        let report = run(&format!("{H100}; fault=call={fault}"), "init-check --timeout 2s").fails();
        crate::checks::assert_only(&report, "localhost", code);
    }
}

#[test]
fn an_npu_that_a_killed_job_held_is_waited_for_and_not_blamed() {
    // The last never lets go.
    side_by_side(
        &[("init-check", 10), ("ring-test", 10), ("init-check", 999)],
        |(command, seconds)| {
            let crash = "fault=device=2 call=HcclAllReduce action=crash once";
            let machine = Machine::new(&format!("{A2}; cool_down={seconds}; {crash}"));
            machine.run("init-check").fails();
            let outcome = machine.run(command);
            assert!(outcome.stderr.contains("testing again"), "{}", outcome.stderr);
            match seconds {
                10 => drop(crate::checks::clean(outcome)),
                _ => {
                    assert_eq!(outcome.fails()["findings"][0]["code"], "stale-process-holds-device")
                }
            }
        },
    );
}

/// With the default deadlines, which are far longer.
#[test]
fn a_dead_or_frozen_rank_is_named_within_two_seconds() {
    for host in [H100, A2] {
        for (action, code) in
            [(Action::KillRank, "rank-died"), (Action::FreezeRank, "rank-stalled")]
        {
            let machine = Machine::new(host);
            let trap = Trap::new(machine.path(), action, 2, "init");
            let line = format!("init-check --format json {}", trap.flags);
            let running = Running::start(&mut machine.command(&line));
            trap.await_sprung();
            let began = Instant::now();
            within(Duration::from_secs(2), || {
                running.stderr().contains("rank 2 (").then_some(()).ok_or("not named".into())
            });
            println!("{host}: {action:?} named after {:?}", began.elapsed());
            assert_names(&machine.finish(running).in_under(10).fails(), 2, code);
        }
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_fault_on_one_of_several_hosts() {
    let mut cluster = Cluster::up(4, "model=h100-nvlink; devices=2; nics=2");
    let check = |cluster: &Cluster, command: &str, fault: &str, code: &str| {
        cluster.alter("node03", &format!("fault=device=1 {fault}"));
        let report = cluster.run(&format!("{command} --timeout 3s")).fails();
        assert_names(&report, 5, code);
        report
    };
    check(&cluster, "init-check", "call=ncclAllReduce action=crash", "rank-died");
    check(&cluster, "init-check", "call=ncclCommInitRankConfig action=hang", "unreachable");
    check(&cluster, "init-check", "call=ncclAllGather action=corrupt", "corrupt-data");
    let report =
        check(&cluster, "init-check", "call=ncclAllReduce action=async-error:3", "unreachable");
    assert_says(report.finding(), &["on rank 5, the communicator failed with ncclInternalError"]);
    check(&cluster, "ring-test", "call=ncclRecv action=crash", "rank-died");
    check(&cluster, "ring-test", "call=ncclSend action=slow:3", "slow");
    cluster.equip("model=h100-nvlink; devices=4; nics=4");
    cluster.alter("node02", "fault=device=1 call=ncclAllReduce action=stall");
    let report = cluster.run("init-check --timeout 3s").fails();
    assert_eq!(report.finding()["blame"]["ranks"], serde_json::json!([5]), "{report}");
    assert_eq!(report["ranks"][5]["phase"], "first-transfer");
    cluster.equip("model=a2; devices=2");
    check(&cluster, "ring-test", "call=HcclSend action=slow:3", "slow");
    check(&cluster, "init-check", "call=HcclAllReduce action=crash", "rank-died");
}
