//! Turns the record of a run into its report.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::evidence::Symptom;
use super::record::{HostRecord, RankRecord};
use super::trouble::{self, Trouble};
use super::{Inquiry, Record, hosts, link_findings, ranks};
use crate::protocol::Phase;
use crate::report::{
    Action, Blame, BlameKind, Code, Finding, HostReport, LinkEnd, LinkReport, RankReport, Report,
    SCHEMA, Severity, Status, Verdict,
};
use crate::units::{HostId, Link, Rank};

/// What only the command knows about a run.
pub struct Heading {
    pub command: &'static str,
    pub started_at: SystemTime,
    pub took: Duration,
    /// Why the run stopped early, if it did.
    pub cut_short: Option<&'static str>,
}

pub fn conclude(record: &Record, heading: Heading) -> Report {
    let mut findings = findings(record, &heading);
    let blamed = findings
        .iter()
        .filter(|it| it.severity == Severity::Error && it.blame.kind == BlameKind::Host);
    let blamed = blamed.map(|finding| &finding.blame).collect_vec();
    let ranks = rank_reports(record, &blamed);
    let hosts = host_reports(record, &blamed, &ranks);
    let links =
        record.inquiries.iter().flat_map(|inquiry| link_reports(record, inquiry)).collect_vec();

    let all_ok = ranks.iter().all(|rank| rank.status == Status::Ok)
        && links.iter().all(|link| link.status == Status::Ok);
    let verdict = match findings.iter().any(|finding| finding.severity == Severity::Error) {
        true => Verdict::Fail,
        false if all_ok && heading.cut_short.is_none() => Verdict::Pass,
        false => Verdict::Incomplete,
    };
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    Report {
        schema: SCHEMA,
        command: heading.command,
        backend: record.backend,
        verdict,
        scope: "This covers host TCP only, not accelerators or their fabric.",
        interrupted: heading.cut_short.is_some(),
        version: env!("CARGO_PKG_VERSION"),
        started_at: humantime::format_rfc3339_seconds(heading.started_at).to_string(),
        seconds: heading.took.into(),
        findings,
        hosts,
        ranks,
        links,
        results: [],
    }
}

fn findings(record: &Record, heading: &Heading) -> Vec<Finding> {
    let caveats =
        record.ranks.iter().filter_map(|rank| Some((rank.host, rank.caveat.as_ref()?))).unique();
    let caveats = caveats.map(|(host, caveat)| {
        let fix = "Check with `ip route get PEER` that the route uses this interface.";
        let trouble = Trouble::new(Code::MeasurementLimited, Action::Inspect, caveat, fix);
        trouble.severity(Severity::Note).blameless().on(host, Vec::new())
    });
    let troubles =
        hosts::troubles(record).into_iter().chain(record.troubles.iter().cloned()).chain(caveats);
    let mut findings = trouble::findings(record, troubles.collect());
    findings.extend(ranks::findings(record));
    findings.extend(
        record.inquiries.iter().flat_map(|inquiry| link_findings::findings(record, inquiry)),
    );

    let not_tested = |what: String, fix: &str| {
        let trouble = Trouble::new(Code::NotTested, Action::Configure, what, fix);
        trouble.severity(Severity::Warning).finding(Blame::default(), Vec::new())
    };
    if !record.peerless.is_empty() {
        let what = format!(
            "{} had no peer, so no data crossed a link",
            record.describe(record.peerless.iter().copied())
        );
        findings.push(not_tested(
            what,
            "Test with at least two working hosts, or with --ranks-per-host 2.",
        ));
    }
    findings.extend(heading.cut_short.map(|why| {
        not_tested(
            format!("the run {why}; this is what it had measured"),
            "Run it again to the end.",
        )
    }));
    findings
}

fn rank_reports(record: &Record, blamed: &[&Blame]) -> Vec<RankReport> {
    let whole_hosts: HashSet<&String> =
        blamed.iter().filter(|it| it.ranks.is_empty()).flat_map(|it| &it.hosts).collect();
    let blamed_ranks: HashSet<Rank> =
        blamed.iter().flat_map(|blame| &blame.ranks).copied().collect();
    let report = |(rank, it): (Rank, &RankRecord)| {
        let host = record.host_of(rank).to_owned();
        let status = match it.phase {
            _ if blamed_ranks.contains(&rank)
                || (whole_hosts.contains(&host) && !record.is_fit(rank)) =>
            {
                Status::Failed
            }
            Phase::Done => Status::Ok,
            _ if it.waited => Status::Waited,
            _ => Status::Untested,
        };
        let connect = record.hosts[it.host.0].connected_in.map(|time| (Phase::Connect, time));
        let times =
            connect.into_iter().chain(it.times.clone()).map(|(phase, time)| (phase, time.into()));
        RankReport {
            rank,
            host,
            status,
            phase: it.phase,
            part: record.part(rank),
            phase_seconds: times.collect(),
        }
    };
    (0..).map(Rank).zip(&record.ranks).map(report).collect()
}

fn host_reports(record: &Record, blamed: &[&Blame], ranks: &[RankReport]) -> Vec<HostReport> {
    let blamed: HashSet<&String> = blamed.iter().flat_map(|blame| &blame.hosts).collect();
    let report = |(id, host): (HostId, &HostRecord)| {
        let name = host.target.host.name.clone();
        let status = match record.ranks_on(id).all(|rank| ranks[rank.0].status == Status::Ok) {
            _ if blamed.contains(&name) => Status::Failed,
            true => Status::Ok,
            false => Status::Untested,
        };
        let environment =
            host.facts.iter().flatten().flat_map(|facts| facts.environment.clone()).collect();
        HostReport { name, status, launcher: host.launcher, environment }
    };
    (0..).map(HostId).zip(&record.hosts).map(report).collect()
}

fn link_reports(record: &Record, inquiry: &Inquiry) -> Vec<LinkReport> {
    let evidence = inquiry.evidence(&record.topology);
    let classes = inquiry.planned.iter().filter_map(|&link| record.topology.class(link)).unique();
    let classes: HashMap<_, _> =
        classes.map(|class| (class, record.topology.class_name(class))).collect();
    let end =
        |rank| LinkEnd { host: record.host_of(rank).to_owned(), rank, part: record.part(rank) };
    let report = |(number, link): (usize, Link)| {
        let reading = evidence.readings.get(&link);
        let measured = reading.and_then(|reading| reading.result.ok());
        let status = match reading.map(|reading| reading.symptom()) {
            None => Status::Untested,
            Some(None) => Status::Ok,
            Some(Some(Symptom::Slow)) => Status::Slow,
            Some(Some(Symptom::Unreachable | Symptom::Corrupt)) => Status::Failed,
        };
        LinkReport {
            from: end(link.from),
            to: end(link.to),
            status,
            class: record
                .topology
                .class(link)
                .and_then(|class| classes.get(&class))
                .cloned()
                .unwrap_or_default(),
            // Only a test of rates plans links; a handshake measures them to locate a fault.
            extra: number >= inquiry.planned.len() || inquiry.tolerance.is_none(),
            bytes_per_second: measured.map(|it| it.rate),
            latency_seconds: measured.map(|it| it.latency.into()),
            noisy: measured.is_some_and(|it| it.noisy),
            cpu_limited: measured.is_some_and(|it| it.cpu_limited),
            error: reading
                .and_then(|reading| reading.result.err())
                .map(|fault| fault.message.clone()),
        }
    };
    inquiry
        .planned
        .iter()
        .chain(evidence.readings.keys())
        .copied()
        .unique()
        .enumerate()
        .map(report)
        .collect()
}
