//! Links that failed and then passed. Once can be chance; again and again is a fault.

use itertools::Itertools;

use crate::diagnose::Record;
use crate::diagnose::trouble::Trouble;
use crate::protocol::FaultKind;
use crate::report::{Action, Blame, Code, Finding, Severity};
use crate::text::count;
use crate::units::{Link, Rank};

const PASSES_TO_CONVICT: usize = 3;

pub struct Hiccup {
    pub link: Link,
    pub pass: usize,
    pub kind: FaultKind,
    pub evidence: String,
}

impl Hiccup {
    fn involves(&self, rank: Rank) -> bool {
        self.link.from == rank || self.link.to == rank
    }
}

pub fn findings(record: &Record, mut hiccups: Vec<&Hiccup>) -> Vec<Finding> {
    let mut findings = Vec::new();
    // The rank with the most hiccups first, so that its partners are not blamed for them.
    let involved = hiccups.iter().flat_map(|it| [it.link.from, it.link.to]).counts();
    for (rank, _) in
        involved.into_iter().sorted_by_key(|&(rank, times)| (std::cmp::Reverse(times), rank))
    {
        let own = hiccups.iter().copied().filter(|it| it.involves(rank)).collect_vec();
        let by_pair = own.iter().copied().into_group_map_by(|it| it.link.pair());
        // One bad link and one stray hiccup do not make a bad rank.
        let often = by_pair
            .iter()
            .filter(|(_, same)| passes(same) >= PASSES_TO_CONVICT)
            .map(|(&pair, _)| pair)
            .collect_vec();
        match often[..] {
            [pair] => {
                findings.push(finding(&by_pair[&pair], record.blame_link(pair), Severity::Error));
                hiccups.retain(|it| it.link.pair() != pair);
            }
            _ if often.len() > 1 || (by_pair.len() > 1 && passes(&own) > PASSES_TO_CONVICT) => {
                findings.push(finding(&own, record.blame(&[rank]), Severity::Error));
                hiccups.retain(|it| !it.involves(rank));
            }
            _ => {}
        }
    }
    // A first connection can be slow on any busy network.
    let slow_to_connect =
        hiccups.iter().all(|it| matches!(it.kind, FaultKind::Connect | FaultKind::PeerAbsent));
    let severity = if slow_to_connect { Severity::Note } else { Severity::Warning };
    findings.extend((!hiccups.is_empty()).then(|| finding(&hiccups, Blame::default(), severity)));
    findings
}

fn passes(hiccups: &[&Hiccup]) -> usize {
    hiccups.iter().map(|it| it.pass).unique().count()
}

fn finding(hiccups: &[&Hiccup], blame: Blame, severity: Severity) -> Finding {
    let of = if blame.hosts.is_empty() {
        String::new()
    } else {
        format!(" of {}", blame.hosts.iter().unique().join(" and "))
    };
    let what = format!("a link{of} failed and then passed, {}", count(hiccups.len(), "time"));
    let fix =
        "Watch for longer with --duration. If it returns, reseat or replace the cable and optic.";
    let trouble = Trouble::new(Code::LinkFlap, Action::Inspect, what, fix).severity(severity);
    trouble.finding(blame, hiccups.iter().map(|it| it.evidence.clone()).collect())
}
