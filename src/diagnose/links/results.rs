//! What all of a run's passes over its links came to.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::Inquiry;
use super::findings::{Case, Scope};
use super::reading::{Norm, Symptom};
use crate::diagnose::Record;
use crate::diagnose::topology::Plane;
use crate::diagnose::trouble::Trouble;
use crate::protocol::{FaultKind, Phase};
use crate::report::{Action, Blame, Code, Finding, LinkReport, Severity, Status};
use crate::text::count;
use crate::units::{Link, Rank};

#[derive(Default)]
pub struct LinkResults {
    /// Each link as it was at its worst.
    pub links: Vec<LinkReport>,
    positions: HashMap<Link, usize>,
    /// With the last pass that showed each, and how many did.
    findings: Vec<(Finding, Sightings)>,
    hiccups: Vec<Hiccup>,
    passes: usize,
    /// The ranks that must stay out for the rest to form a communicator.
    pub implicated: HashSet<Rank>,
    /// Some pair of hosts could not even form a communicator.
    pub init_failed_across_hosts: bool,
}

struct Sightings {
    last: usize,
    passes: usize,
}

/// A link that failed and then passed.
struct Hiccup {
    link: Link,
    pass: usize,
    kind: FaultKind,
    evidence: String,
}

impl LinkResults {
    /// Adds one pass. If the links are not `wanted`, they were tried only to locate a fault.
    pub fn add(&mut self, record: &Record, inquiry: &Inquiry, wanted: bool) {
        let evidence = inquiry.evidence(&record.topology, Norm::Median);
        let case = Case { record, inquiry, evidence: &evidence };
        let (charges, pass) = (case.charges(), self.passes);
        self.passes += 1;
        self.implicated.extend(case.implicated(&charges));
        self.init_failed_across_hosts |= evidence.readings.iter().any(|(link, reading)| {
            case.host(link.from) != case.host(link.to)
                && reading.fault.is_some_and(|it| it.phase == Phase::Init)
        });
        let hiccups = case.hiccups().into_iter();
        self.hiccups.extend(hiccups.map(|(link, kind, evidence)| Hiccup {
            link,
            pass,
            kind,
            evidence,
        }));

        let earlier = self.findings.len();
        let warnings = case.warnings(&charges).filter(|_| wanted);
        for finding in charges.iter().map(|charge| case.finding(charge)).chain(warnings) {
            let same = |(known, _): &&mut (Finding, _)| known.is_same_as(&finding);
            match self.findings[..earlier].iter_mut().find(same) {
                Some((_, seen)) => *seen = Sightings { last: pass, passes: seen.passes + 1 },
                None => self.findings.push((finding, Sightings { last: pass, passes: 1 })),
            }
        }

        // A fabric may be built without these paths, and then they are no links at all.
        let no_cross_rail = charges.iter().any(|it| {
            it.symptom == Symptom::Unreachable && it.scope == Scope::Everywhere { cross_rail: true }
        });
        let links = inquiry.planned.iter().chain(evidence.readings.keys()).copied().unique();
        for (number, link) in links.enumerate() {
            let is_absent = no_cross_rail && record.topology.plane(link) == Some(Plane::CrossRail);
            let report =
                link_report(&case, link, !wanted || is_absent || number >= inquiry.planned.len());
            match self.positions.get(&link).map(|&position| &mut self.links[position]) {
                Some(known)
                    if report.status == Status::Untested && known.status != Status::Untested => {}
                Some(known) if report.status < known.status || known.status == Status::Untested => {
                    *known = report
                }
                Some(_) => {}
                None => {
                    self.positions.insert(link, self.links.len());
                    self.links.push(report);
                }
            }
        }
    }

    pub fn findings(&self, record: &Record) -> Vec<Finding> {
        let over_time = |(finding, seen): &(Finding, Sightings)| {
            let mut finding = finding.clone();
            if self.passes > 1 && finding.severity != Severity::Note {
                finding.evidence.push(format!("seen in {} of {} passes", seen.passes, self.passes));
            }
            if finding.code == Code::Unreachable && seen.last + 1 < self.passes {
                finding.code = Code::LinkFlap;
                finding.message += ", at times";
            }
            finding
        };
        self.findings.iter().map(over_time).chain(self.flapping(record)).collect()
    }

    /// One finding for the links that failed for a moment. Once can be chance, but not twice.
    fn flapping(&self, record: &Record) -> Option<Finding> {
        let accused: HashSet<&String> =
            self.findings.iter().flat_map(|(finding, _)| &finding.blame.hosts).collect();
        let is_new = |it: &&Hiccup| {
            [it.link.from, it.link.to]
                .iter()
                .all(|&rank| !accused.contains(&record.host_of(rank).to_owned()))
        };
        let hiccups = self.hiccups.iter().filter(is_new).collect_vec();
        let first = hiccups.first()?;
        let is_in_all =
            |rank: &Rank| hiccups.iter().all(|it| [it.link.from, it.link.to].contains(rank));
        let common = [first.link.from, first.link.to].into_iter().filter(is_in_all).collect_vec();
        let repeats = !common.is_empty() && !hiccups.iter().map(|it| it.pass).all_equal();
        let blame = match common[..] {
            [rank] => record.blame(&[rank]),
            [_, _] => record.blame_link(first.link),
            _ => Blame::default(),
        };
        // A first connection can be slow on any busy network.
        let only_slow_to_connect =
            hiccups.iter().all(|it| matches!(it.kind, FaultKind::Connect | FaultKind::PeerAbsent));
        let severity = match () {
            _ if repeats => Severity::Error,
            _ if only_slow_to_connect => Severity::Note,
            _ => Severity::Warning,
        };
        let what = format!("a link failed and then passed, {}", count(hiccups.len(), "time"));
        let fix = "Watch for longer with --duration. If it returns, reseat or replace the cable and optic.";
        let trouble = Trouble::new(Code::LinkFlap, Action::Inspect, what, fix).severity(severity);
        Some(trouble.finding(blame, hiccups.iter().map(|it| it.evidence.clone()).collect()))
    }
}

fn link_report(case: &Case, link: Link, extra: bool) -> LinkReport {
    let reading = case.evidence.readings.get(&link);
    let measured = reading.and_then(|reading| reading.measurement);
    let status = match reading {
        Some(reading) if !case.is_unproven(reading) => match reading.symptom {
            None => Status::Ok,
            Some(Symptom::Slow) => Status::Slow,
            Some(Symptom::Unreachable | Symptom::Corrupt | Symptom::Loss) => Status::Failed,
        },
        _ => Status::Untested,
    };
    let end = |rank, side: usize| {
        let transport = measured.and_then(|it| it.transports[side].as_deref().cloned());
        case.record.link_end(rank, transport)
    };
    let (from, to) = (end(link.from, 0), end(link.to, 1));
    let nominal = from
        .part
        .nic_speed
        .zip(to.part.nic_speed)
        .map(|(a, b)| a.min(b))
        .filter(|_| from.host != to.host);
    LinkReport {
        status,
        class: case.record.topology.class_name(link).to_owned(),
        extra,
        bytes_per_second: measured.map(|it| it.rate),
        share_of_nic_speed: measured
            .zip(nominal)
            .map(|(it, nominal)| 1.0 - it.rate.shortfall(nominal)),
        latency_seconds: measured.map(|it| it.latency.into()),
        packet_loss: reading.and_then(|reading| reading.paced).map(|paced| paced.loss()),
        noisy: measured.is_some_and(|it| it.noisy),
        cpu_limited: measured.is_some_and(|it| it.cpu_limited),
        error: reading.and_then(|reading| reading.fault).map(|fault| fault.message.clone()),
        from,
        to,
    }
}
