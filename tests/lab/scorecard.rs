//! Seeded scenarios with random faults, and healthy runs. docs/benchmarks.md has the full score.
//!
//! `SCENARIOS` and `HEALTHY_RUNS` set how many of each to play, and `FIRST_SEED` where to start.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;

use crate::support::Lab;
use crate::{commdiag, setting};

const MOST_HOSTS: usize = 24;

struct Scenario {
    hosts: usize,
    command: &'static str,
    /// Each as the lab plants it, and as it should be found.
    faults: Vec<(String, String)>,
}

impl Scenario {
    /// No host has two faults, and in a ring a faulty link is one of the ring's.
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let hosts = random.usize(4..=MOST_HOSTS);
        let command = if random.bool() { "ring-test" } else { "mesh-test" };
        let (mut free, mut faults): (Vec<usize>, _) = ((0..hosts).collect(), Vec::new());
        for _ in 0..random.usize(..=3) {
            random.shuffle(&mut free);
            let Some(first) = free.pop() else { break };
            let is_measured = |other: &usize| {
                command == "mesh-test" || [1, hosts - 1].contains(&other.abs_diff(first))
            };
            let partner = free.iter().position(is_measured);
            let kind = random.usize(..if partner.is_some() { 11 } else { 7 });
            let second = partner.filter(|_| kind >= 7).map_or(first, |at| free.remove(at));
            let [a, b] = [first, second].map(|index| format!("node{:02}", index + 1));
            faults.push(fault(kind, &a, &b, 2 * random.u32(10..=80)));
        }
        Self { hosts, command, faults }
    }
}

fn fault(kind: usize, a: &str, b: &str, megabits: u32) -> (String, String) {
    let firewall = format!("firewall-blocks-ephemeral-ports host {a} receive");
    match kind {
        0 => (format!("slow-tx {a} {megabits}mbit"), format!("slow host {a} send")),
        1 => (format!("slow-rx {a} {megabits}mbit"), format!("slow host {a} receive")),
        2 => (format!("slow-host {a} {megabits}mbit"), format!("slow host {a}")),
        3 => (format!("link-down {a}"), format!("unreachable host {a}")),
        4 => (format!("firewall {a} drop"), firewall),
        5 => (format!("firewall {a} reject"), firewall),
        6 => (format!("mtu-hole {a}"), format!("mtu-mismatch host {a}")),
        7 => (format!("slow-link {a} {b} {megabits}mbit"), format!("slow link {a} {b}")),
        8 => (format!("cut {a} {b}"), format!("unreachable link {} {}", a.min(b), a.max(b))),
        9 => (format!("loss {a} {b} 5"), format!("packet-loss link {a} {b}")),
        _ => (format!("corrupt {a} {b}"), format!("corrupt-data link {a} {b}")),
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn every_fault_is_found_and_none_invented() {
    let (lab, first) = (Lab::up(MOST_HOSTS), setting("FIRST_SEED", 0));
    let (mut planted, mut missed, mut invented, mut seconds) = (0, 0, 0, Vec::new());
    for seed in first..first + setting("SCENARIOS", 6) {
        let Scenario { hosts, command, faults } = Scenario::new(seed);
        lab.tool("heal");
        faults.iter().for_each(|(fault, _)| lab.tool(&format!("fault {fault}")));
        let flags = format!("-H node[01-{hosts:02}] --iface data0");
        let report = lab.measure(&commdiag(&lab, command, &flags)).report();

        let expected: BTreeSet<String> =
            faults.iter().map(|(_, finding)| finding.clone()).collect();
        let found: BTreeSet<String> = report.verdicts().into_iter().collect();
        planted += expected.len();
        missed += expected.difference(&found).count();
        invented += found.difference(&expected).count();
        seconds.extend(report["seconds"].as_f64());
        if found != expected {
            println!("seed {seed}: {command} on {hosts} hosts with {faults:?} gave {found:?}");
            report
                .list("findings")
                .iter()
                .for_each(|it| println!("    {} {}", it["message"], it["evidence"]));
        }
    }
    seconds.sort_by(f64::total_cmp);
    let (runs, median, longest) =
        (seconds.len(), seconds[seconds.len() / 2], seconds[seconds.len() - 1]);
    println!(
        "{runs} scenarios, {planted} faults: {missed} missed, {invented} invented; median {median:.1} s, longest {longest:.1} s"
    );
    assert!(planted > 0 && missed + invented == 0);
}

/// Runs `work` while a thread spins on every core.
fn with_busy_cores<T>(work: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let stopped = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !stopped.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let _stop = Stop(&stopped);
        work()
    })
}

#[test]
#[ignore = "needs root and the lab"]
fn a_healthy_cluster_raises_no_alarm() {
    let (shaped, unshaped) = (Lab::up(16), Lab::at_rate(7, "unshaped"));
    let kinds = [
        (&shaped, "ring-test", "--iface data0"),
        (&shaped, "mesh-test", "--iface data0"),
        (&unshaped, "ring-test", "--iface data0"),
        (&unshaped, "mesh-test", "--iface data0"),
        (&shaped, "ring-test", "-H localhost"),
    ];
    let (runs, mut alarms, mut noisy) = (setting("HEALTHY_RUNS", 10), 0, 0);
    for (number, (lab, command, flags)) in (0..runs).zip(kinds.iter().cycle()) {
        let run = || lab.measure(&commdiag(lab, command, flags)).report();
        let busy = number % 2 == 1;
        let report = if busy { with_busy_cores(run) } else { run() };
        noisy += report.list("links").iter().filter(|link| link["noisy"] == true).count();
        if report["verdict"] != "pass" || !report.verdicts().is_empty() {
            println!("{command} {flags} on {} hosts, busy: {busy}: {report}", lab.nodes.len());
            alarms += 1;
        }
    }
    println!("{runs} healthy runs: {alarms} false alarms; {noisy} rates were marked as noisy");
    assert_eq!(alarms, 0);
}
