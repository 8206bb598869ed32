//! A finding in the making, and the merging of hosts that have the same one.

use itertools::Itertools;

use super::Record;
use crate::cluster::hostlist::compress;
use crate::report::{Action, Blame, BlameKind, Code, Finding, Severity};
use crate::units::HostId;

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

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// The hosts that show it are not at fault.
    pub fn blameless(self) -> Self {
        Self { blameless: true, ..self }
    }

    pub fn on(self, host: HostId, evidence: Vec<String>) -> HostTrouble {
        HostTrouble { trouble: self, host, evidence }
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
    evidence: Vec<String>,
}

pub fn findings(record: &Record, troubles: Vec<HostTrouble>) -> Vec<Finding> {
    let kinds = troubles.iter().map(|one| &one.trouble).unique();
    let alike = troubles.iter().into_group_map_by(|one| &one.trouble);
    let finding = |same: &[&HostTrouble]| {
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
        trouble.finding(Blame { kind: BlameKind::Host, hosts, ..Blame::default() }, evidence)
    };
    let of_kind = |kind: &Trouble| {
        let same = &alike[kind];
        let one_cause =
            same.len() > MOST_APART || same.len() >= record.hosts.len() || kind.blameless;
        same.chunks(if one_cause { same.len() } else { 1 }).map(finding)
    };
    kinds.flat_map(of_kind).collect()
}
