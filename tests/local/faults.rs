//! A rank or an agent that is killed or frozen, in each phase.

use serde_json::json;

use crate::reports::masked;
use crate::support::{Action, CLEAN_UP, Report, Running, Sandbox, Trap, text, within};
use crate::{INIT_CHECK, RING_TEST};

fn run_with(action: Action, rank: usize, phase: &str) -> Report {
    let sandbox = Sandbox::new();
    let trap = Trap::new(sandbox.path(), action, rank, phase);
    let command = if phase == "measure" { RING_TEST } else { INIT_CHECK };
    let outcome = sandbox.run(&format!("{command} {}", trap.flags));
    trap.await_sprung();
    sandbox.assert_nothing_left();
    outcome.in_under(20).fails()
}

/// Only the root works in the rendezvous.
fn culprit_in(phase: &str) -> usize {
    if phase == "rendezvous" { 0 } else { 2 }
}

fn rank_fault(action: Action, code: &str, phase: &str) {
    let culprit = culprit_in(phase);
    let report = run_with(action, culprit, phase);
    let finding = report.finding();
    assert_eq!(finding["code"], code, "{report}");
    assert_eq!(finding["blame"]["ranks"], json!([culprit]), "{report}");
    assert_eq!(report["ranks"][culprit]["phase"], phase, "{report}");
    let others = report.list("ranks").iter().filter(|rank| rank["rank"] != culprit);
    assert!(others.clone().all(|rank| rank["status"] != "failed"), "{report}");
    if phase != "measure" {
        assert!(others.clone().all(|rank| rank["phase"] == "done"), "not retested: {report}");
    }
    if ["rendezvous", "init", "first-transfer"].contains(&phase) {
        assert!(text(&finding["evidence"][0]).contains("only waited"), "{report}");
    }
}

fn agent_fault(action: Action, code: &str, phase: &str) {
    let culprit = culprit_in(phase);
    let report = run_with(action, culprit, phase);
    assert_eq!(report.finding()["code"], code, "{report}");
    report.assert_blames("localhost", code, "agent");
    assert_eq!(report["ranks"][culprit]["phase"], phase, "{report}");
    assert_eq!(report.column("hosts", "status"), ["failed"]);
}

macro_rules! in_each_phase {
    ($($module:ident $phase:literal)*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn rank_killed() {
                rank_fault(Action::KillRank, "rank-died", $phase);
            }

            #[test]
            fn rank_frozen() {
                rank_fault(Action::FreezeRank, "rank-stalled", $phase);
            }

            #[test]
            fn agent_killed() {
                agent_fault(Action::KillAgent, "rank-died", $phase);
            }

            #[test]
            fn agent_frozen() {
                agent_fault(Action::FreezeAgent, "rank-stalled", $phase);
            }
        }
    )*};
}

in_each_phase! {
    start "start" load "load" device "device" rendezvous "rendezvous" init "init"
    first_transfer "first-transfer" measure "measure" destroy "destroy"
}

/// As in a call into a driver: no signal shows that the rank is stuck.
#[test]
fn a_rank_that_hangs_is_ended_at_the_deadline() {
    for phase in ["load", "init"] {
        let sandbox = Sandbox::new();
        let trap = Trap::new(sandbox.path(), Action::Hold, 2, phase);
        let outcome = sandbox.run(&format!("{INIT_CHECK} --timeout 2s {}", trap.flags));
        let report = outcome.in_under(10).fails();
        assert_eq!(report.finding()["code"], "rank-stalled", "{report}");
        assert_eq!(report.column("ranks", "status"), ["ok", "ok", "failed", "ok"], "{report}");
        sandbox.assert_nothing_left();
    }
}

#[test]
fn the_table_leads_with_the_verdict_and_the_finding() {
    let sandbox = Sandbox::new();
    let trap = Trap::new(sandbox.path(), Action::KillRank, 0, "rendezvous");
    let outcome = sandbox.run(&format!("init-check --backend tcp {}", trap.flags)).exits(1);
    let (lead, _ranks) = outcome.table().split_once("\n# ").unwrap();
    masked(|| insta::assert_snapshot!("rank_killed", lead));
}

#[test]
fn a_rank_that_is_late_is_named_while_the_run_waits_for_it() {
    let sandbox = Sandbox::new();
    let trap = Trap::new(sandbox.path(), Action::Hold, 2, "device");
    let line = format!("init-check --backend tcp --timeout 60s {}", trap.flags);
    let running = Running::start(&mut sandbox.command(&line));
    let said = "waiting for rank 2 (localhost), still in the device phase\n";
    within(CLEAN_UP, || (running.stderr() == said).then_some(()).ok_or(running.stderr()));
    trap.release();
    running.finish().exits(0);
}
