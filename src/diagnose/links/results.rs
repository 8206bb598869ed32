//! What all of a run's passes over its links came to.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::Inquiry;
use super::findings::Case;
use super::flaps::{self, Hiccup};
use super::reading::{Norm, Symptom};
use crate::diagnose::Record;
use crate::diagnose::topology::Plane;
use crate::protocol::Phase;
use crate::report::{Code, Finding, LinkReport, Severity, Status};
use crate::units::{Link, Rank};

#[derive(Default)]
pub struct LinkResults {
    /// Each link as it was at its worst.
    pub links: Vec<LinkReport>,
    positions: HashMap<Link, usize>,
    findings: Vec<Sighting>,
    /// Those of earlier stages, whose passes were over other links.
    closed: Vec<Finding>,
    hiccups: Vec<Hiccup>,
    passes: usize,
    cross_rail_worked: bool,
    /// The ranks that must stay out for the rest to form a communicator.
    pub implicated: HashSet<Rank>,
    /// Some pair of hosts could not even form a communicator.
    pub init_failed_across_hosts: bool,
}

/// A finding, as the first pass that showed it put it.
struct Sighting {
    finding: Finding,
    links: Vec<Link>,
    passes: usize,
    /// A later pass saw its links work.
    recovered: bool,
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

        // A fabric may be built without these paths, and then they are no links at all.
        let is_cross_rail = |link: &Link| record.topology.plane(*link) == Some(Plane::CrossRail);
        self.cross_rail_worked |=
            evidence.readings.iter().any(|(link, it)| it.fault.is_none() && is_cross_rail(link));
        let mut findings =
            charges.iter().map(|charge| (case.finding(charge), charge.links.clone())).collect_vec();
        let mut no_cross_rail = false;
        for (finding, _) in
            findings.iter_mut().filter(|(it, _)| it.code == Code::CrossRailUnreachable)
        {
            no_cross_rail = !self.cross_rail_worked;
            finding.severity = if no_cross_rail { Severity::Warning } else { Severity::Error };
        }
        findings.extend(
            case.warnings(&charges).filter(|_| wanted).map(|finding| (finding, Vec::new())),
        );

        let works = |link: &Link| evidence.readings.get(link).is_some_and(|it| it.fault.is_none());
        for known in &mut self.findings {
            known.recovered |= known.links.iter().any(works);
            known.passes +=
                findings.extract_if(.., |(it, _)| it.is_same_as(&known.finding)).count().min(1);
        }
        self.findings.extend(findings.into_iter().map(|(finding, links)| Sighting {
            finding,
            links,
            passes: 1,
            recovered: false,
        }));

        // With nothing found, the links that were tried beyond the plan are of no interest.
        let beyond_plan = evidence.readings.keys().filter(|_| !charges.is_empty());
        let links = inquiry.planned.iter().chain(beyond_plan).copied().unique();
        for (number, link) in links.enumerate() {
            let is_absent = no_cross_rail && is_cross_rail(&link);
            let report =
                link_report(&case, link, !wanted || is_absent || number >= inquiry.planned.len());
            match self.positions.get(&link).map(|&position| &mut self.links[position]) {
                // A link that passed on the side may not have been timed or judged.
                Some(known) if known.extra && !report.extra && known.status == Status::Ok => {
                    *known = report
                }
                Some(known) => {
                    let extra = known.extra && report.extra;
                    let is_worse =
                        report.status < known.status && report.status != Status::Untested;
                    if is_worse || known.status == Status::Untested {
                        *known = report;
                    }
                    known.extra = extra;
                }
                None => {
                    self.positions.insert(link, self.links.len());
                    self.links.push(report);
                }
            }
        }
    }

    /// Keeps what was found so far, and counts passes afresh.
    pub fn close_stage(&mut self, record: &Record) {
        self.closed = self.findings(record);
        (self.findings, self.hiccups, self.passes) = Default::default();
        self.init_failed_across_hosts = false;
    }

    /// Takes the links that have failed already out of a plan, and counts them as part of it.
    pub fn spare_retests(&mut self, plan: &mut Vec<Link>) {
        plan.retain(|link| match self.positions.get(link).map(|&at| &mut self.links[at]) {
            Some(LinkReport { status: Status::Failed | Status::Slow, extra, .. }) => {
                *extra = false;
                false
            }
            _ => true,
        });
    }

    pub fn findings(&self, record: &Record) -> Vec<Finding> {
        let over_time = |seen: &Sighting| {
            let mut finding = seen.finding.clone();
            if self.passes > 1 && finding.severity != Severity::Note {
                finding.evidence.push(format!("seen in {} of {} passes", seen.passes, self.passes));
            }
            if finding.code == Code::Unreachable && seen.recovered {
                finding.code = Code::LinkFlap;
                finding.message += ", at times";
            }
            finding
        };
        let accused: HashSet<&str> = self
            .findings
            .iter()
            .flat_map(|it| &it.finding.blame.hosts)
            .map(String::as_str)
            .collect();
        let is_new = |it: &&Hiccup| {
            [it.link.from, it.link.to].iter().all(|&rank| !accused.contains(record.host_of(rank)))
        };
        let flaps = flaps::findings(record, self.hiccups.iter().filter(is_new).collect());
        let found = self.findings.iter().map(over_time).chain(flaps).collect_vec();
        // A later stage's warnings and notes cover more links.
        let is_repeated = |old: &Finding| {
            found.iter().filter(|it| it.is_same_as(old)).any(|Finding { blame, .. }| {
                old.severity != Severity::Error
                    || old.blame.ranks.iter().all(|rank| blame.ranks.contains(rank))
            })
        };
        let closed = self.closed.iter().filter(|old| !is_repeated(old));
        closed.cloned().chain(found.iter().cloned()).collect()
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
