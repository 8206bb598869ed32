//! Seeded runs with a process killed or frozen, or a link cut, at a random moment.
//!
//! `CHAOS_RUNS` sets how many to play, `FIRST_SEED` where to start, and `LABS` how many at once.

mod fault;
mod judge;
mod processes;

use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;

use crate::support::{Lab, Running};
use crate::{CLIENTS, setting};
use fault::Fault;
use judge::Run;

const MOST_HOSTS: usize = 6;
/// Slow enough to cost little CPU.
const RATE: &str = "40mbit";
/// From the fault to the end of the run.
const DEADLINE: Duration = Duration::from_secs(45);
/// The silence that agents bear (6 s, or the `--timeout` of `launch`), and their time to leave.
const LEAVING: Duration = Duration::from_secs(8 + 5);
/// A host whose network is back learns of a closed connection when TCP next resends.
const RESENDING: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(5);

/// Each with the flags that follow its hosts.
const COMMANDS: [(&str, &str); 7] = [
    ("init-check", TEST),
    ("ring-test", TEST),
    ("mesh-test", TEST),
    ("bench all-reduce -b 32K -e 256K -n 4 -w 1", TEST),
    ("preflight", TEST),
    ("triage", TEST),
    ("launch", JOB),
];
const TEST: &str = "--backend tcp --iface data0 --format json";
/// It prints for a second, and has a child that would stay.
const JOB: &str = r#"--timeout 8s -- perl -e '$| = 1; system "sleep 600 >/dev/null 2>&1 &";
    for (1 .. 10) { select undef, undef, undef, 0.1; print "$_\n" }'"#;

struct Scenario {
    command: &'static str,
    hosts: usize,
    client: &'static str,
    /// The fault's host has yet to get the agent.
    is_cold: bool,
    fault: Fault,
    /// As a share of the time that a healthy run takes.
    moment: f64,
}

impl Scenario {
    /// With its command line.
    fn new(seed: u64) -> (Self, String) {
        let mut random = Rng::with_seed(seed);
        let (command, flags) = COMMANDS[seed as usize % COMMANDS.len()];
        let (hosts, client) = (random.usize(3..=MOST_HOSTS), random.choice(CLIENTS).unwrap());
        let fault = Fault::random(&mut random, hosts, flags == JOB, client == "ssh");
        let (is_cold, moment) = (random.u8(..8) == 0, random.f64());
        // nsenter would stop with its child, so a shell stands between them.
        let line = format!(
            r#"sh -c '"$@"; exit' sh commdiag {command} -H node[01-{hosts:02}] --launcher {client} {flags}"#
        );
        (Self { command, hosts, client, is_cold, fault, moment }, line)
    }
}

/// A run whose controller has been seen to start.
struct Started {
    running: Running,
    at: Instant,
    traffic: Vec<u64>,
}

struct Player<'a> {
    lab: &'a Lab,
    scenario: &'a Scenario,
    line: &'a str,
}

impl Player<'_> {
    fn hosts(&self) -> impl Iterator<Item = &str> {
        self.lab.nodes[..self.scenario.hosts].iter().map(String::as_str)
    }

    /// The bytes that each host has received and sent on its data link, by its kernel's count.
    fn traffic(&self) -> Vec<u64> {
        let of_host = |host| {
            let table = std::fs::read_to_string(self.lab.init_of(host).join("net/dev")).unwrap();
            let figures = table.split_once("data0:").unwrap().1.split_whitespace().collect_vec();
            [0, 8].map(|column| figures[column].parse::<u64>().unwrap())
        };
        self.hosts().flat_map(of_host).collect()
    }

    fn start(&self) -> Started {
        if self.scenario.is_cold {
            self.lab.on(&self.scenario.fault.node, "rm -rf .cache/commdiag");
        }
        let (traffic, mut running) = (self.traffic(), self.lab.start(self.line));
        while !processes::controller_runs(self.lab) && !running.has_ended() {
            sleep(POLL);
        }
        Started { running, at: Instant::now(), traffic }
    }

    fn finish(&self, started: Started) -> Run {
        let mut outcome = started.running.finish();
        outcome.took = started.at.elapsed();
        let moved = self.traffic().into_iter().zip(started.traffic).map(|(now, then)| now - then);
        Run { outcome, moved: moved.collect() }
    }

    /// Whether what `list` gives is gone from all hosts within `limit`.
    fn await_gone(
        &self,
        limit: Duration,
        list: impl Fn(&str) -> Vec<String>,
    ) -> Result<(), String> {
        let began = Instant::now();
        for host in self.hosts().chain(["login"]) {
            while let left @ [_, ..] = &list(host)[..] {
                if began.elapsed() > limit {
                    return Err(format!("left on {host}: {left:?}"));
                }
                sleep(Duration::from_millis(200));
            }
        }
        Ok(())
    }

    /// `None` if the run was over before the fault was in place.
    fn disturb(&self, moment: Duration) -> Result<Option<Run>, String> {
        let (lab, fault, mut started) = (self.lab, &self.scenario.fault, self.start());
        sleep(moment);
        let mut planted = None;
        while planted.is_none() && !started.running.has_ended() {
            sleep(POLL);
            planted = fault.plant(lab);
        }
        let Some(planted) = planted else { return Ok(None) };

        if let Some(time) = fault.lasts {
            sleep(time);
            planted.lift(lab);
        }
        let began = Instant::now();
        while !started.running.has_ended() {
            if began.elapsed() > DEADLINE {
                let running = self.hosts().map(|host| lab.processes(host)).collect_vec();
                return Err(format!("it hangs, with {running:?}\n{}", started.running.stderr()));
            }
            sleep(10 * POLL);
        }
        let run = self.finish(started);
        // Only sshd's session and its shell may wait for the fault to end.
        self.await_gone(LEAVING, |host| processes::workers(lab, host))?;
        planted.lift(lab);
        self.await_gone(RESENDING, |host| {
            [lab.processes(host), lab.listeners(host), lab.litter(host)].concat()
        })?;
        Ok(planted.has_landed.then_some(run))
    }

    /// How the run ended, and how often the fault had come too late.
    fn play(&self) -> Result<(Run, usize), String> {
        // It also shows that the run before has left the cluster fit.
        let healthy = self.finish(self.start());
        if healthy.outcome.status != Some(0) {
            return Err(format!("the healthy run failed: {healthy}"));
        }
        let mut moment = healthy.outcome.took.mul_f64(self.scenario.moment);
        for misses in 0..12 {
            if let Some(run) = self.disturb(moment)? {
                let verdict = run.judge(&healthy, &self.scenario.fault);
                return verdict.map_err(|wrong| format!("{wrong}: {run}")).map(|()| (run, misses));
            }
            moment = moment.mul_f64(0.7);
        }
        Err("the fault never landed".to_owned())
    }
}

fn new_lab() -> Lab {
    let lab = Lab::at_rate(MOST_HOSTS, RATE);
    // The upload is not to count in the time of a run that finds the agent there.
    crate::init_check(&lab, "--timeout 60s").passes();
    lab
}

#[test]
#[ignore = "needs root and the lab"]
fn no_run_hangs_passes_wrongly_or_leaves_anything() {
    let (first, runs) = (setting("FIRST_SEED", 0), setting("CHAOS_RUNS", 12));
    let (seeds, began) = (Mutex::new(first..first + runs), Instant::now());
    let work = || {
        let (mut lab, mut results) = (None, Vec::new());
        while let Some(seed) = { seeds.lock().unwrap().next() } {
            let (scenario, line) = Scenario::new(seed);
            let player =
                Player { lab: lab.get_or_insert_with(new_lab), scenario: &scenario, line: &line };
            let result = player.play();
            match &result {
                Ok((run, _)) => println!("seed {seed}: {scenario}: {}", run.summary()),
                Err(wrong) => {
                    println!("seed {seed}: {scenario}: WRONG: {wrong}");
                    lab = None;
                }
            }
            results.push(result);
        }
        results
    };
    let results = thread::scope(|scope| {
        let workers = (0..setting("LABS", 3)).map(|_| scope.spawn(work)).collect_vec();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect_vec()
    });

    let right = results.iter().flatten().collect_vec();
    let statuses = right.iter().flat_map(|(run, _)| run.outcome.status).counts();
    println!(
        "{runs} runs in {:.0?}: {} wrong; by exit status {:?}; longest {:.1?}; {} faults came too late and were played again",
        began.elapsed(),
        results.len() - right.len(),
        statuses.iter().sorted().collect_vec(),
        right.iter().map(|(run, _)| run.outcome.took).max().unwrap_or_default(),
        right.iter().map(|(_, misses)| misses).sum::<usize>(),
    );
    assert_eq!(right.len() as u64, runs);
    assert!(runs < 10 || statuses.keys().any(|&status| status != 0), "no fault had any effect");
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { command, hosts, client, is_cold, fault, moment } = self;
        let (name, cold) =
            (command.split(' ').next().unwrap(), if *is_cold { ", cold" } else { "" });
        write!(f, "{name} on {hosts} hosts by {client}{cold}, {fault} at {:.0}%", 100.0 * moment)
    }
}
