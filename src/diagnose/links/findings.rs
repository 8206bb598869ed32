//! One finding for each cause. Causes that differ only in rail or direction are one.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::causes::{Analysis, Cause, Subject};
use super::evidence::Evidence;
use super::reading::Symptom;
use super::{Inquiry, wording};
use crate::diagnose::Record;
use crate::diagnose::topology::Plane;
use crate::protocol::FaultKind;
use crate::report::{Blame, BlameKind, Finding};
use crate::units::{Bandwidth, HostId, Link, Rank, Seconds};

/// Who one finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// No one host stands out.
    Everywhere {
        cross_rail: bool,
    },
    Host(HostId),
    Group(Vec<HostId>),
    Hosts(HostId, HostId),
    Pair(Link),
}

pub struct Case<'a> {
    pub record: &'a Record,
    pub inquiry: &'a Inquiry,
    pub evidence: &'a Evidence<'a>,
}

/// The causes that make one finding.
pub struct Charge {
    pub symptom: Symptom,
    pub scope: Scope,
    pub subjects: Vec<Subject>,
    /// Confirmed ones first.
    pub links: Vec<Link>,
}

impl Case<'_> {
    /// A suspicion that was never confirmed, as in an interrupted run, makes no charge.
    pub fn charges(&self) -> Vec<Charge> {
        let mut merged: BTreeMap<(Symptom, Scope), Vec<Cause>> = BTreeMap::new();
        for symptom in Symptom::ALL {
            let causes = Analysis::new(self.evidence, symptom).causes();
            for cause in causes.into_iter().filter(|cause| cause.unconfirmed(self.evidence) == 0) {
                merged.entry((symptom, self.scope(&cause.subject))).or_default().push(cause);
            }
        }
        let charge = |((symptom, scope), causes): (_, Vec<Cause>)| {
            let links = causes.iter().flat_map(|cause| &cause.links).copied().unique();
            let links = links.sorted_by_key(|link| !self.evidence.readings[link].settled).collect();
            Charge {
                symptom,
                scope,
                links,
                subjects: causes.into_iter().map(|cause| cause.subject).collect(),
            }
        };
        merged.into_iter().map(charge).collect()
    }

    pub fn host(&self, rank: Rank) -> HostId {
        self.record.ranks[rank.0].host
    }

    fn scope(&self, subject: &Subject) -> Scope {
        match subject {
            Subject::Plane(Plane::Inside(host, _)) => Scope::Host(*host),
            Subject::Plane(plane) => Scope::Everywhere { cross_rail: *plane == Plane::CrossRail },
            Subject::End(end) => Scope::Host(self.host(end.rank)),
            Subject::Group(_, ranks) => {
                Scope::Group(ranks.iter().map(|&rank| self.host(rank)).dedup().collect())
            }
            Subject::Link(link) => match (self.host(link.pair().from), self.host(link.pair().to)) {
                (a, b) if a == b => Scope::Pair(link.pair()),
                (a, b) => Scope::Hosts(a, b),
            },
        }
    }

    /// The ranks that a charge names.
    pub fn accused(&self, charge: &Charge) -> Vec<Rank> {
        let of = |subject: &Subject| match subject {
            Subject::End(end) => vec![end.rank],
            Subject::Group(_, ranks) => ranks.clone(),
            Subject::Plane(_) | Subject::Link(_) => {
                charge.links.iter().flat_map(|link| [link.from, link.to]).collect()
            }
        };
        charge.subjects.iter().flat_map(of).sorted().dedup().collect()
    }

    pub fn blame(&self, charge: &Charge) -> Blame {
        let direction = |subject: &Subject| {
            if let Subject::End(end) = subject { Some(end.direction) } else { None }
        };
        let direction = charge.subjects.iter().map(direction).all_equal_value().ok().flatten();
        match &charge.scope {
            Scope::Everywhere { .. } => Blame::default(),
            Scope::Host(_) => Blame { direction, ..self.record.blame(&self.accused(charge)) },
            Scope::Group(_) => {
                Blame { kind: BlameKind::Group, ..self.record.blame(&self.accused(charge)) }
            }
            Scope::Hosts(..) | Scope::Pair(_) => self.record.blame_link(charge.links[0]),
        }
    }

    pub fn finding(&self, charge: &Charge) -> Finding {
        let blame = self.blame(charge);
        // A failure that held for both directions is quoted once.
        let said = |link: &&Link| {
            self.evidence.readings[link]
                .fault
                .map_or((**link, None), |it| (link.pair(), Some(&it.message)))
        };
        let mut evidence =
            charge.links.iter().unique_by(said).map(|&link| self.quote(link)).collect_vec();
        let logs = charge.links.iter().filter_map(|link| self.evidence.readings[link].fault);
        let log = logs.map(|fault| &fault.log).find(|log| !log.is_empty()).into_iter().flatten();
        evidence.splice(1..1, log.take(3).map(|line| format!("log: {line}")));
        wording::trouble(self, charge, &blame).finding(blame, evidence)
    }

    pub fn rate(&self, rate: Bandwidth) -> String {
        self.record.backend.spell(rate)
    }

    pub fn name(&self, link: Link) -> String {
        format!("{} to {}", self.record.label(link.from), self.record.label(link.to))
    }

    pub fn quote(&self, link: Link) -> String {
        let reading = &self.evidence.readings[&link];
        let seen = match (reading.fault, reading.paced, reading.measurement) {
            (Some(fault), ..) => fault.message.clone(),
            (_, Some(paced), Some(full)) if reading.symptom == Some(Symptom::Loss) => {
                format!(
                    "{} of {} packets lost at a gentle pace; {} at full speed",
                    paced.lost,
                    paced.packets,
                    self.rate(full.rate)
                )
            }
            (.., Some(it)) if self.evidence.limits.max_latency.is_some() => {
                format!("{}, latency {}", self.rate(it.rate), Seconds::from(it.latency))
            }
            (.., measurement) => measurement.map_or("passed".to_owned(), |it| self.rate(it.rate)),
        };
        format!("{}: {seen}", self.name(link))
    }

    pub fn all_fail_with(&self, charge: &Charge, kinds: &[FaultKind]) -> bool {
        let mut faults = charge.links.iter().map(|link| self.evidence.readings[link].fault);
        faults.all(|fault| fault.is_some_and(|fault| kinds.contains(&fault.kind)))
    }

    /// The ranks that must stay out for the rest to form a communicator.
    pub fn implicated(&self, charges: &[Charge]) -> HashSet<Rank> {
        charges.iter().flat_map(|charge| self.accused(charge)).collect()
    }
}
