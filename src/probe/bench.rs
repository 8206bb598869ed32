//! `bench`: takes verified communicators through a sweep of sizes, and through a burn-in.

use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::Session;
use super::jobs::Outcome;
use super::rendezvous::Group;
use crate::cluster::HandshakeOptions;
use crate::diagnose::bench::{Plan, Row, Window, Windows};
use crate::launch::Halt;
use crate::protocol::bench::{Order, Reply, Timing, Trial};
use crate::protocol::{Answer, BackendKind, Fault, Phase, Step};
use crate::report::spell_size;
use crate::units::{Rank, Seconds};

const WINDOW: Duration = Duration::from_millis(500);
/// With fewer, a stall could not be told from a slow window.
const FEWEST_IN_A_WINDOW: usize = 3;
/// Each buffer may have this much of the free memory. The rest is the library's and the host's.
const SHARE_OF_MEMORY: f64 = 0.4;

pub struct BenchTest(pub Plan);

/// The slowest world's row and each world's timings, or why the library refused.
type Timed = Result<(Row, Vec<Vec<Timing>>), String>;

/// Why a sweep ended early.
enum Stop {
    Halt(Halt),
    /// The record says why.
    Given,
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

/// Communicators that run the same sizes side by side, such as one on each interface.
struct Sweeper<'a, 'b> {
    session: &'a mut Session<'b>,
    plan: &'a Plan,
    worlds: &'a [&'a Group],
    /// For each world, how it broke.
    failures: Vec<Option<Outcome>>,
    /// For each world, the first wrong data of each rank.
    wrong: Vec<Vec<(Rank, Fault)>>,
    /// What the ranks are doing, for the note that says where they stopped.
    doing: String,
}

impl Session<'_> {
    pub(super) fn bench(&mut self, BenchTest(plan): &BenchTest) -> Result<(), Halt> {
        self.record.timings.plan = Some(plan.clone());
        let options = HandshakeOptions { waits_for_devices: true, ..HandshakeOptions::default() };
        self.form_communicators(&options, Some(plan))
    }

    /// Gives the failure of each of `worlds`, if it had one.
    pub(super) fn sweep(
        &mut self,
        plan: &Plan,
        worlds: &[&Group],
    ) -> Result<Vec<Option<Outcome>>, Halt> {
        if worlds.len() > 1 {
            let what = format!(
                "{} communicators ran side by side, and each size shows the slowest",
                worlds.len()
            );
            let fix = "To time one alone, choose it with --iface or --hosts.";
            self.record.timings.remarks.push((what, fix));
        }
        let (failures, wrong) = worlds.iter().map(|_| (None, Vec::new())).unzip();
        let doing = "before its first size".to_owned();
        let mut sweeper = Sweeper { session: self, plan, worlds, failures, wrong, doing };
        let ending = sweeper.run();
        let Sweeper { failures, wrong, .. } = sweeper;
        let failure = |(failure, faults): (Option<Outcome>, Vec<_>)| match failure {
            Some(Outcome::Broke { phase, faults: later }) => {
                Some(Outcome::Broke { phase, faults: [faults, later].concat() })
            }
            _ if faults.is_empty() => failure,
            _ => Some(Outcome::Broke { phase: Phase::Measure, faults }),
        };
        let failures = failures.into_iter().zip(wrong).map(failure).collect_vec();
        match ending {
            Err(Stop::Halt(halt)) => {
                // Wrong data that was seen is a fault, however the run ends.
                let broken = worlds.iter().zip(failures);
                self.record.breakdowns.extend(broken.filter_map(|(it, end)| it.breakdown(end?)));
                Err(halt)
            }
            _ => Ok(failures),
        }
    }
}

impl Sweeper<'_, '_> {
    fn run(&mut self) -> Result<(), Stop> {
        let (plan, sizes) = (self.plan, self.sizes()?);
        let Some(&largest) = sizes.last() else { return Ok(()) };
        let workload = plan.workload;
        self.order(|members| Order::Prepare { workload, count: plan.count(largest, members) })?;

        let (mut placements, mut refusal) = (vec![false, true], String::new());
        self.session.progress.begin("timing sizes", sizes.len());
        for size in sizes {
            for in_place in placements.clone() {
                let placement = if in_place { "in place" } else { "out of place" };
                self.doing = format!("at {} {placement}", spell_size(size as u64));
                match self.time(size, self.trial(size, in_place))? {
                    Ok((row, _)) => self.session.record.timings.rows.push(row),
                    Err(reason) => {
                        placements.retain(|&it| it != in_place);
                        refusal = format!("{workload}: {reason}");
                    }
                }
            }
            self.session.progress.advance(1);
        }
        match placements[..] {
            [] => {
                self.leave_undone(refusal, "Choose a collective, type and operation that it has.")
            }
            [_] => drop(self.session.record.skipped.insert(refusal)),
            _ => {}
        }
        match plan.burn_in.zip(placements.first()) {
            // Wrong data has to be looked into now, not hours from now.
            Some((duration, &in_place)) if !self.has_wrong_data() => {
                self.burn_in(largest, in_place, duration)
            }
            _ => Ok(()),
        }
    }

    fn leave_undone(&mut self, what: String, fix: &'static str) {
        self.session.record.undone.push((what, fix));
    }

    fn has_wrong_data(&self) -> bool {
        self.wrong.iter().any(|faults| !faults.is_empty())
    }

    /// Those that fit in memory, and that round to a new number of elements above zero.
    fn sizes(&mut self) -> Result<Vec<usize>, Stop> {
        let (plan, members) = (self.plan, self.worlds.iter().map(|it| it.members.len()));
        let (fewest, most) = members.minmax().into_option().ok_or(Stop::Given)?;
        if let Some(root) = plan.workload.collective.root().filter(|&root| root >= fewest) {
            let what = format!("there is no rank {root} to be the root, so nothing was timed");
            self.leave_undone(what, "Give -r a rank of this job.");
            return Err(Stop::Given);
        }
        let sizes = plan.sizes().filter(|&size| plan.count(size, most) > 0);
        let mut sizes =
            sizes.dedup_by(|&a, &b| plan.count(a, most) == plan.count(b, most)).collect_vec();
        if sizes.is_empty() {
            let what = format!(
                "every size rounds down to nothing among {most} ranks, so nothing was timed"
            );
            self.leave_undone(what, "Raise -e to 16 bytes for each rank, or more.");
        }
        if let Some((room, rank)) = self.least_room()?
            && let Some(first) = sizes.iter().position(|&size| size > room)
        {
            let what = format!(
                "sizes from {} up were left out, as {} has too little free memory",
                spell_size(sizes[first] as u64),
                self.session.record.describe([rank])
            );
            self.leave_undone(what, "Lower -e, or free that memory.");
            sizes.truncate(first);
        }
        Ok(sizes)
    }

    /// The largest buffer that every rank has room for, and the rank that sets that limit.
    fn least_room(&mut self) -> Result<Option<(usize, Rank)>, Stop> {
        let replies = self.order(|_| Order::AskRoom)?;
        let Session { record, request, .. } = &*self.session;
        let is_shared = record.backend == BackendKind::Tcp || request.share_device;
        let ranks = self.worlds.iter().flat_map(|world| &world.members);
        let room = |(reply, &rank): (Reply, &Rank)| {
            let Reply::Room(Some(free)) = reply else { return None };
            let sharers =
                if is_shared { record.ranks_on(record.ranks[rank.0].host).count() } else { 1 };
            Some(((free as f64 * SHARE_OF_MEMORY) as usize / sharers, rank))
        };
        Ok(replies.into_iter().flatten().zip(ranks).filter_map(room).min())
    }

    /// For every world, but for its count.
    fn trial(&self, size: usize, in_place: bool) -> Trial {
        let members = self.worlds.iter().map(|it| it.members.len()).max().unwrap_or(1);
        let settings = self.plan.settings;
        Trial {
            count: 0,
            in_place,
            warm_ups: settings.warm_ups,
            iterations: settings.iterations,
            checks: settings.checks,
            is_window: false,
            patience: self.session.deadlines().sweep_patience(members, size),
        }
    }

    fn time(&mut self, size: usize, trial: Trial) -> Result<Timed, Stop> {
        let plan = self.plan;
        let trial = |members| Trial { count: plan.count(size, members), ..trial };
        let (mut rows, mut timings) = (Vec::new(), Vec::new());
        for (index, replies) in self.order(|it| Order::Time(trial(it)))?.into_iter().enumerate() {
            let (members, mut of_world) = (&self.worlds[index].members, Vec::new());
            for (reply, &rank) in replies.into_iter().zip(members) {
                let mut timing = match reply {
                    Reply::Timed(timing) => timing,
                    Reply::Unsupported(reason) => return Ok(Err(reason)),
                    Reply::Room(_) | Reply::Ready => return Ok(Err("no timing came".to_owned())),
                };
                if let Some(fault) = timing.first_wrong.take()
                    && self.wrong[index].iter().all(|(known, _)| *known != rank)
                {
                    let message = format!("{}, {fault}", self.doing);
                    self.wrong[index].push((rank, Fault { message, ..fault }));
                }
                of_world.push(timing);
            }
            rows.push(Row::new(plan, &trial(members.len()), members, &of_world));
            timings.push(of_world);
        }
        Ok(Ok((Row::worst(rows).ok_or(Stop::Given)?, timings)))
    }

    /// Gives each rank's reply. `order` is given the number of ranks in a world.
    fn order(&mut self, order: impl Fn(usize) -> Order) -> Result<Vec<Vec<Reply>>, Stop> {
        let job = |world: &&Group| world.job(|_| vec![Step::Bench(order(world.members.len()))]);
        let outcomes = self.session.run_jobs(0, self.worlds.iter().map(job).collect())?;
        let reply = |answers: Vec<Answer>| match answers.into_iter().next() {
            Some(Answer::Bench(reply)) => reply,
            _ => Reply::Ready,
        };
        let mut replies = Vec::new();
        for (outcome, failure) in outcomes.into_iter().zip(&mut self.failures) {
            match outcome.answers() {
                Ok(answers) => replies.push(answers.into_iter().map(reply).collect()),
                Err(outcome) => *failure = Some(outcome),
            }
        }
        if replies.len() == self.worlds.len() {
            return Ok(replies);
        }
        let (what, fix) =
            (format!("the run stopped {}", self.doing), "Mend the fault, and run it again.");
        match replies.is_empty() {
            true => self.session.record.timings.remarks.push((what, fix)),
            // The other worlds are sound, but their ranks have not passed.
            false => self.leave_undone(what, fix),
        }
        Err(Stop::Given)
    }

    fn burn_in(&mut self, size: usize, in_place: bool, duration: Duration) -> Result<(), Stop> {
        let timings = &mut self.session.record.timings;
        let Some(last) = timings.rows.last().map(|row| row.result.clone()) else { return Ok(()) };
        let tolerance = self.session.request.limits.tolerance;
        let (began, start) = (SystemTime::now(), self.session.fleet.now());
        timings.burn_in = Some(Windows { began, bytes: last.bytes, tolerance, all: Vec::new() });
        self.session.progress.begin("burning in", duration.as_secs() as usize);

        let (mut now, mut each) = (Duration::ZERO, last.seconds.0);
        while now < duration && !self.has_wrong_data() {
            let iterations =
                ((WINDOW.as_secs_f64() / each.max(1e-6)) as usize).max(FEWEST_IN_A_WINDOW);
            let trial =
                Trial { warm_ups: 0, iterations, is_window: true, ..self.trial(size, in_place) };
            let at = humantime::format_rfc3339_seconds(began + now);
            self.doing = format!("at {at}, {} into the burn-in", Seconds::from(now));
            let (row, timings) = self.time(size, trial)?.map_err(|reason| {
                self.leave_undone(format!("the burn-in stopped: {reason}"), "Run it again.");
                Stop::Given
            })?;
            let before = std::mem::replace(&mut now, self.session.fleet.now() - start);
            let window = Window::new([before, now], iterations, &row.result, &timings);
            if let Some(windows) = &mut self.session.record.timings.burn_in {
                windows.all.push(window);
            }
            self.session.progress.advance((now.as_secs() - before.as_secs()) as usize);
            each = row.result.seconds.0;
        }
        Ok(())
    }
}
