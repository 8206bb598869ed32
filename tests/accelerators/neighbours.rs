//! Two runs that want the same devices, and what a run leaves to the next.

use std::fs;

use nix::sys::signal::Signal;

use crate::checks::clean;
use crate::cluster::Cluster;
use crate::machine::{A2, H100, Machine};
use crate::support::{Action, CLEAN_UP, Running, Trap, within};

fn start(machine: &Machine, line: &str) -> Running {
    Running::start(&mut machine.command(&format!("{line} --format json")))
}

#[test]
fn a_second_run_leaves_the_devices_to_the_first() {
    for host in [H100, A2] {
        let machine = Machine::new(host);
        let trap = Trap::new(machine.path(), Action::Hold, 1, "first-transfer");
        let first = start(&machine, &format!("init-check {}", trap.flags));
        trap.await_sprung();
        let second = start(&machine, "ring-test").finish().exits(2).report();
        assert_eq!(second.finding()["code"], "stale-process-holds-device", "{second}");
        assert_eq!(second.column("ranks", "status"), ["untested"; 4]);
        trap.release();
        clean(machine.finish(first));
    }
}

#[test]
fn two_runs_that_start_together_find_no_fault_but_each_other() {
    for host in [H100, A2] {
        for command in ["init-check", "ring-test"] {
            let machine = Machine::new(host);
            for outcome in [start(&machine, command), start(&machine, command)].map(Running::finish)
            {
                let report = outcome.report();
                let causes = ["hccl-port-in-use ", "stale-process-holds-device ", "not-tested "];
                let is_of_sharing = |it: &String| causes.iter().any(|cause| it.starts_with(cause));
                assert!(report.verdicts().iter().all(is_of_sharing), "{host}, {command}: {report}");
                assert!(report.list("drain_hosts").is_empty(), "{host}, {command}: {report}");
            }
        }
    }
}

#[test]
fn no_file_stays_when_the_agent_or_the_controller_is_killed() {
    for action in [Action::KillAgent, Action::FreezeAgent, Action::Hold] {
        let machine = Machine::new(H100);
        let trap = Trap::new(machine.path(), action, 1, "init");
        let flags = format!("--rendezvous file --rendezvous-path tmp {}", trap.flags);
        let running = start(&machine, &format!("init-check {flags}"));
        let files = || fs::read_dir(machine.path().join("tmp")).unwrap().count();
        trap.await_sprung();
        if let Action::Hold = action {
            assert!(files() >= 5, "a folder for each rank, and the rendezvous");
            running.signal(Signal::SIGKILL);
        }
        running.finish();
        within(CLEAN_UP, || (files() == 0).then_some(()).ok_or(format!("{action:?}: {}", files())));
        machine.sandbox.assert_nothing_left();
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_host_whose_disks_others_have_filled_still_passes() {
    for host in [H100, A2] {
        let cluster = Cluster::up(2, &format!("{host}; devices=2; state=/var/tmp/state"));
        for folder in ["/home", "/tmp"] {
            cluster.lab.tool(&format!("fault no-room node02 {folder}"));
        }
        cluster.run("init-check").passes();
    }
}
