//! From job logs to causes and culprits.
//!
//! The `Scanner` turns bytes into a bounded set of events: `sieve` finds the few lines that matter,
//! `template` reads them, and `speaker` says who printed them. `runs` divides the events among a
//! job's restarts. For each, `names` joins what the lines say about hosts and ranks, and `rules`
//! weigh the resulting `Case`.

mod background;
mod case;
mod cause;
mod clues;
mod events;
mod names;
mod rules;
mod runs;
mod scanner;
mod sieve;
mod speaker;
mod template;
mod verdict;

pub use cause::CANNOT_DECIDE;
pub use scanner::Scanner;
pub use verdict::Explanation;

use crate::catalogue::Code;
use crate::protocol::Exit;
use crate::report::{Finding, Severity};
use crate::units::Rank;

/// The end of a rank that failed.
pub struct LastWords<'a> {
    pub host: &'a str,
    pub rank: Rank,
    pub lines: &'a [String],
    /// `None` unless it ended by itself: a rank that commdiag killed was not out of memory.
    pub exit: Option<Exit>,
}

/// The causes that these ranks' output shows, the likeliest first. What would only repeat that a
/// rank died or waited is left out, since the caller knows the other ranks and this does not.
pub fn recognise(ranks: &[LastWords]) -> Vec<Finding> {
    let mut scanner = Scanner::new();
    for LastWords { host, rank, lines, exit } in ranks {
        scanner.open_rank(host, *rank);
        for line in lines.iter().cloned().chain(exit.map(|exit| format!("the rank {exit}"))) {
            scanner.feed(line.as_bytes());
            scanner.feed(b"\n");
        }
    }
    let only_a_symptom = [
        Code::RankDied,
        Code::RankStalled,
        Code::SlowRankTimeout,
        Code::Unreachable,
        Code::RendezvousIncomplete,
        // It makes a job slow, and ends no rank.
        Code::RdmaUnusableTcpFallback,
    ];
    let mut findings = scanner.finish().findings;
    findings.retain(|it| it.severity == Severity::Error && !only_a_symptom.contains(&it.code));
    findings.retain(|it| it.code != Code::RankFailed || !it.blame.ranks.is_empty());
    // These lines are in no file that could be opened.
    findings.iter_mut().for_each(|it| it.blame.place = None);
    findings
}

#[cfg(test)]
mod tests;
