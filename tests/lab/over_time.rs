//! Faults that begin, or end, while the test runs.

use std::time::Duration;

use crate::commdiag;
use crate::support::{Lab, Running, within};

/// Starts a test, and returns once node02 has sent `megabytes` in it.
fn under_way(lab: &Lab, command: &str, flags: &str, megabytes: u64) -> Running {
    let sent =
        || lab.on("node02", "cat /sys/class/net/data0/statistics/tx_bytes").parse::<u64>().unwrap();
    let before = sent();
    let running = lab.start(&commdiag(lab, command, &format!("--iface data0 {flags}")));
    within(Duration::from_secs(30), || {
        (sent() - before > megabytes << 20).then_some(()).ok_or("idle".into())
    });
    running
}

#[test]
#[ignore = "needs root and the lab"]
fn a_link_that_goes_down_mid_run_is_one_finding() {
    let lab = Lab::up(12);
    let running = under_way(&lab, "mesh-test", "", 2);
    lab.tool("fault link-down node02");
    let report = running.finish().fails();
    assert_eq!(report.verdicts(), ["unreachable host node02"], "{report}");
    assert!(
        report.finding()["evidence"].to_string().contains("carrier_changes rose by 1"),
        "{report}"
    );
    assert_eq!(report["drain_hosts"], serde_json::json!(["node02"]));
}

#[test]
#[ignore = "needs root and the lab"]
fn a_flap_is_caught_by_repeating_the_test() {
    let lab = Lab::up(4);
    let running = under_way(&lab, "ring-test", "--duration 6s", 5);
    lab.tool("fault link-down node02");
    std::thread::sleep(Duration::from_millis(500));
    lab.tool("fault link-up node02");
    let report = running.finish().fails();
    assert_eq!(report.verdicts(), ["link-flap host node02"], "{report}");
    assert!(report["seconds"].as_f64() > Some(6.0));
}

#[test]
#[ignore = "needs root and the lab"]
fn a_path_that_fails_for_a_while_is_a_flap_of_that_link() {
    let lab = Lab::up(4);
    let running = under_way(&lab, "ring-test", "--duration 10s", 5);
    lab.tool("fault cut node02 node03");
    std::thread::sleep(Duration::from_secs(6));
    lab.tool("heal");
    let report = running.finish().fails();
    let finding = report.finding();
    assert!(finding["code"] == "link-flap" && finding["blame"]["kind"] == "link", "{report}");
    assert_eq!(report["good_hosts"], serde_json::json!(["node01", "node04"]));
}
