//! When the controller's own machine is cut off, no host is blamed.

use std::thread::sleep;
use std::time::Duration;

use crate::support::{Action, CLEAN_UP, Lab, Report, text, within};
use crate::{CLIENTS, commdiag, init_check};

#[track_caller]
fn assert_blames_no_host(report: &Report, hosts: &str) {
    let finding = report.finding();
    assert_eq!(finding["blame"]["kind"], "unknown", "{report}");
    assert!(text(&finding["message"]).starts_with(hosts), "{report}");
    assert!(text(&finding["fix"]).contains("the machine that commdiag runs on"), "{report}");
    assert!(!report.column("hosts", "status").contains(&"failed"), "{report}");
}

#[test]
#[ignore = "needs root and the lab"]
fn before_any_login() {
    let lab = Lab::up(2);
    lab.tool("fault mgmt-down login");
    for client in CLIENTS {
        let report = init_check(&lab, &format!("--launcher {client} --timeout 2s")).fails();
        assert_blames_no_host(&report, "node[01-02]: no answer");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn with_one_host_up_and_one_at_its_login() {
    let lab = Lab::up(2);
    init_check(&lab, "").passes();
    lab.on("node02", "echo 'sleep 3' >.bashrc");
    std::fs::write(lab.shared().join("env.sh"), "touch /shared/up").unwrap();
    let run = lab.start(&commdiag(&lab, "init-check", "--timeout 7s --env-script /shared/env.sh"));
    within(CLEAN_UP, || lab.shared().join("up").metadata().map_err(|error| error.to_string()));
    lab.tool("fault mgmt-down login");
    assert_blames_no_host(&run.finish().fails(), "node[01-02]: lost when all");
}

#[test]
#[ignore = "needs root and the lab"]
fn when_only_some_hosts_are_heard_again_in_time() {
    let lab = Lab::up(3);
    let trap = lab.trap(Action::Hold, 1, "start");
    let run = lab.start(&commdiag(&lab, "init-check", &format!("--timeout 60s {}", trap.flags)));
    trap.await_sprung();
    // Stopping sshd, unlike cutting a link, leaves TCP's timers out of it.
    let sessions = |signal: &str, host: &str| {
        lab.on(host, &format!("kill -{signal} $(pgrep -u ops '^sshd')"));
    };
    lab.nodes.iter().for_each(|host| sessions("STOP", host));
    sleep(Duration::from_secs(3));
    lab.nodes[..2].iter().for_each(|host| sessions("CONT", host));
    trap.release();
    assert_blames_no_host(&run.finish().fails(), "node");
}
