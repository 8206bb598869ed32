//! The findings of a case, and what can be said when there are none.

use itertools::Itertools;

use super::case::Case;
use super::cause::Cause;
use super::clues::{Clue, Fact};
use super::rules;
use crate::catalogue::Code;
use crate::report::{Finding, Severity, Verdict};

pub struct Explanation {
    /// `Pass` says only that the libraries spoke, and reported no error.
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub lines: usize,
}

pub fn explain(case: &Case) -> Explanation {
    let mut causes = rules::causes(case);
    let verdict = if causes.iter().any(|cause| cause.severity == Severity::Error) {
        Verdict::Fail
    } else if let Some(doubt) = doubt(case) {
        causes.insert(0, doubt.severity(Severity::Warning));
        Verdict::Incomplete
    } else {
        Verdict::Pass
    };
    causes.sort_by_key(|cause| cause.severity);
    let findings = causes.iter().enumerate().map(|(at, cause)| cause.finding(case, at == 0));
    Explanation { verdict, findings: findings.collect(), lines: case.background.lines }
}

/// Why logs without a known fault still do not show a sound job.
fn doubt(case: &Case) -> Option<Cause<'_>> {
    let unknown = |message, lines: &[_]| Some(Cause::new(Code::NotRecognised, message, lines));
    let errors = [Fact::LibraryError, Fact::Exception, Fact::Complaint].map(Clue::Fact);
    let errors = case.lines.iter().filter(|line| errors.contains(&line.clue)).collect_vec();
    let started = [case.facts(Fact::Joining), case.facts(Fact::Bootstrap)].concat();
    let of_library = [Fact::Version, Fact::Joined, Fact::Finished, Fact::NpuAddress];
    if !errors.is_empty() {
        unknown("No known cause was recognised. These are the first error lines:", &errors)
    } else if !started.is_empty() && !case.got_through_init() {
        let message = "No known cause was recognised, but NCCL's init starts and the log does not \
            show it ending. If the job hangs, it hangs there.";
        let usual = [
            Code::WrongSocketInterface,
            Code::FirewallBlocksEphemeralPorts,
            Code::RendezvousIncomplete,
        ];
        unknown(message, &started).map(|cause| cause.or(&usual))
    } else if case.background.has_library_lines || of_library.into_iter().any(|it| case.has(it)) {
        None
    } else {
        unknown("Nothing was recognised: there is no error line, and no line of NCCL or HCCL.", &[])
    }
}
