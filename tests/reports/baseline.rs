//! `--baseline`: what is flagged, what is noise, and what cannot be compared.

use serde_json::{Value, json};

use crate::made::{self, each, mesh, read, saved, sweep};
use crate::support::{Outcome, Report, Sandbox, text};
use crate::{INIT_CHECK, RING_TEST};

fn run(now: &Value, old: &Value, flags: &str) -> Outcome {
    let sandbox = saved(now);
    sandbox.write("old.json", old.to_string());
    sandbox.run(&format!("report run.json --baseline old.json {flags}"))
}

fn compare(now: &Value, old: &Value) -> Outcome {
    run(now, old, "--format json")
}

fn healthy(hosts: usize) -> Value {
    mesh(hosts, 1, |_, _| 1.0)
}

/// What is found in a mesh of eight whose links that are `slow` run at 60%.
fn slowed(slow: impl Fn(usize, usize) -> bool) -> Report {
    compare(&mesh(8, 2, |a, b| if slow(a, b) { 0.6 } else { 1.0 }), &healthy(8)).fails()
}

fn with(mut report: Value, pointer: &str, value: impl Into<Value>) -> Value {
    *report.pointer_mut(pointer).unwrap() = value.into();
    report
}

#[track_caller]
fn assert_nothing_found(now: &Value, old: &Value) {
    let report = compare(now, old).passes();
    assert!(report.list("findings").is_empty(), "{report}");
    assert!(report["baseline"]["figures"][0]["before"].is_number());
}

#[test]
fn noise_and_gains_are_not_flagged() {
    for (hosts, speed) in itertools::iproduct!([2, 3, 16], [0.95, 1.0, 2.0]) {
        assert_nothing_found(&mesh(hosts, 2, |_, _| speed), &healthy(hosts));
    }
    for doubt in ["noisy", "cpu_limited"] {
        let mut now = mesh(4, 2, |a, b| if (a, b) == (0, 1) { 0.55 } else { 0.8 });
        each(&mut now, "links").for_each(|link| link[doubt] = true.into());
        assert_nothing_found(&now, &healthy(4));
    }
    let jitter = |bytes| match bytes {
        64 | 128 | 0x40_0000 => 0.3,
        ..0x10_0000 => 0.75,
        _ => 0.95,
    };
    assert_nothing_found(&sweep(jitter), &sweep(|_| 1.0));
    let mut stalled = sweep(|_| 1.0);
    for result in each(&mut stalled, "results") {
        let usual = result["seconds"].as_f64().unwrap();
        (result["seconds"], result["p99_seconds"]) = ((2.0 * usual).into(), (20.0 * usual).into());
    }
    assert_nothing_found(&stalled, &sweep(|_| 1.0));
}

#[test]
fn a_cluster_that_slowed_everywhere_is_one_finding_with_what_changed() {
    let (mut now, mut old) = (made::rails(4, 2, 2, |_, _| 0.85), made::rails(4, 2, 1, |_, _| 1.0));
    for (report, version) in [(&mut now, "2.28.1"), (&mut old, "2.27.3")] {
        each(report, "ranks").for_each(|it| {
            it["library"] = json!({ "path": "/lib/libnccl.so.2", "version": version })
        });
    }
    let report = compare(&now, &old).fails();
    assert_eq!(report.verdicts(), ["regression unknown"]);
    assert_eq!((report.list("good_hosts").len(), report.list("drain_hosts").len()), (4, 0));
    insta::assert_snapshot!("everywhere", run(&now, &old, "").exits(1).table());
    let lenient = run(&now, &old, "--baseline-tolerance 25 --format json").passes();
    assert_eq!(lenient.verdicts(), ["regression unknown (warning)"]);
    for hosts in [2, 3] {
        assert_eq!(
            compare(&mesh(hosts, 2, |_, _| 0.5), &healthy(hosts)).fails().verdicts(),
            ["regression unknown"]
        );
    }
}

#[test]
fn the_smallest_thing_that_slowed_is_named() {
    let host = slowed(|a, b| a == 2 || b == 2);
    assert_eq!(host.verdicts(), ["regression host node003"]);
    assert_eq!(host.list("good_hosts").len(), 7);
    assert_eq!(slowed(|_, b| b == 2).verdicts(), ["regression host node003 receive"]);
    assert_eq!(
        slowed(|a, b| a * b == 6 && a + b == 5).verdicts(),
        ["regression link node003 node004"]
    );
    // Links between two racks.
    assert_eq!(slowed(|a, b| (a < 4) != (b < 4)).verdicts(), ["regression unknown"]);
    let rack = mesh(16, 2, |a, b| if a.min(b) < 5 { 0.6 } else { 1.0 });
    assert_eq!(
        compare(&rack, &healthy(16)).fails().verdicts(),
        ["regression group node001 node002 node003 node004 node005"]
    );

    let gpu = made::rails(4, 4, 2, |a, _| if a == 6 { 0.5 } else { 1.0 });
    let report = compare(&gpu, &made::rails(4, 4, 1, |_, _| 1.0)).fails();
    assert_eq!(report.verdicts(), ["regression device node002 send"]);
    report.assert_blames("node002", "regression", "node002 GPU 2 sends");
}

#[test]
fn a_fault_that_the_run_found_itself_gains_evidence_and_no_second_finding() {
    let mut now = mesh(4, 2, |a, b| if a == 1 || b == 1 { 0.4 } else { 1.0 });
    made::blame(&mut now, 1);
    let report = compare(&now, &healthy(4)).fails();
    assert_eq!(report.verdicts(), ["slow host node002"]);
    assert!(text(&report.finding()["evidence"][1]).starts_with("against the baseline, 6 links: "));
}

#[test]
fn links_are_matched_by_host_whatever_the_order() {
    let old = mesh(4, 1, |a, b| if a == 0 || b == 0 { 2.0 } else { 1.0 });
    let swapped = old
        .to_string()
        .replace("node001", "x")
        .replace("node004", "node001")
        .replace("\"x\"", "\"node004\"");
    let now = mesh(4, 2, |a, b| if a == 3 || b == 3 { 2.0 } else { 1.0 });
    assert_nothing_found(&now, &serde_json::from_str(&swapped).unwrap());
}

#[test]
fn slower_sweeps_latencies_and_starts_are_flagged() {
    let message = |speed: fn(u64) -> f64| {
        let report = compare(&sweep(speed), &sweep(|_| 1.0)).fails();
        text(&report.finding()["message"])
            .replace("all-reduce is ", "")
            .replace(" than in the baseline", "")
    };
    assert_eq!(message(|_| 0.85), "15% slower, from 1 MiB to 256 MiB");
    assert_eq!(
        message(|bytes| if bytes <= 64 { 0.5 } else { 1.0 }),
        "50% slower, from 8 B to 64 B"
    );
    assert_eq!(
        message(|bytes| if bytes >= 1 << 27 { 0.7 } else { 1.0 }),
        "30% slower, from 128 MiB to 256 MiB"
    );

    let mut late = healthy(4);
    each(&mut late, "links").for_each(|link| link["latency_seconds"] = 90e-6.into());
    assert_eq!(compare(&late, &healthy(4)).passes().verdicts(), ["regression unknown (warning)"]);

    let starting = |seconds: f64| {
        let mut report = made::cluster("init-check", 4, 1);
        each(&mut report, "ranks").for_each(|rank| rank["phase_seconds"]["init"] = seconds.into());
        report
    };
    assert_nothing_found(&starting(1.5), &starting(0.1));
    assert_eq!(compare(&starting(30.0), &starting(2.0)).fails().verdicts(), ["regression unknown"]);
}

#[test]
fn any_command_that_measures_links_has_them_compared() {
    let [now, old] = [0.5, 1.0].map(|speed| with(mesh(4, 1, |_, _| speed), "/command", "triage"));
    assert_eq!(compare(&now, &old).fails().verdicts(), ["regression unknown"]);
}

#[test]
fn a_sweep_over_loopback_gets_the_tolerance_of_unsteady_figures() {
    let on_one_host = |speed: f64| {
        let (mut report, mut lone) = (sweep(|_| speed), made::cluster("bench", 1, 4));
        ["hosts", "good_hosts", "ranks"].iter().for_each(|it| report[it] = lone[it].take());
        report
    };
    assert_nothing_found(&on_one_host(0.8), &on_one_host(1.0));
    let halved = compare(&on_one_host(0.5), &on_one_host(1.0)).fails();
    assert!(halved.finding()["evidence"].to_string().contains("CPUs set these rates"), "{halved}");
}

#[test]
fn changes_are_one_warning() {
    let audit = |odd: &str, variable: &str| {
        let mut report = made::cluster("preflight", 3, 1);
        report["drift"] = json!([{ "what": "kernel", "values": [
            { "value": "6.8", "hosts": ["node001"] }, { "value": odd, "hosts": ["node002", "node003"] },
        ] }]);
        let setting =
            |name| json!({ "name": name, "value": odd, "source": "host", "overrode": [] });
        report["hosts"][0]["environment"] =
            json!([setting(variable), setting("CUDA_VISIBLE_DEVICES")]);
        report
    };
    let (now, old) = (audit("6.9", "NCCL_ALGO"), audit("6.7", "NCCL_PROTO"));
    let expected = [
        "NCCL_ALGO is 6.9, was unset, on node001",
        "NCCL_PROTO is unset, was 6.7, on node001",
        "kernel is 6.9, was 6.7, on node[002-003]",
    ];
    assert_eq!(compare(&now, &old).passes().finding()["evidence"], json!(expected));
    run(&now, &old, "--strict").exits(1);
    assert!(compare(&now, &now).passes().list("findings").is_empty());
}

#[test]
fn what_cannot_be_compared_is_no_pass() {
    let elsewhere = serde_json::from_str(&healthy(4).to_string().replace("node", "other")).unwrap();
    let streams = |streams: u32| {
        let mut report = healthy(4);
        report["streams"] = streams.into();
        report
    };
    let mut broken = healthy(4);
    each(&mut broken, "links").for_each(|link| link["status"] = "slow".into());
    let bench = || sweep(|_| 1.0);
    let swept = |field: &str, value: u32| {
        let mut report = bench();
        report["sweep"][field] = value.into();
        report
    };
    let mut on_one_gpu = with(bench(), "/ranks/1/host", "node001");
    each(&mut on_one_gpu, "ranks").for_each(|rank| rank["device"] = 0.into());
    let cases = [
        (healthy(4), bench()),
        (healthy(4), with(healthy(4), "/backend", "hccl")),
        (healthy(4), elsewhere),
        (streams(4), streams(1)),
        (healthy(4), broken),
        (healthy(8), healthy(3)),
        (bench(), with(bench(), "/sweep/collective", "all-gather")),
        (bench(), with(bench(), "/sweep/data_type", "half")),
        (bench(), with(bench(), "/sweep/operation", "max")),
        (bench(), with(bench(), "/ranks", made::cluster("bench", 2, 1)["ranks"].take())),
        (bench(), swept("ranks", 3)),
        (bench(), swept("root", 2)),
        (bench(), on_one_gpu),
        (bench(), with(bench(), "/results", json!([]))),
        (made::cluster("init-check", 4, 1), made::cluster("init-check", 2, 1)),
    ];
    let reason = |(now, old): (Value, Value)| {
        let report = compare(&now, &old).exits(2).report();
        assert_eq!(
            [&report["verdict"], &report.finding()["code"]],
            ["incomplete", "not-comparable"]
        );
        format!("{}\n", text(&report.finding()["message"]))
    };
    insta::assert_snapshot!("not_comparable", cases.map(reason).concat());

    let grown = compare(&healthy(8), &with(healthy(7), "/command", "ring-test")).passes();
    assert_eq!(
        [grown.column("findings", "code"), grown.column("findings", "severity")],
        [["not-comparable"], ["note"]]
    );
}

#[test]
fn a_new_comparison_replaces_the_saved_one() {
    let mut now =
        mesh(8, 2, |a, b| if [a, b].iter().any(|it| [1, 5].contains(it)) { 0.5 } else { 1.0 });
    made::blame(&mut now, 1);
    for now in [now, mesh(8, 2, |a, _| if a == 5 { 0.5 } else { 1.0 })] {
        let sandbox = saved(&now);
        sandbox.write("old.json", healthy(8).to_string());
        let first =
            sandbox.run("report run.json --baseline old.json --output judged.json").exits(1);
        assert_eq!(sandbox.run("report judged.json").exits(1).stdout, first.stdout);
        assert_eq!(sandbox.run("report judged.json --baseline old.json").stdout, first.stdout);
        let against_itself =
            |file| sandbox.run(&format!("report {file} --baseline run.json --format json")).stdout;
        assert_eq!(against_itself("judged.json"), against_itself("run.json"));
    }
}

#[test]
fn a_live_run_is_compared_too() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{RING_TEST} --output old.json")).exits(0);
    let line = |flags| format!("{RING_TEST} --format json --baseline {flags}");
    let again = sandbox.run(&line("old.json --baseline-tolerance 99")).passes();
    assert_eq!(again["baseline"]["figures"][0]["what"], "loopback rate, median of 8 links");

    let mut faster: Value = serde_json::from_str(&read(&sandbox, "old.json")).unwrap();
    each(&mut faster, "links")
        .for_each(|link| link["bytes_per_second"] = 1_000_000_000_000_000_u64.into());
    sandbox.write("faster.json", faster.to_string());
    assert!(
        sandbox
            .run(&line("faster.json"))
            .fails()
            .verdicts()
            .contains(&"regression unknown".to_owned())
    );

    assert_eq!(
        sandbox.run(&line("old.json --streams 2")).exits(2).report()["verdict"],
        "incomplete"
    );
    sandbox.run(&format!("{INIT_CHECK} --baseline old.json")).exits(2);
}
