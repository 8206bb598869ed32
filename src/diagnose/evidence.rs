//! What the measurements so far say about each link, and about each end of one.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use itertools::Itertools;

use super::topology::{Class, Topology};
use crate::protocol::{CpuLoad, FaultKind, Received, Sent};
use crate::report::Direction;
use crate::units::{Bandwidth, Link, Rank, median};

/// Two links that fail with different, healthy partners point at the end that they share.
pub const PARTNERS_TO_CONVICT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Care {
    /// Quick, and beside other links. It can raise a suspicion, but not prove one.
    Screen,
    /// With patience and, where the rate is in question, alone.
    Retest,
}

#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub rate: Bandwidth,
    pub latency: Duration,
    pub noisy: bool,
    pub cpu_limited: bool,
}

impl Measurement {
    pub fn new(sent: &Sent, received: &Received) -> Self {
        let cpu_limited = match sent.cpu.max(received.cpu) {
            CpuLoad::Idle => false,
            CpuLoad::Contended => received.noisy,
            CpuLoad::Saturated => true,
        };
        Self { rate: received.rate, latency: sent.latency, noisy: received.noisy, cpu_limited }
    }
}

#[derive(Clone, Debug)]
pub struct LinkFault {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub care: Care,
    pub alone: bool,
    pub result: Result<Measurement, LinkFault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symptom {
    Unreachable,
    Corrupt,
    Slow,
}

/// The sum of one link's trials.
#[derive(Clone, Debug)]
pub struct Reading<'a> {
    pub class: Class,
    /// The fastest, since noise only ever lowers a rate.
    pub result: Result<Measurement, &'a LinkFault>,
    /// Under the tolerance, whether or not the link is to blame.
    pub low: bool,
    /// Another trial would tell nothing new.
    pub settled: bool,
}

impl Reading<'_> {
    pub fn symptom(&self) -> Option<Symptom> {
        match self.result {
            Err(LinkFault { kind: FaultKind::Corrupt, .. }) => Some(Symptom::Corrupt),
            Err(_) => Some(Symptom::Unreachable),
            Ok(measurement) => (self.low && !measurement.cpu_limited).then_some(Symptom::Slow),
        }
    }

    /// A link that is down says nothing about speed, but a slow one shows that it is not down.
    fn rules_out(&self, symptom: Symptom) -> bool {
        match symptom {
            Symptom::Unreachable => self.symptom() != Some(symptom),
            Symptom::Corrupt => self.result.is_ok(),
            Symptom::Slow => self.result.is_ok() && !self.low,
        }
    }
}

/// One rank's sending or receiving side, on one class of path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct End {
    pub class: Class,
    pub rank: Rank,
    pub direction: Direction,
}

impl End {
    pub fn both(class: Class, link: Link) -> [Self; 2] {
        let send = Self { class, rank: link.from, direction: Direction::Send };
        [send, Self { class, rank: link.to, direction: Direction::Receive }]
    }

    pub fn link_with(self, partner: Rank) -> Link {
        let link = Link { from: self.rank, to: partner };
        if self.direction == Direction::Send { link } else { link.reversed() }
    }

    pub fn other_end(self, link: Link) -> Self {
        let [send, receive] = Self::both(self.class, link);
        if self == send { receive } else { send }
    }
}

pub struct Evidence<'a> {
    pub readings: BTreeMap<Link, Reading<'a>>,
    /// What a healthy link of each class achieves.
    pub usual: HashMap<Class, Measurement>,
    links_at: HashMap<End, Vec<Link>>,
}

impl<'a> Evidence<'a> {
    /// With no `tolerance`, rates are not judged.
    pub fn weigh(
        topology: &Topology,
        trials: &'a BTreeMap<Link, Vec<Trial>>,
        tolerance: Option<f64>,
    ) -> Self {
        let classed =
            trials.iter().filter_map(|(&link, trials)| Some((link, topology.class(link)?, trials)));
        let classed = classed.collect_vec();
        let usual = usual_rates(&classed);
        let reading = |&(link, class, trials): &(Link, Class, &'a Vec<Trial>)| {
            let last = trials.last()?;
            let mut faults = trials.iter().filter_map(|trial| trial.result.as_ref().err());
            // Wrong data is never forgiven: a second pass only shows that the fault comes and goes.
            if let Some(fault) =
                faults.find(|it| it.kind == FaultKind::Corrupt).or(last.result.as_ref().err())
            {
                let settled = fault.kind == FaultKind::Corrupt || last.care == Care::Retest;
                return Some((link, Reading { class, result: Err(fault), low: false, settled }));
            }
            let measured = trials.iter().filter_map(|trial| trial.result.as_ref().ok());
            let mut best = *measured.clone().max_by_key(|it| it.rate)?;
            // The link is cleared only if the CPU was the limit every time.
            best.cpu_limited = measured.clone().all(|it| it.cpu_limited);
            let usual = usual.get(&class).unwrap_or(&best);
            let low =
                tolerance.is_some_and(|tolerance| best.rate.shortfall(usual.rate) > tolerance);
            let settled = !low
                || (last.care == Care::Retest && last.alone)
                || (best.cpu_limited && usual.cpu_limited);
            Some((link, Reading { class, result: Ok(best), low, settled }))
        };
        let readings: BTreeMap<_, _> = classed.iter().filter_map(reading).collect();
        let ends = readings
            .iter()
            .flat_map(|(&link, it)| End::both(it.class, link).map(|end| (end, link)));
        Self { links_at: ends.into_group_map(), readings, usual }
    }

    pub fn links_at(&self, end: End) -> &[Link] {
        self.links_at.get(&end).map_or(&[], Vec::as_slice)
    }

    pub fn showing(&self, symptom: Symptom) -> impl Iterator<Item = (Link, &Reading<'a>)> + Clone {
        let showing = self.readings.iter().filter(move |(_, it)| it.symptom() == Some(symptom));
        showing.map(|(&link, reading)| (link, reading))
    }

    /// One good link proves that an end works.
    pub fn is_cleared(&self, end: End, symptom: Symptom) -> bool {
        self.links_at(end).iter().any(|link| self.readings[link].rules_out(symptom))
    }

    /// The links at `end` that show `symptom` although their other end works.
    pub fn accusing(&self, end: End, symptom: Symptom) -> impl Iterator<Item = Link> + Clone {
        self.links_at(end).iter().copied().filter(move |link| {
            self.readings[link].symptom() == Some(symptom)
                && self.is_cleared(end.other_end(*link), symptom)
        })
    }

    pub fn is_convicted(&self, end: End, symptom: Symptom) -> bool {
        !self.is_cleared(end, symptom)
            && self.accusing(end, symptom).count() >= PARTNERS_TO_CONVICT
            && self.accusing(end, symptom).any(|link| self.readings[&link].settled)
    }

    /// The ends that account for this link's symptom.
    pub fn convicted_ends(&self, link: Link, symptom: Symptom) -> impl Iterator<Item = End> {
        let ends = End::both(self.readings[&link].class, link);
        ends.into_iter().filter(move |&end| self.is_convicted(end, symptom))
    }

    /// Whether nothing at all gets through on this class of path.
    pub fn is_dead(&self, class: Class) -> bool {
        let mut readings = self.readings.values().filter(|reading| reading.class == class);
        readings.all(|reading| reading.symptom() == Some(Symptom::Unreachable))
    }
}

/// The median of each end's best link. One slow host of three slows most links, but not most ends.
/// Only a link's first rate counts, since links that run alone can be faster than those that do not.
fn usual_rates(links: &[(Link, Class, &Vec<Trial>)]) -> HashMap<Class, Measurement> {
    let first = links.iter().filter_map(|&(link, class, trials)| {
        let measurement = trials.iter().find_map(|trial| trial.result.as_ref().ok())?;
        Some(End::both(class, link).map(|end| (end, *measurement)))
    });
    let best = first.flatten().into_grouping_map().max_by_key(|_, measurement| measurement.rate);
    let classes =
        best.into_iter().map(|(end, measurement)| (end.class, measurement)).into_group_map();
    let usual = |(class, ends): (Class, Vec<Measurement>)| {
        let rate = median(ends.iter().map(|end| end.rate))?;
        let cpu_limited = median(ends.iter().map(|end| end.cpu_limited))?;
        Some((class, Measurement { rate, cpu_limited, ..ends[0] }))
    };
    classes.into_iter().filter_map(usual).collect()
}
