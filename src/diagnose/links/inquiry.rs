//! One pass over a set of links: the screen, then whatever its results call for.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::evidence::Evidence;
use super::planner::Planner;
use super::reading::Norm;
use super::trial::{Measurement, Observation, Order, Probe, Trial};
use crate::cluster::Limits;
use crate::diagnose::topology::{Plane, Topology};
use crate::units::{Link, Rank};

/// Each failure costs a whole wait. After this many in a row, a rank's other links are put off
/// until it is known whether the rank itself is the cause.
const FAILURES_TO_PUT_OFF: usize = 3;

/// Links to try at the same time.
pub struct Round {
    pub orders: Vec<Order>,
    /// It is part of the first screen.
    pub is_screen: bool,
}

pub struct Inquiry {
    /// The links that were asked for. Any others are tried to locate a fault.
    pub(super) planned: Vec<Link>,
    pub(super) limits: Limits,
    pub(super) trials: BTreeMap<Link, (Plane, Vec<Trial>)>,
    /// The largest packet that passed, and the sender's MTU.
    pub(super) packet_sizes: HashMap<Link, (usize, usize)>,
    /// How often each link was ordered, which bounds the inquiry whatever the results.
    pub(super) asked: HashMap<Link, usize>,
    /// The rounds of the screen, as they ran.
    pub(super) screened: Vec<Vec<Link>>,
    pub(super) put_off: Vec<Link>,
    /// Rates in a second run of a screen's round, kept apart from the trials.
    pub(super) replays: HashMap<Link, Measurement>,
    /// The retests that are made only once.
    pub(super) done_once: HashSet<Once>,
    to_screen: VecDeque<Vec<Link>>,
    to_retest: VecDeque<Vec<Order>>,
    failures_in_a_row: HashMap<Rank, usize>,
    round: usize,
    alone: bool,
    replaying: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Once {
    SecondOpinion(Plane),
    PacketSize(Link),
    Chords,
    Calibration,
    Replays,
}

impl Inquiry {
    pub fn new(topology: &Topology, planned: Vec<Link>, limits: Limits) -> Self {
        Self {
            to_screen: topology.rounds(planned.iter().copied()).into(),
            planned,
            limits,
            trials: BTreeMap::new(),
            packet_sizes: HashMap::new(),
            asked: HashMap::new(),
            screened: Vec::new(),
            put_off: Vec::new(),
            replays: HashMap::new(),
            done_once: HashSet::new(),
            to_retest: VecDeque::new(),
            failures_in_a_row: HashMap::new(),
            round: 0,
            alone: false,
            replaying: false,
        }
    }

    pub fn planned(&self) -> &[Link] {
        &self.planned
    }

    pub(super) fn evidence<'a>(&'a self, topology: &'a Topology, norm: Norm) -> Evidence<'a> {
        Evidence::weigh(topology, &self.trials, &self.limits, norm)
    }

    /// Notes what the round in progress saw of a link.
    pub fn record(
        &mut self,
        topology: &Topology,
        Order { link, probe }: Order,
        observation: Observation,
    ) {
        match (probe, observation, topology.plane(link)) {
            (_, Observation::Measured(measurement), _) if self.replaying => {
                self.replays.insert(link, measurement);
            }
            (_, Observation::LargestPacket { passes, mtu }, _) => {
                self.packet_sizes.insert(link, (passes, mtu));
                // Packets that vanish by their size confirm a stall better than a second one would.
                let stall = self.trials.get_mut(&link).and_then(|(_, trials)| trials.last_mut());
                stall
                    .filter(|_| (1..mtu).contains(&passes))
                    .into_iter()
                    .for_each(|trial| trial.probe = probe);
            }
            (Probe::PacketSize, ..) | (.., None) => {}
            (_, mut observation, Some(plane)) => {
                // Over loopback there is no link, only the CPU.
                if let (Observation::Measured(measured), Plane::Inside(_, None)) =
                    (&mut observation, plane)
                {
                    measured.cpu_limited = true;
                }
                let trial = Trial { probe, round: self.round, alone: self.alone, observation };
                for rank in [link.from, link.to] {
                    let failures = self.failures_in_a_row.entry(rank).or_default();
                    *failures = if trial.fault().is_some() { *failures + 1 } else { 0 };
                }
                self.trials.entry(link).or_insert((plane, Vec::new())).1.push(trial);
            }
        }
    }

    /// What to try next among the `fit` ranks, in order. `None` when the evidence is complete.
    pub fn next(&mut self, topology: &Topology, fit: &[Rank]) -> Option<Round> {
        let round = match self.next_screen() {
            Some(links) => {
                let orders = links.into_iter().map(|link| Order { link, probe: Probe::Screen });
                Round { orders: orders.collect(), is_screen: true }
            }
            None => Round { orders: self.next_retest(topology, fit)?, is_screen: false },
        };
        round.orders.iter().for_each(|order| *self.asked.entry(order.link).or_default() += 1);
        (self.round, self.alone) = (self.round + 1, round.orders.len() == 1);
        Some(round)
    }

    fn next_screen(&mut self) -> Option<Vec<Link>> {
        loop {
            let is_failing =
                |rank| self.failures_in_a_row.get(&rank).is_some_and(|&n| n >= FAILURES_TO_PUT_OFF);
            // A link can have its result already, from a trial of its reverse that held for both.
            let untried = self
                .to_screen
                .pop_front()?
                .into_iter()
                .filter(|link| !self.trials.contains_key(link));
            let (later, now): (Vec<_>, Vec<_>) =
                untried.partition(|link| is_failing(link.from) || is_failing(link.to));
            self.put_off.extend(later);
            if !now.is_empty() {
                self.screened.push(now.clone());
                return Some(now);
            }
        }
    }

    fn next_retest(&mut self, topology: &Topology, fit: &[Rank]) -> Option<Vec<Order>> {
        if self.to_retest.is_empty() {
            let evidence = self.evidence(topology, Norm::Median);
            let mut planner = Planner::new(self, &evidence, fit);
            let retests = planner.retests();
            let replays = if retests.is_empty() { planner.replays() } else { Vec::new() };
            let done_once = planner.done_once;
            self.done_once.extend(done_once);
            self.replaying = retests.is_empty();
            self.to_retest = retests.into_iter().chain(replays).collect();
        }
        self.to_retest.pop_front()
    }
}
