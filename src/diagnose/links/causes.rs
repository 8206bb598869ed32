//! The smallest set of faults that explains every bad link.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::evidence::{End, Evidence};
use super::reading::Symptom;
use super::sides::Sides;
use crate::diagnose::topology::Plane;
use crate::report::Direction;
use crate::units::{Bandwidth, Link, Rank, median};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// Nothing on the plane is free of the symptom.
    Plane(Plane),
    End(End),
    /// The smaller side of a split.
    Group(Plane, Vec<Rank>),
    Link(Link),
}

pub struct Cause {
    pub symptom: Symptom,
    pub subject: Subject,
    pub links: Vec<Link>,
}

impl Cause {
    /// How many more of its links must be confirmed. The rest of them then need not be.
    pub fn unconfirmed(&self, evidence: &Evidence) -> usize {
        // A rate can be low by chance, so it takes two.
        let wanted = if self.symptom == Symptom::Slow { 2 } else { 1 };
        let settled = self.links.iter().filter(|link| evidence.readings[link].settled).count();
        self.links.len().min(wanted).saturating_sub(settled)
    }
}

/// The evidence on one symptom.
pub struct Analysis<'a> {
    pub evidence: &'a Evidence<'a>,
    pub symptom: Symptom,
    pub bad_planes: Vec<Plane>,
    pub sides: Vec<Sides>,
    /// Devices that fail even inside their host. That also explains their other paths.
    bad_devices: HashMap<(Rank, Direction), End>,
}

impl<'a> Analysis<'a> {
    pub fn new(evidence: &'a Evidence<'a>, symptom: Symptom) -> Self {
        let ends = evidence.showing(symptom).iter().flat_map(|&link| evidence.ends(link));
        let inside = ends.filter(|&end| {
            matches!(end.plane, Plane::Inside(..)) && evidence.is_convicted(end, symptom)
        });
        let any = !evidence.showing(symptom).is_empty();
        Self {
            evidence,
            symptom,
            bad_planes: evidence.planes_bad_throughout(symptom),
            sides: if any { Sides::of(evidence, symptom) } else { Vec::new() },
            bad_devices: inside.map(|end| ((end.rank, end.direction), end)).collect(),
        }
    }

    pub fn sides_on(&self, plane: Plane) -> Option<&Sides> {
        self.sides.binary_search_by_key(&plane, |sides| sides.plane).ok().map(|at| &self.sides[at])
    }

    /// The convicted end that answers for `end`.
    pub fn culprit_at(&self, end: End) -> Option<End> {
        let own = self.evidence.is_convicted(end, self.symptom).then_some(end);
        own.or_else(|| self.bad_devices.get(&(end.rank, end.direction)).copied())
    }

    /// What would explain the symptom on `link`, tried or not, short of the link itself.
    pub fn explanations(&self, plane: Plane, link: Link) -> Vec<Subject> {
        let ends =
            End::both(plane, link).into_iter().filter_map(|end| self.culprit_at(end)).collect_vec();
        if !ends.is_empty() && !self.is_slower_than(link, &ends) {
            return ends.into_iter().map(Subject::End).collect();
        }
        if self.bad_planes.contains(&plane) {
            return vec![Subject::Plane(plane)];
        }
        let is_faulty = |rank| ends.iter().any(|end| end.rank == rank);
        let side = self
            .sides_on(plane)
            .and_then(|sides| Some(&sides.sides[sides.cut_off(link, is_faulty)?]));
        side.map(|side| Subject::Group(plane, side.clone())).into_iter().collect()
    }

    /// A link that is much slower than its slow ends can explain has a fault of its own as well.
    fn is_slower_than(&self, link: Link, ends: &[End]) -> bool {
        let rate = |link: &Link| -> Option<Bandwidth> {
            Some(self.evidence.readings.get(link)?.measurement?.rate)
        };
        let Some(reading) = self.evidence.readings.get(&link) else { return false };
        if self.symptom != Symptom::Slow || ends.iter().any(|end| end.plane != reading.plane) {
            return false;
        }
        let level =
            |&end: &End| median(self.evidence.bad_links(end, self.symptom).iter().filter_map(rate));
        // A congested end's links scatter more than healthy ones.
        let margin = 2.0 * self.evidence.limits.tolerance;
        let allowed = ends.iter().filter_map(level).min();
        rate(&link).zip(allowed).is_some_and(|(rate, allowed)| rate.shortfall(allowed) > margin)
    }

    pub fn causes(&self) -> Vec<Cause> {
        let mut causes: BTreeMap<Subject, Vec<Link>> = BTreeMap::new();
        for &link in self.evidence.showing(self.symptom) {
            let mut subjects = self.explanations(self.evidence.readings[&link].plane, link);
            if subjects.is_empty() {
                subjects.push(Subject::Link(link));
            }
            subjects.into_iter().for_each(|subject| causes.entry(subject).or_default().push(link));
        }
        let cause = |(subject, links): (Subject, Vec<Link>)| match subject {
            // A plane of one pair is only that pair's link.
            Subject::Plane(_) if links.iter().map(|link| link.pair()).all_equal() => {
                links.into_iter().map(|link| (Subject::Link(link), vec![link])).collect()
            }
            subject => vec![(subject, links)],
        };
        let symptom = self.symptom;
        causes
            .into_iter()
            .flat_map(cause)
            .map(|(subject, links)| Cause { symptom, subject, links })
            .collect()
    }
}
