//! When the controller's own machine is cut off, no host is blamed.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Lab, Report, Running, text, within};
use crate::{CLIENTS, commdiag, init_check};

#[track_caller]
fn assert_blames_no_host(report: &Report, hosts: &str) {
    let finding = report.finding();
    assert_eq!(finding["blame"]["kind"], "unknown", "{report}");
    assert!(text(&finding["message"]).starts_with(hosts), "{report}");
    assert!(text(&finding["fix"]).contains("the machine that commdiag runs on"), "{report}");
    assert!(!report.column("hosts", "status").contains(&"failed"), "{report}");
}

/// A run with so many agents up, which waits for /shared/go.
fn held(lab: &Lab, timeout: &str, agents: usize) -> Running {
    let script = "echo >>/shared/up; until [ -e /shared/go ]; do sleep 0.1; done";
    fs::write(lab.shared().join("env.sh"), script).unwrap();
    let flags = format!("--timeout {timeout} --env-script /shared/env.sh");
    let run = lab.start(&commdiag(lab, "init-check", &flags));
    within(Duration::from_secs(60), || {
        let up = fs::read(lab.shared().join("up")).unwrap_or_default().len();
        (up >= agents).then_some(()).ok_or(format!("{up} agents are up"))
    });
    run
}

#[test]
#[ignore = "needs root and the lab"]
fn before_any_login() {
    let lab = Lab::up(2);
    lab.tool("fault mgmt-down login");
    for client in CLIENTS {
        let report = init_check(&lab, &format!("--launcher {client} --timeout 2s")).fails();
        assert_blames_no_host(&report, "node[01-02]: ");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn with_one_host_up_and_one_at_its_login() {
    let lab = Lab::up(2);
    init_check(&lab, "").passes();
    lab.on("node02", "echo 'sleep 5' >.bashrc");
    let run = held(&lab, "7s", 1);
    lab.tool("fault mgmt-down login");
    assert_blames_no_host(&run.finish().fails(), "node[01-02]: lost when all");
}

#[test]
#[ignore = "needs root and the lab"]
fn when_only_some_hosts_are_heard_again_in_time() {
    let lab = Lab::up(3);
    let run = held(&lab, "60s", 3);
    // Stopping sshd, unlike cutting a link, leaves TCP's timers out of it.
    let sessions = |signal: &str, host: &str| {
        lab.on(host, &format!("kill -{signal} $(pgrep -u ops '^sshd')"));
    };
    lab.nodes.iter().for_each(|host| sessions("STOP", host));
    sleep(Duration::from_secs(3));
    lab.nodes[..2].iter().for_each(|host| sessions("CONT", host));
    fs::write(lab.shared().join("go"), "").unwrap();
    assert_blames_no_host(&run.finish().fails(), "node");
}
