//! Sums up one link's trials, against what its like achieve.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;

use super::trial::{LinkFault, Measurement, Probe, Trial};
use crate::cluster::Limits;
use crate::diagnose::topology::{Class, Plane, Topology};
use crate::protocol::FaultKind;
use crate::units::{Bandwidth, HostId, Link, median};

/// One resent packet in a thousand at full speed is worth a closer look.
const SUSPECT_LOSS: f64 = 0.001;
/// A paced trial uses small packets, and must lose this many and this share of them.
const PROVEN_LOSS: (u64, f64) = (3, 0.0002);
/// A pause of either end stops the flow, which then takes a moment to pick up again.
const PAUSE_COSTS: f64 = 3.0;
const MOST_EXCUSED_TRIALS: usize = 5;

/// Each hides those after it on the same link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symptom {
    Unreachable,
    Corrupt,
    Loss,
    Slow,
}

impl Symptom {
    pub const ALL: [Self; 4] = [Self::Unreachable, Self::Corrupt, Self::Loss, Self::Slow];
}

/// What a healthy link of some class achieves.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    pub rate: Bandwidth,
    pub cpu_limited: bool,
}

#[derive(Clone, Debug)]
pub struct Reading<'a> {
    pub plane: Plane,
    pub symptom: Option<Symptom>,
    pub fault: Option<&'a LinkFault>,
    pub measurement: Option<&'a Measurement>,
    /// The paced trial, if there was one.
    pub paced: Option<&'a Measurement>,
    pub usual: Option<Usual>,
    /// Outside the limits, whether or not the link is to blame.
    pub low: bool,
    /// Another trial would tell nothing new about its symptom, or about its being low.
    pub settled: bool,
    /// The round in which its symptom first showed.
    pub since: usize,
    /// The round of its last trial.
    pub latest: usize,
}

impl<'a> Reading<'a> {
    pub fn of(
        plane: Plane,
        trials: &'a [Trial],
        usual: Option<Usual>,
        limits: &Limits,
    ) -> Option<Self> {
        let (last, measurement, paced) = (trials.last()?, None, None);
        let well = Self {
            plane,
            symptom: None,
            fault: None,
            measurement,
            paced,
            usual,
            low: false,
            settled: true,
            since: last.round,
            latest: last.round,
        };
        // Wrong data is never forgiven: a later pass only shows that the fault comes and goes.
        if let Some(trial) =
            trials.iter().find(|it| it.fault().is_some_and(|f| f.kind == FaultKind::Corrupt))
        {
            return Some(Self {
                symptom: Some(Symptom::Corrupt),
                fault: trial.fault(),
                since: trial.round,
                ..well
            });
        }
        if let Some(first) = trials.iter().rev().take_while(|trial| trial.fault().is_some()).last()
        {
            let (symptom, settled) = (Some(Symptom::Unreachable), last.probe != Probe::Screen);
            return Some(Self {
                symptom,
                fault: last.fault(),
                settled,
                since: first.round,
                ..well
            });
        }

        let is_slow =
            |it: &Measurement| usual.is_some_and(|usual| limits.is_slow(it.rate, usual.rate));
        let is_late = |it: &Measurement| limits.max_latency.is_some_and(|most| it.latency > most);
        let timed = trials.iter().rev().filter_map(|trial| Some((trial, trial.at_full_speed()?)));
        let lows = timed.clone().take_while(|(_, it)| is_slow(it) || is_late(it)).collect_vec();
        let is_excused = |it: &Measurement| {
            let unpaused =
                Bandwidth((it.rate.0 as f64 / (1.0 - (PAUSE_COSTS * it.paused).min(0.6))) as u64);
            !is_late(it)
                && (it.cpu_limited
                    || usual.is_some_and(|usual| !limits.is_slow(unpaused, usual.rate)))
        };
        // Noise only ever lowers a rate, and a busy CPU excuses only the trials that it held back.
        let best = lows.iter().map(|&(_, it)| it).max_by_key(|it| (!is_excused(it), it.rate));
        let measurement = best.or(timed.clone().next().map(|(_, it)| it));
        let paced = trials.iter().rev().find(|trial| matches!(trial.probe, Probe::Paced(_)));
        let well = Self {
            measurement,
            paced: paced.and_then(Trial::measurement),
            low: !lows.is_empty(),
            ..well
        };
        if well.paced.is_some_and(|it| it.lost >= PROVEN_LOSS.0 && it.loss() >= PROVEN_LOSS.1) {
            // Paced links can still fill an uplink that they share.
            let settled = paced.is_some_and(|trial| trial.alone);
            return Some(Self {
                symptom: Some(Symptom::Loss),
                settled,
                since: trials[0].round,
                ..well
            });
        }
        let Some((first, _)) = lows.last() else { return Some(well) };
        let unexcused = lows.iter().filter(|(_, it)| !is_excused(it)).count();
        let gave_up = lows.len() >= MOST_EXCUSED_TRIALS;
        let is_slow = unexcused > usize::from(gave_up);
        let settled = (lows[0].0.alone && (unexcused > 1 || gave_up))
            || (unexcused == 0 && usual.is_some_and(|it| it.cpu_limited));
        Some(Self {
            symptom: is_slow.then_some(Symptom::Slow),
            settled,
            since: first.round,
            ..well
        })
    }

    /// It resent packets at full speed, which may be loss or only a full queue.
    pub fn may_lose(&self) -> bool {
        self.paced.is_none() && self.measurement.is_some_and(|it| it.loss() >= SUSPECT_LOSS)
    }

    /// A link that is down says nothing about speed, but a slow one shows that it is not down.
    pub fn rules_out(&self, symptom: Symptom) -> bool {
        match symptom {
            _ if self.symptom.is_some_and(|own| own == symptom) => false,
            Symptom::Unreachable => true,
            Symptom::Corrupt => self.fault.is_none(),
            Symptom::Loss => self.fault.is_none() && !self.may_lose(),
            Symptom::Slow => self.fault.is_none() && !self.low,
        }
    }
}

/// The rates that links are compared with.
pub struct Norms<'a> {
    topology: &'a Topology,
    classes: HashMap<Class<'a>, Usual>,
    /// The same pair of devices in each host: even paths of one kind differ by design.
    pairs: HashMap<(Class<'a>, usize, usize), Vec<(Bandwidth, HostId)>>,
}

/// Which rate of a class is the norm.
#[derive(Clone, Copy, PartialEq)]
pub enum Norm {
    Median,
    Fastest,
}

impl<'a> Norms<'a> {
    /// Only a link's first rate counts, since links can be faster alone than beside others.
    pub fn new(
        topology: &'a Topology,
        trials: &BTreeMap<Link, (Plane, Vec<Trial>)>,
        limits: &Limits,
        norm: Norm,
    ) -> Self {
        let mut classes: HashMap<Class, Vec<(Link, &Measurement)>> = HashMap::new();
        let mut pairs: HashMap<_, Vec<_>> = HashMap::new();
        for (&link, (plane, trials)) in trials {
            let Some(first) = trials.iter().find_map(Trial::at_full_speed) else { continue };
            let class = topology.class(link, *plane);
            classes.entry(class).or_default().push((link, first));
            if let Plane::Inside(host, Some(_)) = *plane {
                pairs
                    .entry(Self::pair(topology, class, link))
                    .or_default()
                    .push((first.rate, host));
            }
        }
        pairs.values_mut().for_each(|rates| rates.sort());
        let classes = classes
            .into_iter()
            .filter_map(|(class, links)| Some((class, Self::of_class(&links, limits, norm)?)));
        Self { topology, classes: classes.collect(), pairs }
    }

    /// The median link, among those near what most ends achieve at their best. One slow host of
    /// three slows most links, but not most ends.
    fn of_class(links: &[(Link, &Measurement)], limits: &Limits, norm: Norm) -> Option<Usual> {
        let ends = links
            .iter()
            .flat_map(|&(link, it)| [((link.from, true), it.rate), ((link.to, false), it.rate)]);
        let of_ends = median(ends.into_grouping_map().max().into_values())?;
        let near = links
            .iter()
            .map(|&(_, it)| it)
            .filter(|it| it.rate.shortfall(of_ends).abs() <= limits.tolerance);
        let steady =
            links.iter().filter(|(_, it)| !it.noisy && !it.cpu_limited).map(|(_, it)| it.rate);
        let rate = median(near.clone().map(|it| it.rate))
            .max(steady.max().filter(|_| norm == Norm::Fastest))?;
        Some(Usual { rate, cpu_limited: median(near.map(|it| it.cpu_limited))? })
    }

    fn pair(topology: &Topology, class: Class<'a>, link: Link) -> (Class<'a>, usize, usize) {
        (class, topology.seats[&link.from].rail, topology.seats[&link.to].rail)
    }

    pub fn usual(&self, link: Link, plane: Plane) -> Option<Usual> {
        let class = self.topology.class(link, plane);
        let usual = *self.classes.get(&class)?;
        let Plane::Inside(own, Some(_)) = plane else { return Some(usual) };
        let same_pair =
            self.pairs.get(&Self::pair(self.topology, class, link)).map_or(&[][..], Vec::as_slice);
        let elsewhere =
            same_pair[same_pair.len() / 2..].iter().chain(same_pair).find(|(_, host)| *host != own);
        Some(Usual {
            rate: elsewhere.map_or(usual.rate, |&(rate, _)| rate.min(usual.rate)),
            ..usual
        })
    }
}
