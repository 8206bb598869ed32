//! What got slower, or changed, since an earlier run.

mod changes;
mod links;
mod phases;
mod suspects;
mod sweep;

use std::collections::HashSet;

use itertools::Itertools;

use super::trouble::Trouble;
use crate::report::{
    Action, Blame, Code, Comparison, Figure, Finding, Report, Severity, SizeResult, Verdict,
};

/// Starts the evidence that a comparison adds to one of the run's own findings.
const ADDED: &str = "against the baseline, ";
const CPU_BOUND: &str = "the hosts' CPUs set these rates, so the network may not be the cause";

pub struct Baseline {
    pub report: Report,
    pub file: String,
    /// How much slower a median over the cluster may be, as a fraction.
    pub tolerance: f64,
}

/// What the runs' common measurements show.
#[derive(Default)]
struct Outcome {
    figures: Vec<Figure>,
    findings: Vec<Finding>,
    /// For the run's own findings, by position: the slowdown that each accounts for.
    explained: Vec<(usize, Figure)>,
    results: Vec<SizeResult>,
}

impl Baseline {
    /// Adds the comparison to `report`, in place of any that it was saved with.
    pub fn judge(&self, report: &mut Report) {
        forget(report);
        let old = &self.report;
        let Outcome { figures, mut findings, explained, results } =
            self.compare(report).unwrap_or_else(|why| Outcome {
                findings: vec![not_comparable(
                    Severity::Warning,
                    &format!("nothing was compared: {why}"),
                )],
                ..Outcome::default()
            });
        if old.started_at > report.started_at {
            let what = "the baseline is the later of the two runs";
            let fix = "If they are swapped, name the earlier one with --baseline.";
            let swapped = Trouble::new(Code::NotComparable, Action::Configure, what, fix);
            findings.push(swapped.severity(Severity::Note).finding(Blame::default(), Vec::new()));
        }
        for (position, figure) in explained {
            let evidence = format!("{ADDED}{}", figure.sentence(report.backend));
            report.findings[position].evidence.push(evidence);
        }
        report.baseline = Some(Comparison {
            file: self.file.clone(),
            command: old.command.clone(),
            started_at: old.started_at.clone(),
            tolerance: self.tolerance,
            verdict_alone: report.verdict,
            good_hosts_alone: report.good_hosts.clone(),
            figures,
            results,
        });

        let errors = findings.iter().filter(|it| it.severity == Severity::Error);
        let named: HashSet<&String> = errors.clone().flat_map(|it| &it.blame.hosts).collect();
        report.good_hosts.retain(|host| !named.contains(host));
        let fell_short =
            |it: &Finding| (it.code, it.severity) == (Code::NotComparable, Severity::Warning);
        if errors.count() > 0 {
            report.verdict = Verdict::Fail;
        } else if report.verdict == Verdict::Pass && findings.iter().any(fell_short) {
            report.verdict = Verdict::Incomplete;
        }
        report.findings.extend(findings);
        report.findings.sort_by_key(|finding| finding.severity);
    }

    /// An error says why nothing can be compared.
    fn compare(&self, now: &Report) -> Result<Outcome, String> {
        let old = &self.report;
        if now.command != old.command && !(tests_links(now) && tests_links(old)) {
            return Err(differs("command", &now.command, &old.command));
        }
        let Some((backend, old_backend)) = now.backend.zip(old.backend) else {
            return Err(format!("{} measures nothing on a cluster", now.command));
        };
        if backend != old_backend {
            return Err(differs("backend", backend, old_backend));
        }
        let (ours, theirs) = (host_names(now), host_names(old));
        if ours.is_disjoint(&theirs) {
            return Err("the runs have no host in common".to_owned());
        }
        let has_rates = tests_links(now) || now.sweep.is_some();
        if has_rates && (shares_device(now) || shares_device(old)) {
            return Err("the ranks share one GPU, so their rates mean nothing".to_owned());
        }
        let mut outcome = match now.command.as_str() {
            _ if tests_links(now) => links::compare(now, old, self.tolerance)?,
            "bench" => sweep::compare(now, old, self.tolerance)?,
            "init-check" => phases::compare(now, old)?,
            _ => changes::coverage(now, old)?,
        };

        // A change is the likeliest cause of a slowdown that has no culprit, so they are one finding.
        let changes = changes::list(now, old);
        let is_unexplained =
            |it: &&mut Finding| it.code == Code::Regression && it.blame.hosts.is_empty();
        match outcome.findings.iter_mut().find(is_unexplained) {
            Some(slowdown) => {
                slowdown.evidence.extend(changes.iter().map(|it| format!("changed: {it}")))
            }
            None => outcome.findings.extend(changes::finding(changes)),
        }
        Ok(outcome)
    }
}

/// Whether the run set out to measure links, and did not just try some to explain a failure.
fn tests_links(report: &Report) -> bool {
    match report.command.as_str() {
        "ring-test" | "mesh-test" => true,
        "init-check" | "bench" => false,
        _ => report.planned_links().next().is_some(),
    }
}

fn shares_device(report: &Report) -> bool {
    !report.ranks.iter().filter_map(|it| Some((&it.host, it.part.device?))).all_unique()
}

/// Takes out what an earlier comparison put in.
fn forget(report: &mut Report) {
    let Some(earlier) = report.baseline.take() else { return };
    (report.verdict, report.good_hosts) = (earlier.verdict_alone, earlier.good_hosts_alone);
    report.findings.retain(|it| !matches!(it.code, Code::Regression | Code::NotComparable));
    for finding in &mut report.findings {
        finding.evidence.retain(|line| !line.starts_with(ADDED));
    }
}

fn host_names(report: &Report) -> HashSet<&String> {
    report.hosts.iter().map(|host| &host.name).collect()
}

fn differs(what: &str, now: impl ToString, before: impl ToString) -> String {
    format!("the {what} is {}, and the baseline's is {}", now.to_string(), before.to_string())
}

/// As a warning, it keeps the run from passing.
fn not_comparable(severity: Severity, what: &str) -> Finding {
    let fix =
        "Save a baseline with the same command, hosts and options, while the cluster is healthy.";
    let trouble = Trouble::new(Code::NotComparable, Action::Configure, what, fix);
    trouble.severity(severity).finding(Blame::default(), Vec::new())
}

/// Says so if only `compared` of this run's `total` things have a counterpart. Under half is no pass.
fn shortfall(compared: usize, total: usize, things: &str) -> Option<Finding> {
    let severity = if compared * 2 < total { Severity::Warning } else { Severity::Note };
    let what = format!(
        "only {compared} of {total} {things} were compared: the baseline has no healthy result for the rest"
    );
    (compared < total).then(|| not_comparable(severity, &what))
}

/// A slowdown that no part of the cluster accounts for.
fn everywhere(severity: Severity, what: String, evidence: Vec<String>) -> Finding {
    let fix = "Look at what the hosts share: other traffic, switch settings, and recent changes to drivers, firmware or variables. If this is the new normal, save a new baseline.";
    Trouble::new(Code::Regression, Action::Inspect, what, fix)
        .severity(severity)
        .finding(Blame::default(), evidence)
}

/// What is held against the tolerance. An unsteady speed gets that three times over.
fn score(speed: f64, is_steady: bool) -> f64 {
    if is_steady { speed } else { speed.cbrt() }
}

/// How far under 1 a ratio is, such as `25%`.
fn percent_under(ratio: f64) -> String {
    format!("{:.0}%", (1.0 - ratio) * 100.0)
}
