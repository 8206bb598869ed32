//! Turns the record of a run into its report.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::record::{HostRecord, RankRecord};
use super::trouble::{self, Trouble};
use super::{Record, bench, counters, hardware, hosts, ranks, triage};
use crate::protocol::{BackendKind, Phase};
use crate::report::{
    Action, Blame, BlameKind, Bootstrap, Code, Finding, HostReport, RankReport, Report, Severity,
    Status, Verdict,
};
use crate::units::{HostId, Rank};

/// What only the command knows about a run.
pub struct Heading {
    pub command: &'static str,
    pub started_at: SystemTime,
    pub took: Duration,
    pub shares_device: bool,
    /// Why the run stopped early, if it did.
    pub cut_short: Option<&'static str>,
}

pub fn conclude(record: Record, heading: Heading) -> Report {
    let mut findings = findings(&record, &heading);
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
    let blamed = errors.clone().map(|finding| &finding.blame);
    let blamed = blamed
        .filter(|blame| {
            matches!(blame.kind, BlameKind::Host | BlameKind::Device | BlameKind::File)
                || blame.hosts.is_empty()
        })
        .collect_vec();
    let ranks = rank_reports(&record, &blamed);
    let hosts = host_reports(&record, &blamed, &ranks);

    let all_ok = ranks.iter().all(|rank| rank.status == Status::Ok)
        && !(0..hosts.len()).any(|host| record.audit.missed(HostId(host)))
        && record.links.links.iter().all(|link| link.extra || link.status == Status::Ok)
        && !findings
            .iter()
            .any(|it| it.code == Code::NotTested && it.severity == Severity::Warning);
    let verdict = match errors.clone().next() {
        Some(_) => Verdict::Fail,
        None if all_ok => Verdict::Pass,
        None => Verdict::Incomplete,
    };
    let drained: HashSet<&String> = errors
        .clone()
        .filter(|it| it.action == Action::Drain)
        .flat_map(|it| &it.blame.hosts)
        .collect();
    // A job that has both ends of a bad link fails, though each host works.
    let involved: HashSet<&String> = errors.flat_map(|finding| &finding.blame.hosts).collect();
    let names = |wanted: &dyn Fn(&HostReport) -> bool| {
        hosts.iter().filter(|host| wanted(host)).map(|host| host.name.clone()).collect()
    };
    let (sweep, results) = bench::results(&record);
    Report {
        backend: Some(record.backend),
        scope: match record.backend {
            BackendKind::Tcp => Some("This covers host TCP only, not accelerators or their fabric."),
            _ => heading.shares_device.then_some(
                "The ranks share one GPU: this covers the software stack only, and no rate is judged.",
            ),
        }.map(str::to_owned),
        interrupted: heading.cut_short.is_some(),
        seconds: heading.took.into(),
        drain_hosts: names(&|host| drained.contains(&host.name)),
        good_hosts: names(&|host| host.status == Status::Ok && !involved.contains(&host.name)),
        checks: record.audit.checks,
        sockets: record.audit.sockets,
        npu_ports: record.audit.npu_ports,
        drift: record.audit.drift,
        hosts,
        ranks,
        communicators: record.communicators,
        links: record.links.links,
        results,
        sweep,
        ..Report::of_findings(heading.command, heading.started_at, verdict, findings)
    }
}

fn findings(record: &Record, heading: &Heading) -> Vec<Finding> {
    let caveats =
        record.ranks.iter().filter_map(|rank| Some((rank.host, rank.caveat.as_ref()?))).unique();
    let caveats = caveats.map(|(host, caveat)| {
        let trouble = Trouble::new(
            Code::MeasurementLimited,
            Action::Inspect,
            caveat,
            "Bear that in mind when you read these hosts' figures.",
        );
        trouble.severity(Severity::Note).blameless().on(host, Vec::new())
    });
    let troubles = (hosts::troubles(record).into_iter().chain(record.troubles.iter().cloned()))
        .chain(hardware::degraded_parts(record))
        .chain(hardware::slower_transports(record))
        .chain(hardware::uncharted_paths(record))
        .chain(caveats);
    let mut findings = trouble::findings(record, troubles.collect());
    findings.extend(record.bootstrap_findings.iter().cloned());
    // A link comes last, since the finding on one of its ends may account for it.
    let (links, others): (Vec<_>, Vec<_>) =
        record.links.findings(record).into_iter().partition(|it| it.blame.kind == BlameKind::Link);
    for symptom in others.into_iter().chain(links) {
        match findings.iter_mut().find(|cause| explains(record, cause, &symptom)) {
            Some(cause) => {
                cause.severity = cause.severity.min(symptom.severity);
                cause.evidence.push(symptom.message);
            }
            None => findings.push(symptom),
        }
    }
    findings.extend(record.crew_findings.iter().cloned());
    findings.extend(ranks::findings(record));
    findings.extend(bench::findings(record));
    triage::merge(record, &mut findings);
    counters::add_to(&mut findings, record);
    findings.extend(gaps(record, heading));
    findings
}

impl Code {
    pub(super) fn explains_slowness(self) -> bool {
        matches!(
            self,
            Self::DegradedLinkSlowNode | Self::RdmaUnusableTcpFallback | Self::GpudirectRdmaOff
        )
    }
}

/// Whether a fault that was found by other means accounts for what the links showed.
fn explains(record: &Record, cause: &Finding, symptom: &Finding) -> bool {
    let (theirs, ours) = (&symptom.blame, &cause.blame);
    let mut shared = theirs.ranks.iter().map(|rank| ours.ranks.contains(rank));
    let is_covered = match theirs.kind {
        BlameKind::Link => shared.any(|it| it),
        _ => !theirs.ranks.is_empty() && shared.all(|it| it),
    };
    match (cause.code, symptom.code) {
        (cause, Code::Slow) if cause.explains_slowness() => is_covered,
        // A sick device shows both inside its host and on its rail.
        _ if cause.code == symptom.code && ours.kind == BlameKind::Device => is_covered,
        (_, Code::Unreachable)
            if record.bootstrap_findings.iter().any(|found| found.is_same_as(cause)) =>
        {
            theirs.hosts.is_empty()
                || ours.hosts.is_empty()
                || ours.hosts.iter().any(|host| theirs.hosts.contains(host))
        }
        _ => false,
    }
}

/// What went untested, other than through a fault that has its own finding.
fn gaps(record: &Record, heading: &Heading) -> Vec<Finding> {
    let peerless = (!record.peerless.is_empty()).then(|| {
        let what = format!(
            "{} had no peer, so no data crossed a link",
            record.describe(record.peerless.iter().copied())
        );
        (what, "Test with at least two working hosts or ranks.")
    });
    let cut_short = heading.cut_short.map(|why| {
        (format!("the run {why}; this is what it had measured"), "Run it again to the end.")
    });
    let gap = |(what, fix), severity| {
        Trouble::new(Code::NotTested, Action::Configure, what, fix).severity(severity)
    };
    let gaps = peerless.into_iter().chain(record.undone.iter().cloned()).chain(cut_short);
    let gaps = gaps.map(|it| gap(it, Severity::Warning).finding(Blame::default(), Vec::new()));
    let skipped = (
        "some checks were skipped, as the library or chip lacks them".to_owned(),
        "Nothing, unless your job needs them.",
    );
    let skipped = gap(skipped, Severity::Note)
        .finding(Blame::default(), record.skipped.iter().cloned().collect());
    let apart = (
        "each host formed a communicator of its own, so no data passed between hosts".to_owned(),
        "Use ring-test, or a --rendezvous other than shm, where the devices can reach other hosts.",
    );
    let apart = gap(apart, Severity::Note).finding(Blame::default(), Vec::new());
    let hosts_in =
        |ranks: &[Rank]| ranks.iter().map(|rank| record.ranks[rank.0].host).unique().count();
    let formed = record.communicators.iter().map(|it| it.ranks.clone()).collect_vec();
    let stayed_apart = hosts_in(&formed.concat()) > 1 && formed.iter().all(|it| hosts_in(it) == 1);
    gaps.chain((!record.skipped.is_empty()).then_some(skipped))
        .chain(stayed_apart.then_some(apart))
        .collect()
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
            library: record.hosts[it.host.0].survey.library.clone(),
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
            true if !record.audit.missed(id) => Status::Ok,
            _ => Status::Untested,
        };
        let environment =
            host.facts.iter().flatten().flat_map(|facts| facts.environment.clone()).collect();
        let bootstrap = host.survey.bootstrap.map(|address| Bootstrap {
            interface: host.interface_with(address).map(|it| it.name.clone()),
            address,
        });
        HostReport {
            name,
            status,
            launcher: host.launcher.map(str::to_owned),
            bootstrap,
            environment,
        }
    };
    (0..).map(HostId).zip(&record.hosts).map(report).collect()
}
