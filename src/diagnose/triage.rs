//! What passes from one stage of a triage to the next, and what the stages come to together.

use itertools::Itertools;

use super::{Record, preflight, trouble};
use crate::catalogue::Complaint;
use crate::hostlist::compress;
use crate::report::{Action, BlameKind, Code, Finding, Part, Report, Severity, Verdict};
use crate::units::{HostId, Rank};

/// Leaves out the hosts whose faults would only show again, as failures of their peers too.
pub fn close_audit(record: &mut Record) {
    let troubles = std::mem::take(&mut record.troubles);
    for trouble in troubles.iter().filter(|it| stops_the_tests(it.code())) {
        trouble.culprit().into_iter().for_each(|host| record.hosts[host.0].left_out = true);
    }
    record.audited = trouble::findings(record, troubles);
}

/// The others only cost speed, or lie in settings that the user's job reads and the tests do not.
fn stops_the_tests(code: Code) -> bool {
    code.entry().complaint != Complaint::RunsSlowly
        && !matches!(
            code,
            Code::RendezvousPortInUse | Code::RendezvousIncomplete | Code::RanktableInvalid
        )
}

/// Sets aside the ranks that a stage has blamed. Gives whether another stage can show more.
pub fn close_stage(record: &mut Record) -> bool {
    let mut links = std::mem::take(&mut record.links);
    links.close_stage(record);
    record.links = links;
    let findings = record.links.findings(record);
    let errors = findings.iter().chain(&record.bootstrap_findings);
    let errors = errors.filter(|finding| finding.severity == Severity::Error);
    let blames = errors.map(|finding| &finding.blame).collect_vec();
    let is_blamed = |&rank: &Rank| {
        blames.iter().filter(|blame| blame.kind != BlameKind::Link).any(|blame| {
            blame.ranks.contains(&rank)
                || (blame.ranks.is_empty()
                    && blame.hosts.iter().any(|it| it == record.host_of(rank)))
        })
    };
    let blamed = record.fit_ranks().into_iter().filter(is_blamed).collect_vec();
    let is_everywhere = blames.iter().any(|blame| blame.hosts.is_empty());
    record.set_aside.extend(blamed);
    !is_everywhere && record.fit_ranks().len() > 1
}

/// Adds the audit's findings to those of the tests. One cause stays one finding.
pub fn merge(record: &Record, tested: &mut Vec<Finding>) {
    let is_located = are_failed_calls_located(record, tested);
    let audited = record.audited.iter().filter(|it| !(is_located && preflight::is_unlocated(it)));
    let merged = audited.sorted_by_key(|it| it.severity).map(|audited| {
        let same = tested.extract_if(.., |tested| share_a_cause(record, audited, tested));
        same.fold(audited.clone(), join)
    });
    let merged = merged.collect_vec();
    tested.extend(merged);
}

fn are_failed_calls_located(record: &Record, tested: &[Finding]) -> bool {
    use Code::*;
    let errors = tested.iter().chain(&record.audited).filter(|it| {
        it.severity == Severity::Error
            && matches!(
                it.code,
                Unreachable
                    | FirewallBlocksEphemeralPorts
                    | MtuMismatch
                    | WrongSocketInterface
                    | ContainerPrivateAddress
                    | PacketLoss
                    | CorruptData
                    | LinkFlap
            )
    });
    record.audit.failed_calls().all(|ends| {
        errors.clone().any(|Finding { blame, .. }| {
            let is_named = |host: &HostId| blame.hosts.iter().any(|it| it == record.name(*host));
            match blame.kind {
                BlameKind::Link => ends.iter().all(is_named),
                _ => ends.iter().any(is_named),
            }
        })
    })
}

fn share_a_cause(record: &Record, audited: &Finding, tested: &Finding) -> bool {
    let (ours, theirs) = (&audited.blame, &tested.blame);
    let is_on_our_part = |&rank: &Rank| {
        let part = record.part(rank);
        let nic = |part: &Part| Some(part.nic.as_ref()?.split(':').next()?.to_owned());
        match (ours.part.device, nic(&ours.part)) {
            (Some(device), _) => part.device.is_none_or(|theirs| theirs == device),
            (None, Some(name)) => nic(&part).is_none_or(|theirs| theirs == name),
            (None, None) => true,
        }
    };
    let is_covered = theirs.hosts.iter().all(|host| ours.hosts.contains(host))
        && theirs.hosts.is_empty() == ours.hosts.is_empty()
        && (theirs.ranks.is_empty() || theirs.ranks.iter().any(is_on_our_part));
    // What one host's test shows must not make an error of all the hosts that share a warning.
    let has_same_hosts = is_covered && ours.hosts.iter().all(|host| theirs.hosts.contains(host));
    let accounts_for_it = has_same_hosts || (is_covered && audited.severity <= tested.severity);
    match (audited.code, tested.code) {
        // Each says what its own stage left undone.
        (Code::NotTested, _) => false,
        // What all hosts have in common does not make one of them slower than the rest.
        (cause, Code::Slow) if cause.explains_slowness() => {
            has_same_hosts || (accounts_for_it && ours.hosts.len() < record.hosts.len())
        }
        // As an error, it blames nobody only where no host reached any other.
        (
            Code::WrongSocketInterface | Code::ContainerPrivateAddress,
            Code::Unreachable | Code::WrongSocketInterface,
        ) if ours.hosts.is_empty() => {
            audited.severity == Severity::Error
                && !matches!(theirs.kind, BlameKind::Host | BlameKind::Device)
        }
        (cause, symptom) => cause == symptom && accounts_for_it,
    }
}

/// The audit knows the cause and its fix. A test knows how much harm it does.
fn join(mut audited: Finding, tested: Finding) -> Finding {
    if tested.severity < audited.severity {
        audited.severity = tested.severity;
        if audited.action != Action::Configure {
            audited.action = tested.action;
        }
    }
    let seen = std::iter::once(tested.message).chain(tested.evidence.into_iter().take(2));
    let new = seen.filter(|it| *it != audited.message && !audited.evidence.contains(it));
    let new = new.collect_vec();
    audited.evidence.extend(new);
    if !audited.blame.hosts.is_empty() {
        audited.blame.ranks.extend(tested.blame.ranks);
    }
    audited
}

/// Ends the report of a triage with its next step.
pub fn advise(report: &mut Report) {
    report.next_step = (report.command == "triage").then(|| next_step(report));
}

fn next_step(report: &Report) -> String {
    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
    match report.verdict {
        _ if report.interrupted => "Run triage again, to its end.".to_owned(),
        Verdict::Incomplete => {
            "Clear what kept a part from being tested, as above, and run triage again.".to_owned()
        }
        Verdict::Pass if report.findings.iter().any(|it| it.severity == Severity::Warning) => {
            "Mend the warnings above. If the job still fails, run commdiag explain on its log."
                .to_owned()
        }
        Verdict::Pass => "If the job still fails, run commdiag explain on its log. If it fails \
            only after hours, run triage with --duration 30m."
            .to_owned(),
        Verdict::Fail => {
            let drain = (!report.drain_hosts.is_empty()).then(|| {
                format!("drain {}", compress(report.drain_hosts.iter().map(String::as_str)))
            });
            let others =
                errors.filter(|it| it.action != Action::Drain || it.blame.hosts.is_empty());
            let mut steps = drain.into_iter().chain(others.map(step)).unique().collect_vec();
            if steps.len() > MOST_STEPS {
                steps.splice(MOST_STEPS.., ["see to the other errors".to_owned()]);
            }
            let mut steps = steps.join("; ");
            steps.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            format!("{steps}. Then run triage again.")
        }
    }
}

const MOST_STEPS: usize = 4;

fn step(Finding { code, blame, action, .. }: &Finding) -> String {
    let hosts = compress(blame.hosts.iter().map(String::as_str).unique());
    match (action, blame.kind, &blame.hosts[..]) {
        (Action::Configure, _, []) => format!("fix {}", code.name()),
        (_, _, []) => format!("look into {}", code.name()),
        (Action::Configure, ..) => format!("fix {} on {hosts}", code.name()),
        (_, BlameKind::Link, [from, to]) if from != to => {
            format!("inspect the path from {from} to {to}")
        }
        (_, BlameKind::Group, _) => format!("inspect the uplink of {hosts}"),
        _ => format!("inspect {hosts}"),
    }
}
