//! A finding in the making, and the merging of hosts that have the same one.

use itertools::Itertools;

use super::Record;
use crate::hostlist::compress;
use crate::report::{Action, Blame, BlameKind, Code, Finding, Part, Severity};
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

    pub fn code(&self) -> Code {
        self.code
    }

    pub fn action(self, action: Action) -> Self {
        Self { action, ..self }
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
        HostTrouble { trouble: self, host, ranks: Vec::new(), part: None, evidence }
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
    /// The device or NIC at fault, where no rank stands for it.
    part: Option<Box<Part>>,
    evidence: Vec<String>,
}

impl HostTrouble {
    pub fn about(self, rank: Rank) -> Self {
        Self { ranks: vec![rank], ..self }
    }

    pub fn about_part(self, part: Part) -> Self {
        Self { part: Some(Box::new(part)), ..self }
    }

    pub fn host(&self) -> HostId {
        self.host
    }

    pub fn code(&self) -> Code {
        self.trouble.code
    }

    pub fn severity(&self) -> Severity {
        self.trouble.severity
    }

    pub fn what(&self) -> &str {
        &self.trouble.what
    }

    /// The host, if this is an error that blames it.
    pub fn culprit(&self) -> Option<HostId> {
        (self.severity() == Severity::Error && !self.trouble.blameless).then_some(self.host)
    }

    /// Takes a trouble that follows from this one as evidence.
    pub fn absorb(&mut self, symptom: &Self) {
        self.evidence.push(symptom.what().to_owned());
        self.evidence.extend_from_slice(&symptom.evidence);
    }

    /// Whether both see one kind of fault in one PCI device. The kernel log omits the function.
    pub fn repeats(&self, other: &Self) -> bool {
        let device =
            |it: &Self| Some(it.part.as_ref()?.pci_address.as_ref()?.split('.').next()?.to_owned());
        (self.host, self.code()) == (other.host, other.code())
            && device(self).is_some_and(|own| Some(own) == device(other))
    }
}

pub fn findings(record: &Record, troubles: Vec<HostTrouble>) -> Vec<Finding> {
    let kinds = troubles.iter().map(|one| &one.trouble).unique();
    let alike = troubles.iter().into_group_map_by(|one| &one.trouble);
    let finding = |same: Vec<&HostTrouble>| {
        let hosts = same.iter().map(|one| record.name(one.host).to_owned()).unique().collect_vec();
        let evidence = same.iter().flat_map(|one| one.evidence.iter().map(|line| (line, one.host)));
        let hosts_with = evidence.clone().unique().counts_by(|(line, _)| line);
        let evidence = evidence.unique_by(|(line, _)| *line).map(|(line, host)| {
            let name = record.name(host);
            match hosts_with[line] == hosts.len() || line.starts_with(&format!("{name} to ")) {
                true => line.clone(),
                false => format!("{name}: {line}"),
            }
        });
        let evidence = evidence.collect();
        let mut trouble = same[0].trouble.clone();
        let who = compress(hosts.iter().map(String::as_str));
        trouble.what = match trouble.what.strip_prefix("{who} ") {
            Some(rest) if hosts.len() > 1 => {
                format!("{who} {}", rest.replacen("differs ", "differ ", 1))
            }
            Some(rest) => format!("{who} {rest}"),
            None => format!("{who}: {}", trouble.what),
        };
        let ranks = same.iter().flat_map(|one| &one.ranks).copied().sorted().dedup().collect_vec();
        let part = same[0].part.as_deref().filter(|_| same.len() == 1).cloned().unwrap_or_default();
        let kind = if part.device.is_some() { BlameKind::Device } else { BlameKind::Host };
        let rankless = Blame { kind, hosts, part, ..Blame::default() };
        trouble.finding(if ranks.is_empty() { rankless } else { record.blame(&ranks) }, evidence)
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
