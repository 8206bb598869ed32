//! Sets of ranks that work among themselves, and what is known of the paths between them.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use super::evidence::Evidence;
use super::reading::Symptom;
use crate::diagnose::topology::{Plane, groups};
use crate::units::{Link, Rank};

/// Two bad links between two sets are what any two bad links make of a ring. A third is no chance.
pub const LINKS_TO_SPLIT: usize = 3;

/// The links from one side to another.
#[derive(Default)]
pub struct Crossing {
    pub tried: usize,
    pub good: usize,
    pub bad: Vec<Link>,
}

impl Crossing {
    pub fn is_split(&self) -> bool {
        self.good == 0 && self.bad.len() >= LINKS_TO_SPLIT
    }
}

/// One plane, as one symptom divides it.
pub struct Sides {
    pub plane: Plane,
    /// Largest first, and each of at least two ranks.
    pub sides: Vec<Vec<Rank>>,
    pub side_of: HashMap<Rank, usize>,
    pub crossings: BTreeMap<(usize, usize), Crossing>,
}

impl Sides {
    /// For each plane that shows `symptom`.
    pub fn of(evidence: &Evidence, symptom: Symptom) -> Vec<Self> {
        let planes = evidence.showing(symptom).iter().map(|link| evidence.readings[link].plane);
        // The cross-rail paths are no mesh: a rank has partners on only two other hosts.
        let planes = planes.filter(|&plane| plane != Plane::CrossRail);
        let mut links: BTreeMap<Plane, Vec<Link>> =
            planes.map(|plane| (plane, Vec::new())).collect();
        for (&link, reading) in &evidence.readings {
            links.entry(reading.plane).and_modify(|links| links.push(link));
        }
        links
            .into_iter()
            .map(|(plane, links)| Self::of_plane(evidence, symptom, plane, &links))
            .collect()
    }

    fn of_plane(evidence: &Evidence, symptom: Symptom, plane: Plane, links: &[Link]) -> Self {
        let is_good =
            |link: &Link| evidence.readings.get(link).is_some_and(|it| it.rules_out(symptom));
        let ranks =
            links.iter().flat_map(|link| [link.from, link.to]).sorted().dedup().collect_vec();
        let position = |rank: Rank| ranks.partition_point(|&other| other < rank);
        let mut joined = UnionFind::new(ranks.len());
        for link in links.iter().filter(|link| is_good(link) && is_good(&link.reversed())) {
            joined.union(position(link.from), position(link.to));
        }
        let mut sides = groups(ranks.iter().copied(), |&rank| joined.find(position(rank)));
        sides.retain(|side| side.len() > 1);
        let members = |sides: &[Vec<Rank>]| -> HashMap<Rank, usize> {
            sides
                .iter()
                .enumerate()
                .flat_map(|(side, ranks)| ranks.iter().map(move |&rank| (rank, side)))
                .collect()
        };
        // A rank with a fault of its own belongs where its good direction works.
        let side_of = members(&sides);
        let touching =
            links.iter().filter(|link| is_good(link)).flat_map(|&link| [link, link.reversed()]);
        let strays = touching.filter(|link| !side_of.contains_key(&link.from));
        for (rank, found) in
            strays.filter_map(|link| Some((link.from, *side_of.get(&link.to)?))).into_group_map()
        {
            if let Ok(side) = found.into_iter().all_equal_value() {
                sides[side].push(rank);
            }
        }
        sides.iter_mut().for_each(|side| side.sort());
        sides.sort_by_key(|side| (std::cmp::Reverse(side.len()), side[0]));

        let side_of = members(&sides);
        let mut crossings: BTreeMap<_, Crossing> = BTreeMap::new();
        for &link in links {
            let (Some(&from), Some(&to)) = (side_of.get(&link.from), side_of.get(&link.to)) else {
                continue;
            };
            if from != to {
                let crossing = crossings.entry((from, to)).or_default();
                crossing.tried += 1;
                crossing.good += usize::from(is_good(&link));
                let has_excuse =
                    || evidence.ends(link).iter().any(|&end| evidence.is_convicted(end, symptom));
                if evidence.readings[&link].symptom == Some(symptom) && !has_excuse() {
                    crossing.bad.push(link);
                }
            }
        }
        Self { plane, sides, side_of, crossings }
    }

    pub fn is_split(&self, from: usize, to: usize) -> bool {
        self.crossings.get(&(from, to)).is_some_and(Crossing::is_split)
    }

    /// Whether a split parts this side from the largest.
    pub fn is_apart(&self, side: usize) -> bool {
        self.is_split(0, side) || self.is_split(side, 0)
    }

    /// The smaller side, if the link crosses a split.
    /// A rank whose own fault keeps it from joining any side is taken to be on the largest.
    pub fn cut_off(&self, link: Link, is_faulty: impl Fn(Rank) -> bool) -> Option<usize> {
        let side = |rank| self.side_of.get(&rank).copied().or(is_faulty(rank).then_some(0));
        let (from, to) = (side(link.from)?, side(link.to)?);
        self.is_split(from, to).then_some(from.max(to))
    }
}
