//! The stages on the doubles of NCCL and HCCL.

use serde_json::json;

use crate::checks::{assert_says, clean, planned};
use crate::fleet::{A2, Fleet, H100};
use crate::support::Outcome;

fn triage(fleet: &Fleet) -> Outcome {
    let hosts = fleet.lab.nodes.join(",");
    fleet.lab.run(&format!("commdiag triage -H {hosts} {} --format json", fleet.flags))
}

/// A host's NICs all ride on one link of the lab, so each is paced to leave room for the others.
fn paced(fleet: &Fleet, host: &str, lines: &str) {
    fleet.alter(host, &format!("rate.network=2; {lines}"));
}

fn fleet_of(description: &'static str) -> Fleet {
    let fleet = Fleet::of(4, description);
    fleet.lab.nodes.iter().for_each(|host| paced(&fleet, host, ""));
    fleet
}

#[test]
#[ignore = "needs root and the lab"]
fn what_the_audit_and_the_tests_both_see_of_a_gpu_is_one_finding() {
    let fleet = fleet_of(H100);
    assert_eq!(planned(&clean(triage(&fleet))).count(), 2 * 12 + 4 * 2);
    for (lines, expected) in [
        ("ecc=1:2", "gpu-hardware-fault device node02"),
        ("init_error=802", "fabric-manager-broken host node02"),
        ("missing=1", "no-device host node02"),
        ("version=2.27.7", "library-version-mismatch host node02"),
        ("narrow_pcie=1:8", "degraded-link-slow-node device node02"),
        ("slow_nic=1:100", "degraded-link-slow-node host node02"),
        ("fault=device=1 call=ncclAllReduce action=crash", "rank-died device node02"),
    ] {
        paced(&fleet, "node02", lines);
        let report = triage(&fleet).fails();
        assert_eq!(report.verdicts(), [expected], "{lines}: {report}");
        assert_eq!(report["good_hosts"], json!(["node01", "node03", "node04"]), "{lines}");
    }
    paced(&fleet, "node02", "busy=1:1");
    let report = triage(&fleet).exits(2).report();
    assert_says(report.finding(), &["in use", "left alone"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn what_every_host_shows_does_not_account_for_one_slow_host() {
    let fleet = Fleet::of(4, H100);
    for host in &fleet.lab.nodes {
        let rate = if host == "node03" { "; rate.network=1" } else { "" };
        paced(&fleet, host, &format!("narrow_pcie=0:8,1:8; rate.network=4{rate}"));
    }
    let report = triage(&fleet).fails();
    assert_eq!(report["drain_hosts"], json!(["node03"]), "{report}");
    assert_eq!(report["good_hosts"], json!(["node01", "node02", "node04"]), "{report}");
}

#[test]
#[ignore = "needs root and the lab"]
fn the_other_npus_go_on_after_their_cool_down() {
    let fleet = fleet_of(A2);
    clean(triage(&fleet));
    paced(&fleet, "node03", "fault=device=0 call=HcclAllReduce action=crash");
    let report = triage(&fleet).fails();
    assert_eq!(report.verdicts(), ["rank-died device node03"], "{report}");
    assert_eq!(report["good_hosts"], json!(["node01", "node02", "node04"]), "{report}");
}
