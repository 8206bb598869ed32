//! Decides what to measure next: screen every link, confirm the suspects, locate their faults.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::evidence::{
    Care, End, Evidence, LinkFault, Measurement, PARTNERS_TO_CONVICT, Symptom, Trial,
};
use super::topology::{Class, Topology, ring_of};
use crate::units::{Link, Rank};

/// The most partners that an end is tried with before the evidence is called undecided.
const MOST_PARTNERS: usize = 6;

/// Rounds to run one after another.
#[derive(Debug)]
pub struct Batch {
    pub care: Care,
    pub rounds: Vec<Vec<Link>>,
}

pub struct Inquiry {
    /// The links that were asked for. Any others are measured to locate a fault.
    pub planned: Vec<Link>,
    pub(super) tolerance: Option<f64>,
    pub(super) trials: BTreeMap<Link, Vec<Trial>>,
    /// How often each link was handed out, which bounds the inquiry whatever the results.
    asked: BTreeMap<Link, usize>,
    dead_classes_checked: HashSet<Class>,
}

impl Inquiry {
    /// With no `tolerance`, it asks only whether data gets through intact.
    pub fn new(planned: Vec<Link>, tolerance: Option<f64>) -> Self {
        let (trials, asked, dead_classes_checked) = Default::default();
        Self { planned, tolerance, trials, asked, dead_classes_checked }
    }

    pub fn record(
        &mut self,
        link: Link,
        care: Care,
        alone: bool,
        result: Result<Measurement, LinkFault>,
    ) {
        self.trials.entry(link).or_default().push(Trial { care, alone, result });
    }

    pub fn tried_ranks(&self) -> impl Iterator<Item = Rank> {
        self.trials.keys().flat_map(|link| [link.from, link.to])
    }

    pub(super) fn evidence(&self, topology: &Topology) -> Evidence<'_> {
        Evidence::weigh(topology, &self.trials, self.tolerance)
    }

    /// The ranks that must stay out for the rest to form a communicator.
    pub fn implicated(&self, topology: &Topology) -> HashSet<Rank> {
        let evidence = self.evidence(topology);
        let of_link =
            |link: Link, symptom| match evidence.convicted_ends(link, symptom).collect_vec()[..] {
                [end] => vec![end.rank],
                _ => vec![link.from, link.to],
            };
        let bad = evidence.readings.iter().filter_map(|(&link, it)| Some((link, it.symptom()?)));
        bad.flat_map(|(link, symptom)| of_link(link, symptom)).collect()
    }

    /// What to measure among the `fit` ranks, or `None` when the evidence is complete.
    pub fn next(&mut self, topology: &Topology, fit: &[Rank]) -> Option<Batch> {
        let mut dead_classes_checked = self.dead_classes_checked.clone();
        let planner = Planner { inquiry: self, evidence: self.evidence(topology), topology, fit };
        let batch = match self.asked.is_empty() {
            true => {
                Batch { care: Care::Screen, rounds: topology.rounds(self.planned.iter().copied()) }
            }
            false => {
                Batch { care: Care::Retest, rounds: planner.retests(&mut dead_classes_checked) }
            }
        };
        self.dead_classes_checked = dead_classes_checked;
        batch.rounds.iter().flatten().for_each(|&link| *self.asked.entry(link).or_default() += 1);
        (!batch.rounds.is_empty()).then_some(batch)
    }
}

struct Planner<'a> {
    inquiry: &'a Inquiry,
    evidence: Evidence<'a>,
    topology: &'a Topology,
    /// In order.
    fit: &'a [Rank],
}

impl Planner<'_> {
    fn retests(&self, dead_classes_checked: &mut HashSet<Class>) -> Vec<Vec<Link>> {
        // A failed trial costs its whole patience, so after each round of them, think again.
        let one_round =
            |links: Vec<Link>| self.topology.rounds(links).into_iter().take(1).collect_vec();
        let alone = |links: Vec<Link>| links.into_iter().map(|link| vec![link]).collect_vec();
        let classes = self.evidence.readings.values().map(|reading| reading.class).unique();
        let dead = classes.filter(|&class| self.evidence.is_dead(class)).collect_vec();
        let unchecked = dead.iter().filter(|&&class| dead_classes_checked.insert(class));
        let steps: [&dyn Fn() -> Vec<Vec<Link>>; 5] = [
            &|| one_round(self.witnesses(Symptom::Unreachable)),
            &|| one_round(self.unconfirmed_failures(&dead)),
            &|| one_round(self.witnesses(Symptom::Corrupt)),
            &|| alone(self.unconfirmed_rates()),
            &|| alone(self.witnesses(Symptom::Slow)),
        ];
        let second_opinion =
            one_round(unchecked.flat_map(|&class| self.second_opinion(class)).collect());
        let mut plans = std::iter::once(second_opinion).chain(steps.iter().map(|step| step()));
        plans.find(|rounds| !rounds.is_empty()).unwrap_or_default()
    }

    fn is_fit(&self, rank: Rank) -> bool {
        self.fit.binary_search(&rank).is_ok()
    }

    /// A link gets a screen, a patient trial, and a trial alone.
    fn can_repeat(&self, link: Link) -> bool {
        self.is_fit(link.from)
            && self.is_fit(link.to)
            && self.inquiry.asked.get(&link).is_none_or(|&n| n < 3)
    }

    /// Where no link works there is no known-good partner. Every second rank may be at fault, so
    /// try those that are two apart; with too few for that, the same links again.
    fn second_opinion(&self, class: Class) -> Vec<Link> {
        let tried = self
            .evidence
            .readings
            .iter()
            .filter(|(_, it)| it.class == class)
            .map(|(&link, _)| link);
        let ranks = tried.clone().map(|link| link.from).dedup().collect_vec();
        let every_second = |first| ranks.iter().copied().skip(first).step_by(2).collect_vec();
        let (even, odd) = (every_second(0), every_second(1));
        let fresh = ring_of(&even)
            .chain(ring_of(&odd))
            .filter(|&link| self.topology.class(link) == Some(class));
        fresh.chain(tried).unique().filter(|&link| self.can_repeat(link)).collect()
    }

    fn unconfirmed_failures(&self, dead: &[Class]) -> Vec<Link> {
        let failed = self.evidence.showing(Symptom::Unreachable);
        let open = failed.filter(|(_, reading)| !reading.settled && !dead.contains(&reading.class));
        let unexplained = |&link: &Link| {
            self.evidence.convicted_ends(link, Symptom::Unreachable).next().is_none()
        };
        open.map(|(link, _)| link)
            .filter(unexplained)
            .filter(|&link| self.can_repeat(link))
            .collect()
    }

    fn unconfirmed_rates(&self) -> Vec<Link> {
        let low =
            self.evidence.readings.iter().filter(|(_, reading)| reading.low && !reading.settled);
        low.map(|(&link, _)| link).filter(|&link| self.can_repeat(link)).collect()
    }

    /// For each end that has no good link yet, one link to a partner that is known to be good.
    fn witnesses(&self, symptom: Symptom) -> Vec<Link> {
        let evidence = &self.evidence;
        let planned: HashSet<&Link> = self.inquiry.planned.iter().collect();
        let is_decided = |end: End| {
            // Two bad neighbours could still be two bad links, so a third partner must agree.
            let accusers = evidence.accusing(end, symptom).collect_vec();
            let beyond_neighbours = accusers.len() > PARTNERS_TO_CONVICT
                || accusers.iter().any(|link| !planned.contains(link));
            evidence.is_cleared(end, symptom)
                || (accusers.len() >= PARTNERS_TO_CONVICT && beyond_neighbours)
                || evidence.links_at(end).len() >= MOST_PARTNERS
        };
        let ends =
            evidence.showing(symptom).flat_map(|(link, reading)| End::both(reading.class, link));
        let suspects = ends.unique().filter(|&end| self.is_fit(end.rank) && !is_decided(end));
        let mut taken = HashSet::new();
        let witness = |end: End| {
            let after = self.fit.partition_point(|&rank| rank <= end.rank);
            let mut good = self.fit[after..].iter().chain(&self.fit[..after]).filter(|&&partner| {
                let link = end.link_with(partner);
                evidence.is_cleared(end.other_end(link), symptom)
                    && self.topology.class(link) == Some(end.class)
                    && !self.inquiry.asked.contains_key(&link)
            });
            // A different partner for each suspect lets them share a round.
            let first = good.next()?;
            let partner = std::iter::once(first).chain(good).find(|&&rank| taken.insert(rank));
            Some(end.link_with(*partner.unwrap_or(first)))
        };
        let alive = |end: &End| evidence.usual.contains_key(&end.class);
        suspects.filter(alive).filter_map(witness).unique().collect()
    }
}
