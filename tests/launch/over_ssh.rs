//! `launch` across the lab's hosts.

use std::time::Duration;

use crate::sorted_lines;
use crate::support::{Lab, within};

/// Every rank dials `MASTER_ADDR`, and rank 0 adds up what they send.
const GATHER: &str = r#"use IO::Socket::INET; my $at = "$ENV{MASTER_ADDR}:$ENV{MASTER_PORT}";
if ($ENV{RANK}) { my $s; select(undef, undef, undef, 0.02) until $s = IO::Socket::INET->new($at); print $s "$ENV{RANK}\n"; exit }
my ($door, $sum) = IO::Socket::INET->new(LocalAddr => $at, Listen => 99) or die $!;
$sum += readline($door->accept) for 2 .. $ENV{WORLD_SIZE}; print "$sum at $ENV{MASTER_ADDR}\n""#;

#[test]
#[ignore = "needs root and the lab"]
fn ranks_find_their_master_and_each_host_has_its_own_values() {
    let lab = Lab::up(3);
    lab.on("login", &format!("cat >/shared/gather.pl <<'END'\n{GATHER}\nEND"));
    for (flags, address) in [("", "198.18.0.2"), ("--iface data0 --launcher ssh", "198.19.0.2")] {
        let outcome = lab
            .run(&format!(
                "commdiag launch -H node02:2,node01:3,node03 {flags} -- perl /shared/gather.pl"
            ))
            .exits(0);
        assert_eq!(outcome.stdout, format!("[node02 rank0]: 15 at {address}\n"));
    }
    lab.on("login", "printf 'env: {WHO: all}\nhosts: [node01, {name: node02, env: {WHO: two}}]' >c.yaml; echo 'export OWN=$(hostname)' >/shared/env.sh");
    let flags = "--config c.yaml --env-script /shared/env.sh --backend hccl --ranks-per-host 1 --iface data0";
    let outcome = lab
        .run(&format!("commdiag launch {flags} -- sh -c 'echo $NODE_RANK $WHO $OWN $HCCL_IF_IP'"))
        .exits(0);
    assert_eq!(
        sorted_lines(&outcome.stdout),
        ["[node01 rank0]: 0 all node01 198.19.0.1", "[node02 rank1]: 1 two node02 198.19.0.2"]
    );
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn nothing_starts_if_one_host_cannot_take_part() {
    let lab = Lab::up(3);
    lab.tool("fault sshd-down node03");
    lab.on("node01", "printf '#!/bin/sh\ntouch /shared/ran' >only-here; chmod +x only-here");
    for (line, said) in [
        ("-H node01,node03 -- ./only-here", "node03: the SSH connection was refused"),
        ("-H node01,node02 -- ./only-here", "node02: ./only-here does not exist"),
    ] {
        let outcome = lab.run(&format!("commdiag launch {line}")).exits(1);
        assert!(
            outcome.stderr.contains(said) && !outcome.stderr.contains("node01"),
            "{}",
            outcome.stderr
        );
        assert!(!lab.shared().join("ran").exists());
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_job_outlives_a_short_outage_but_not_a_lost_host() {
    let lab = Lab::up(2);
    let started = |flags: &str, seconds: u32| {
        let running = lab.start(&format!(
            "commdiag launch -H node[01-02] {flags} -- sh -c 'echo up; sleep {seconds} & wait'"
        ));
        within(Duration::from_secs(20), || {
            (running.stdout().lines().count() == 2).then_some(()).ok_or(running.stderr())
        });
        lab.tool("fault power-off node02");
        running
    };
    let running = started("", 9);
    std::thread::sleep(Duration::from_secs(8));
    lab.root("switch", "ip link set mgmt-node02 up");
    running.finish().exits(0);
    // The order to leave waits for TCP's next resend, which a second outage must not swallow.
    within(Duration::from_secs(20), || {
        let left = lab.processes("node02");
        left.is_empty().then_some(()).ok_or(format!("{left:?}"))
    });

    let outcome = started("--timeout 6s", 300).finish().exits(1);
    assert!(
        outcome
            .stderr
            .ends_with("first: rank 1 on node02 was lost with its host, after:\n    up\n"),
        "{}",
        outcome.stderr
    );
    lab.assert_nothing_left();
}
