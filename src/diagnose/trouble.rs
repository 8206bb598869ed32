//! A finding in the making, and the merging of hosts that have the same one.

use itertools::Itertools;

use super::Record;
use crate::cluster::hostlist::compress;
use crate::report::{Action, Blame, BlameKind, Code, Finding, Severity};
use crate::units::{HostId, Rank};

/// More hosts than this with the same trouble have one cause, and get one finding.
const MOST_APART: usize = 4;
const MOST_EVIDENCE: usize = 6;

/// What is wrong and what to do, without who. `{host}` in the fix stands for one such host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trouble {
    code: Code,
    severity: Severity,
    action: Action,
    what: String,
    fix: String,
    blameless: bool,
}

impl Trouble {
    pub fn new(code: Code, action: Action, what: impl ToString, fix: impl ToString) -> Self {
        let (what, fix) = (what.to_string(), fix.to_string());
        Self { code, severity: Severity::Error, action, what, fix, blameless: false }
    }

    pub fn what(&self) -> &str {
        &self.what
    }

    /// Fills in the `{who}` of the message.
    pub fn said_of(self, who: &str) -> Self {
        Self { what: self.what.replacen("{who}", who, 1), ..self }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// The hosts that show it are not at fault.
    pub fn blameless(self) -> Self {
        Self { blameless: true, ..self }
    }

    pub fn on(self, host: HostId, evidence: Vec<String>) -> HostTrouble {
        HostTrouble { trouble: self, host, ranks: Vec::new(), evidence }
    }

    pub fn finding(self, blame: Blame, mut evidence: Vec<String>) -> Finding {
        if evidence.len() > MOST_EVIDENCE + 1 {
            let more = evidence.split_off(MOST_EVIDENCE).len();
            evidence.push(format!("and {more} more"));
        }
        let fix = self.fix.replace("{host}", blame.hosts.first().map_or("HOST", String::as_str));
        let blame = if self.blameless { Blame::default() } else { blame };
        let Self { code, severity, action, what: message, .. } = self;
        Finding { code, severity, blame, action, message, evidence, fix }
    }
}

#[derive(Clone, Debug)]
pub struct HostTrouble {
    trouble: Trouble,
    host: HostId,
    /// Empty if it is about the whole host.
    ranks: Vec<Rank>,
    evidence: Vec<String>,
}

impl HostTrouble {
    pub fn about(self, rank: Rank) -> Self {
        Self { ranks: vec![rank], ..self }
    }
}

pub fn findings(record: &Record, troubles: Vec<HostTrouble>) -> Vec<Finding> {
    let kinds = troubles.iter().map(|one| &one.trouble).unique();
    let alike = troubles.iter().into_group_map_by(|one| &one.trouble);
    let finding = |same: Vec<&HostTrouble>| {
        let hosts = same.iter().map(|one| record.name(one.host).to_owned()).unique().collect_vec();
        let evidence = same.iter().flat_map(|one| one.evidence.iter().map(|line| (line, one.host)));
        let evidence =
            evidence.unique_by(|(line, _)| *line).map(|(line, host)| match hosts.len() {
                1 => line.clone(),
                _ => format!("{}: {line}", record.name(host)),
            });
        let evidence = evidence.collect();
        let mut trouble = same[0].trouble.clone();
        trouble.what = format!("{}: {}", compress(hosts.iter().map(String::as_str)), trouble.what);
        let ranks = same.iter().flat_map(|one| &one.ranks).copied().sorted().dedup().collect_vec();
        let whole_hosts = Blame { kind: BlameKind::Host, hosts, ..Blame::default() };
        trouble.finding(if ranks.is_empty() { whole_hosts } else { record.blame(&ranks) }, evidence)
    };
    let of_kind = |kind: &Trouble| {
        let by_host = alike[kind].iter().copied().into_group_map_by(|one| one.host);
        let by_host = by_host
            .into_iter()
            .sorted_by_key(|(host, _)| *host)
            .map(|(_, same)| same)
            .collect_vec();
        let one_cause =
            by_host.len() > MOST_APART || by_host.len() == record.hosts.len() || kind.blameless;
        if one_cause { vec![by_host.concat()] } else { by_host }
    };
    kinds.flat_map(of_kind).map(finding).collect()
}
