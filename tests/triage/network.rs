//! Faults of the hosts and their network, over TCP.

use serde_json::json;

use crate::checks::{clean, planned};
use crate::support::{Action, Lab, Outcome, Report, Sandbox, Trap, text};

fn triage(lab: &Lab, flags: &str) -> Outcome {
    lab.measure(&format!("commdiag triage -H {} --iface data0 {flags}", lab.nodes.join(",")))
}

fn with_faults(lab: &Lab, faults: &str) -> Report {
    lab.tool("heal");
    faults.split("; ").for_each(|fault| lab.tool(&format!("fault {fault}")));
    triage(lab, "--format json").fails()
}

#[test]
#[ignore = "needs root and the lab"]
fn a_healthy_cluster_passes_every_stage_over_one_login_to_each_host() {
    let lab = Lab::up(6);
    lab.on("node03", "echo 'echo >>/tmp/logins' >.bashrc");
    let report = clean(lab.run("commdiag triage -H node[01-06] --iface data0 --format json"));
    assert_eq!(lab.on("node03", "wc -l </tmp/logins"), "1");
    assert!(report.column("checks", "name").contains(&"peers"));
    assert_eq!(report["communicators"][0]["ranks"], json!([0, 1, 2, 3, 4, 5]));
    assert_eq!(planned(&report).count(), 30);
    assert_eq!(report["good_hosts"], json!(lab.nodes));
    assert!(text(&report["next_step"]).contains("commdiag explain"));
    assert_eq!(planned(&clean(triage(&lab, "--peers 0 --format json"))).count(), 12);
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn a_fault_that_several_stages_meet_is_one_finding() {
    let lab = Lab::up(6);
    for (fault, expected, step) in [
        ("cut node02 node05", "unreachable link node02 node05", "Inspect the path from node02"),
        ("cut node03 node04", "unreachable link node03 node04", "Inspect the path from node03"),
        ("link-down node03", "unreachable host node03", "Drain node03."),
        ("firewall node03 reject", "firewall-blocks-ephemeral-ports host node03", "Fix firewall"),
        ("mtu-hole node03", "mtu-mismatch host node03", "Fix mtu-mismatch on node03."),
        ("corrupt node03 node06", "corrupt-data link node03 node06", "Inspect the path"),
        ("loss node01 node04 5", "packet-loss link node01 node04", "Inspect the path"),
        ("slow-link node02 node05 50mbit", "slow link node02 node05", "Inspect the path"),
        ("slow-link node03 node04 50mbit", "slow link node03 node04", "Inspect the path"),
        ("slow-tx node03 100mbit", "slow host node03 send", "Drain node03."),
        ("uplink node04,node05 down", "unreachable group node04 node05", "uplink of node[04-05]"),
    ] {
        let report = with_faults(&lab, fault);
        assert_eq!(report.verdicts(), [expected], "{fault}: {report}");
        assert!(text(&report["next_step"]).contains(step), "{fault}: {}", report["next_step"]);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn faults_of_every_stage_are_all_named_and_the_other_hosts_are_tested() {
    let lab = Lab::up(10);
    let faults = "sshd-down node10; firewall node05 reject; cut node02 node07; \
        slow-host node03 100mbit; slow-link node04 node08 50mbit";
    let report = with_faults(&lab, faults);
    assert_eq!(
        report.verdicts(),
        [
            "firewall-blocks-ephemeral-ports host node05",
            "slow host node03",
            "slow link node04 node08",
            "ssh-launch-failure host node10",
            "unreachable link node02 node07",
        ],
        "{report}"
    );
    assert_eq!(report["drain_hosts"], json!(["node03"]));
    assert_eq!(report["good_hosts"], json!(["node01", "node06", "node09"]));
    let outcome = triage(&lab, "").exits(1);
    let ending = outcome.table().rsplit("\n\n").next().unwrap();
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!("ending", ending) });
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn a_setting_that_only_the_job_reads_keeps_no_host_from_being_tested() {
    let fleet = crate::fleet::Fleet::plain(4);
    fleet.hold_port("node01", 29611);
    fleet.lab.tool("fault slow-tx node01 100mbit");
    let report = triage(&fleet.lab, "-x MASTER_PORT=29611 --format json").fails();
    let expected = ["rendezvous-port-in-use host node01", "slow host node01 send"];
    assert_eq!(report.verdicts(), expected, "{report}");
}

#[test]
#[ignore = "needs root and the lab"]
fn two_hosts_that_cannot_meet_are_one_finding() {
    let report = with_faults(&Lab::up(2), "cut node01 node02");
    assert_eq!(report.verdicts(), ["wrong-socket-interface unknown"], "{report}");
    crate::checks::assert_says(report.finding(), &["reached eth0", "cannot tell which end"]);
    assert_eq!(report["good_hosts"], json!([]));
}

#[test]
#[ignore = "needs root and the lab"]
fn a_host_that_is_left_with_no_peer_is_not_good() {
    let report = with_faults(&Lab::up(2), "link-down node02");
    assert_eq!(report["drain_hosts"], json!(["node02"]));
    assert_eq!(report["good_hosts"], json!([]), "{report}");
}

#[test]
#[ignore = "needs root and the lab"]
fn what_only_the_audit_finds_stays_beside_what_the_tests_locate() {
    let lab = Lab::up(4);
    lab.root("node01", "echo 'export NCCL_ALGO=Ring' >/home/ops/.bashrc");
    for host in ["node01", "node02"] {
        lab.root(host, "ip link set data0 mtu 8000");
    }
    let audit = lab.run("commdiag preflight -H node[01-04] --iface data0 --format json").report();
    let report = triage(&lab, "--format json").report();
    let messages = report.column("findings", "message");
    assert!(audit.column("findings", "code").contains(&"mtu-mismatch"), "{audit}");
    for message in audit.column("findings", "message") {
        assert!(message.contains("some of these") || messages.contains(&message), "{report}");
    }
}

#[test]
fn an_interrupted_triage_passes_no_host() {
    let sandbox = Sandbox::new();
    let trap = Trap::new(sandbox.path(), Action::Hold, 1, "measure");
    let line = format!("triage --backend tcp --format json {}", trap.flags);
    let running = crate::support::Running::start(&mut sandbox.command(&line));
    trap.await_sprung();
    running.signal(nix::sys::signal::Signal::SIGINT);
    let report = running.finish().exits(130).report();
    assert_ne!(report["verdict"], "pass");
    assert_eq!(report["good_hosts"], json!([]));
    assert_eq!(report["next_step"], "Run triage again, to its end.");
    sandbox.assert_nothing_left();
}
