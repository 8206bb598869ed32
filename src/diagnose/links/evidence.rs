//! What the links' readings say about each of their ends.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::reading::{Norm, Norms, Reading, Symptom};
use super::trial::Trial;
use crate::cluster::Limits;
use crate::diagnose::topology::{Plane, Topology};
use crate::report::Direction;
use crate::units::{Link, Rank};

/// Two links that fail with different, healthy partners point at the end that they share.
pub const PARTNERS_TO_CONVICT: usize = 2;

/// One rank's sending or receiving side, on one plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct End {
    pub plane: Plane,
    pub rank: Rank,
    pub direction: Direction,
}

impl End {
    pub fn both(plane: Plane, link: Link) -> [Self; 2] {
        let send = Self { plane, rank: link.from, direction: Direction::Send };
        [send, Self { plane, rank: link.to, direction: Direction::Receive }]
    }

    pub fn link_with(self, partner: Rank) -> Link {
        let link = Link { from: self.rank, to: partner };
        if self.direction == Direction::Send { link } else { link.reversed() }
    }

    /// The same rank's other direction.
    pub fn opposite(self) -> Self {
        let direction =
            if self.direction == Direction::Send { Direction::Receive } else { Direction::Send };
        Self { direction, ..self }
    }

    pub fn other_end(self, link: Link) -> Self {
        let [send, receive] = Self::both(self.plane, link);
        if self == send { receive } else { send }
    }
}

/// One end's record on one symptom.
#[derive(Clone, Default)]
struct Standing {
    well_in: Option<usize>,
    /// The links that have shown the symptom since then. A link that worked before a fault began proves nothing.
    bad_since: Vec<Link>,
}

pub struct Evidence<'a> {
    pub topology: &'a Topology,
    pub limits: &'a Limits,
    pub readings: BTreeMap<Link, Reading<'a>>,
    /// The links that show each symptom.
    showing: HashMap<Symptom, Vec<Link>>,
    standings: foldhash::HashMap<End, [Standing; 4]>,
}

impl<'a> Evidence<'a> {
    pub fn weigh(
        topology: &'a Topology,
        trials: &'a BTreeMap<Link, (Plane, Vec<Trial>)>,
        limits: &'a Limits,
        norm: Norm,
    ) -> Self {
        let norms = Norms::new(topology, trials, limits, norm);
        let reading = |(&link, (plane, trials)): (&Link, &'a (Plane, Vec<Trial>))| {
            Some((link, Reading::of(*plane, trials, norms.usual(link, *plane), limits)?))
        };
        let readings: BTreeMap<Link, Reading> = trials.iter().filter_map(reading).collect();
        let showing =
            readings.iter().filter_map(|(&link, it)| Some((it.symptom?, link))).into_group_map();

        let mut standings: foldhash::HashMap<End, [Standing; 4]> =
            HashMap::with_capacity_and_hasher(readings.len(), Default::default());
        for (&link, reading) in &readings {
            for end in End::both(reading.plane, link) {
                for (standing, symptom) in
                    standings.entry(end).or_default().iter_mut().zip(Symptom::ALL)
                {
                    standing.well_in =
                        standing.well_in.max(reading.rules_out(symptom).then_some(reading.latest));
                }
            }
        }
        for (&symptom, links) in &showing {
            for &link in links {
                let reading = &readings[&link];
                for end in End::both(reading.plane, link) {
                    let standing = &mut standings.entry(end).or_default()[symptom as usize];
                    standing
                        .bad_since
                        .extend((standing.well_in < Some(reading.since)).then_some(link));
                }
            }
        }
        Self { topology, limits, readings, showing, standings }
    }

    pub fn showing(&self, symptom: Symptom) -> &[Link] {
        self.showing.get(&symptom).map_or(&[], Vec::as_slice)
    }

    pub fn ends(&self, link: Link) -> [End; 2] {
        End::both(self.readings[&link].plane, link)
    }

    fn standing(&self, end: End, symptom: Symptom) -> Option<&Standing> {
        Some(&self.standings.get(&end)?[symptom as usize])
    }

    /// The last round in which a link of this end was free of the symptom.
    pub fn well_in(&self, end: End, symptom: Symptom) -> Option<usize> {
        self.standing(end, symptom)?.well_in
    }

    pub fn bad_links(&self, end: End, symptom: Symptom) -> &[Link] {
        self.standing(end, symptom).map_or(&[], |standing| &standing.bad_since)
    }

    /// One good link, later than its bad ones, proves that an end works.
    pub fn is_cleared(&self, end: End, symptom: Symptom) -> bool {
        self.standing(end, symptom)
            .is_some_and(|it| it.well_in.is_some() && it.bad_since.is_empty())
    }

    /// Whether nothing at all is known against an end.
    pub fn is_sound(&self, end: End) -> bool {
        Symptom::ALL.iter().all(|&symptom| self.bad_links(end, symptom).is_empty())
    }

    /// The bad links at `end` whose other end works.
    pub fn accusing(&self, end: End, symptom: Symptom) -> impl Iterator<Item = Link> {
        let links = self.bad_links(end, symptom).iter().copied();
        links.filter(move |&link| self.is_cleared(end.other_end(link), symptom))
    }

    pub fn is_convicted(&self, end: End, symptom: Symptom) -> bool {
        self.accusing(end, symptom).nth(PARTNERS_TO_CONVICT - 1).is_some()
    }

    /// The planes that show `symptom`, and on which no end is known to be free of it.
    pub fn planes_bad_throughout(&self, symptom: Symptom) -> Vec<Plane> {
        let mut planes =
            self.showing(symptom).iter().map(|link| self.readings[link].plane).counts();
        for &end in self.standings.keys() {
            if planes.is_empty() {
                break;
            }
            if planes.contains_key(&end.plane) && self.is_cleared(end, symptom) {
                planes.remove(&end.plane);
            }
        }
        planes.into_keys().sorted().collect()
    }
}
