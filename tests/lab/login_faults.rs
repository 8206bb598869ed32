//! Each host that cannot be reached is named with its reason, and the others are still tested.

use crate::support::{Lab, text};
use crate::{init_check, ssh_config};

const FAULTS: [(&str, &str, &str); 5] = [
    ("node03", "sshd-down", "connection was refused"),
    ("node04", "sshd-hang", "stays silent"),
    ("node05", "no-login", "none of your keys"),
    ("node06", "new-host-key", "has changed"),
    ("node07", "power-off", "no answer"),
];

fn every_fault_at_once(config: &str, flags: &str) {
    let lab = Lab::up(7);
    // The first upload is not what is timed here.
    init_check(&lab, "-H node[01-02]").passes();
    ssh_config(&lab, config);
    FAULTS.iter().for_each(|(host, fault, _)| lab.tool(&format!("fault {fault} {host}")));
    let report = init_check(&lab, &format!("-H node[01-07],nosuch {flags}")).in_under(15).fails();
    for (host, _, phrase) in FAULTS.into_iter().chain([("nosuch", "", "does not resolve")]) {
        report.assert_blames(host, "ssh-launch-failure", phrase);
    }
    assert!(!report.column("findings", "action").contains(&"drain"), "{report}");
    assert_eq!(report.column("hosts", "status")[..2], ["ok", "ok"], "{report}");
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn with_the_default_launcher() {
    every_fault_at_once("", "");
}

#[test]
#[ignore = "needs root and the lab"]
fn with_the_system_ssh() {
    every_fault_at_once("", "--launcher ssh");
}

#[test]
#[ignore = "needs root and the lab"]
fn behind_a_jump_host() {
    every_fault_at_once("Host * !node01\nProxyJump node01", "");
}

#[test]
#[ignore = "needs root and the lab"]
fn dropped_packets_and_broken_shells() {
    let lab = Lab::up(5);
    init_check(&lab, "-H node[01-02]").passes();
    let drop_ssh = "add table inet t; add chain inet t in { type filter hook input priority 0; }; \
                    add rule inet t in tcp dport 22 drop";
    lab.root("node03", &format!("nft '{drop_ssh}'"));
    lab.on("node04", "echo 'sleep 20' >.bashrc");
    lab.tool("shell node05 /usr/sbin/nologin");
    // The system's ssh does not tell when its login is over.
    for (client, hang) in [("ssh2", "the shell hangs"), ("ssh", "login did not finish")] {
        let report = init_check(&lab, &format!("--launcher {client} --timeout 4s")).fails();
        report.assert_blames("node03", "ssh-launch-failure", "no answer");
        report.assert_blames("node04", "ssh-launch-failure", hang);
        report.assert_blames("node05", "ssh-launch-failure", "shell ended at once");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_dead_jump_host_is_one_finding_that_blames_no_host_behind_it() {
    for fault in ["sshd-down", "no-login", "new-host-key", "power-off", "sshd-hang"] {
        let lab = Lab::up(3);
        ssh_config(&lab, "Host node02 node03\nProxyJump node01");
        lab.tool(&format!("fault {fault} node01"));
        let report = init_check(&lab, "-H node[02-03]").in_under(15).fails();
        assert!(text(&report.finding()["message"]).contains("jump host"), "{fault}: {report}");
        assert_eq!(report.finding()["blame"]["kind"], "unknown");
        lab.assert_nothing_left();
    }
}
