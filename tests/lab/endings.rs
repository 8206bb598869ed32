//! However a run ends, nothing is left on any host.

use crate::support::{Action, Lab, Running, Trap};
use crate::{CLIENTS, commdiag, init_check, ssh_config};

/// A run that stands still, with rank 1 on node02 held in `phase`.
fn held(lab: &Lab, command: &str, phase: &str, flags: &str) -> (Running, Trap) {
    let trap = lab.trap(Action::Hold, 1, phase);
    let run = lab.start(&commdiag(lab, command, &format!("{flags} {}", trap.flags)));
    trap.await_sprung();
    assert!(lab.processes("node02").concat().contains("commdiag rank"));
    (run, trap)
}

#[test]
#[ignore = "needs root and the lab"]
fn success_and_a_killed_or_frozen_rank_or_agent() {
    let lab = Lab::up(3);
    for client in CLIENTS {
        init_check(&lab, &format!("--launcher {client}")).passes();
        lab.assert_nothing_left();
        for (action, code, phrase) in [
            (Action::KillRank, "rank-died", "SIGKILL in the init phase"),
            (Action::FreezeRank, "rank-stalled", "froze in the init phase"),
            (Action::KillAgent, "rank-died", "agent was killed by SIGKILL"),
            (Action::FreezeAgent, "rank-stalled", "agent froze"),
        ] {
            let flags = format!("--launcher {client} {}", lab.trap(action, 1, "init").flags);
            let report = init_check(&lab, &flags).in_under(15).fails();
            report.assert_blames("node02", code, phrase);
            assert_eq!(report.column("hosts", "status"), ["ok", "failed", "ok"], "{report}");
            lab.assert_nothing_left();
        }
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn ctrl_c() {
    let lab = Lab::up(3);
    for client in CLIENTS {
        let flags = format!("--launcher {client} --iface data0 --timeout 60s");
        let (run, _trap) = held(&lab, "ring-test", "destroy", &flags);
        lab.signal("INT");
        assert_eq!(run.finish().exits(130).report()["verdict"], "incomplete");
        lab.assert_nothing_left();
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_killed_controller() {
    let lab = Lab::up(3);
    for (client, config) in [("ssh2", ""), ("ssh", ""), ("auto", "Host node02\nProxyJump node01")] {
        ssh_config(&lab, config);
        let (_run, _trap) = held(&lab, "init-check", "init", &format!("--launcher {client}"));
        assert!(!lab.listeners("node01").is_empty());
        lab.signal("KILL");
        lab.assert_nothing_left();
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_killed_controller_while_a_jump_host_hangs() {
    let lab = Lab::up(2);
    ssh_config(&lab, "Host node02\nProxyJump node01");
    lab.tool("fault sshd-hang node01");
    let _run = lab.start(&commdiag(&lab, "init-check", "-H node02"));
    crate::support::within(crate::support::CLEAN_UP, || {
        let running = lab.processes("login").concat();
        if running.contains(" -W ") { Ok(()) } else { Err(running) }
    });
    lab.signal("KILL");
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn a_host_that_loses_power() {
    for client in CLIENTS {
        let lab = Lab::up(3);
        let (run, _trap) = held(&lab, "init-check", "init", &format!("--launcher {client}"));
        lab.tool("fault power-off node02");
        let report = run.finish().in_under(25).fails();
        report.assert_blames("node02", "unreachable", "stopped answering");
        assert_eq!(report.column("hosts", "status"), ["ok", "failed", "ok"], "{report}");
        // Only its links are down, so its agent must notice by itself.
        lab.assert_nothing_left();
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn an_idle_agent_is_small() {
    let lab = Lab::up(2);
    let (run, trap) = held(&lab, "init-check", "start", "");
    let kibibytes: u64 = lab.on("node01", "ps -o rss= $(pgrep -ox commdiag)").parse().unwrap();
    assert!(kibibytes * 1024 < 15_000_000, "{kibibytes} KiB");
    trap.release();
    run.finish().passes();
}

#[test]
#[ignore = "needs root and the lab"]
fn a_killed_shell_or_ssh_is_told_as_what_it_is() {
    let lab = Lab::up(3);
    let (run, _trap) = held(&lab, "init-check", "init", "");
    lab.on("node02", "kill -KILL $(pgrep -xf '/bin/sh -s')");
    run.finish().fails().assert_blames("node02", "rank-died", "connection to its agent closed");

    let (run, _trap) = held(&lab, "init-check", "init", "--launcher ssh");
    lab.on("login", "kill -KILL $(pgrep -f '^ssh .* node02')");
    let report = run.finish().fails();
    assert_eq!(report.verdicts(), ["ssh-launch-failure unknown"], "{report}");
    assert!(report.finding().to_string().contains("on this machine was killed by SIGKILL"));
    lab.assert_nothing_left();
}
