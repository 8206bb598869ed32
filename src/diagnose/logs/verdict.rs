//! The findings of a case, and what can be said when there are none.

use std::collections::HashSet;

use itertools::Itertools;

use super::case::{Case, Line};
use super::cause::Cause;
use super::clues::{Clue, Fact};
use super::rules;
use crate::catalogue::Code;
use crate::report::{Finding, Severity, Verdict};

/// Of the runs before the last, this many different failures are told.
const MOST_EARLIER: usize = 5;

pub struct Explanation {
    /// `Pass` says only that the libraries spoke, and reported no error.
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub lines: usize,
}

/// `runs` has the last first. A fault of an earlier one still counts: its host may be as it was.
pub fn explain(runs: impl ExactSizeIterator<Item = Case>, lines: usize) -> Explanation {
    let total = runs.len();
    let (mut findings, mut earlier) = (Vec::<Finding>::new(), 0);
    for (age, case) in runs.enumerate() {
        for mut finding in findings_of(&case) {
            if age > 0 {
                let is_told = |it: &Finding| {
                    (it.code, &it.blame.hosts) == (finding.code, &finding.blame.hosts)
                };
                let is_failure = finding.severity == Severity::Error || is_doubt(&finding);
                // To be requeued is a job's normal life.
                let is_requeue = finding.code == Code::JobCancelled;
                if !is_failure || is_requeue || findings.iter().any(is_told) {
                    continue;
                }
                earlier += 1;
            }
            if total > 1 {
                let run = if age == 0 { "the last" } else { "an earlier one" };
                finding.message += &format!(" (run {} of {total}, {run})", total - age);
            }
            findings.push(finding);
        }
        if earlier >= MOST_EARLIER {
            break;
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    let verdict = match findings.first() {
        Some(first) if first.severity == Severity::Error => Verdict::Fail,
        _ if findings.iter().any(is_doubt) => Verdict::Incomplete,
        _ => Verdict::Pass,
    };
    Explanation { verdict, findings, lines }
}

fn is_doubt(finding: &Finding) -> bool {
    finding.code == Code::NotRecognised
}

fn findings_of(case: &Case) -> Vec<Finding> {
    let mut causes = rules::causes(case);
    // A fallback to TCP is a fault, but it explains no error.
    let explains =
        |it: &Cause| it.severity == Severity::Error && it.code != Code::RdmaUnusableTcpFallback;
    if !causes.iter().any(explains)
        && let Some(doubt) = doubt(case)
    {
        causes.insert(0, doubt.severity(Severity::Warning));
    }
    causes.sort_by_key(|cause| cause.severity);
    causes.iter().enumerate().map(|(at, cause)| cause.finding(case, at == 0)).collect()
}

/// The starts of an init that the log does not show ending.
fn unfinished_inits(case: &Case) -> Vec<&Line> {
    let mut starts = case.facts(Fact::Joining);
    if !case.got_through_init() {
        // With less logging, the banner is all that NCCL prints before it hangs.
        let mut banners = case.facts(Fact::Version);
        banners.retain(|line| line.text.contains("+cuda"));
        return [starts, case.facts(Fact::Bootstrap), banners].concat();
    }
    let place = |it: &Line| (it.speaker.pid, it.number("member"), it.number("world"));
    let joined: HashSet<_> = case.facts(Fact::Joined).into_iter().map(place).collect();
    let went_on = case.made_progress() || case.has(Fact::Finished);
    starts.retain(|line| !went_on && !joined.contains(&place(line)));
    starts
}

/// Why logs without a known fault still do not show a sound job.
fn doubt(case: &Case) -> Option<Cause<'_>> {
    let unknown = |message, lines: &[_]| Some(Cause::new(Code::NotRecognised, message, lines));
    let errors = [Fact::LibraryError, Fact::Exception, Fact::Complaint].map(Clue::Fact);
    let errors = case.lines.iter().filter(|line| errors.contains(&line.clue)).collect_vec();
    let started = unfinished_inits(case);
    let unless_finished =
        |fact| if case.has(Fact::Finished) { Vec::new() } else { case.facts(fact) };
    let (lost, measuring) = (unless_finished(Fact::StoreLost), unless_finished(Fact::Measuring));
    let of_library = [Fact::Version, Fact::Joined, Fact::Finished, Fact::NpuAddress];
    if !errors.is_empty() {
        unknown("No known cause was recognised. These are the first error lines:", &errors)
    } else if !lost.is_empty() {
        let message = "No known cause was recognised, but the ranks lost PyTorch's store. The \
            process that has it, rank 0 or its launcher, ended first: read its log.";
        unknown(message, &lost)
    } else if !started.is_empty() {
        let message = "No known cause was recognised, but NCCL's init starts and the log does not \
            show it ending. If the job hangs, it hangs there.";
        let usual = [
            Code::WrongSocketInterface,
            Code::FirewallBlocksEphemeralPorts,
            Code::RendezvousIncomplete,
        ];
        unknown(message, &started).map(|cause| cause.or(&usual))
    } else if !measuring.is_empty() {
        let message = "No known cause was recognised, but the benchmark starts and the log does \
            not show it ending.";
        let usual = [Code::AcsIommuBlocksP2p, Code::RoceGidWrong, Code::MtuMismatch];
        unknown(message, &measuring).map(|cause| cause.or(&usual))
    } else if case.background.has_library_lines || of_library.into_iter().any(|it| case.has(it)) {
        None
    } else {
        unknown("Nothing was recognised: there is no error line, and no line of NCCL or HCCL.", &[])
    }
}
