//! A rule's conclusion, and how it becomes a finding.

use std::collections::HashSet;

use itertools::Itertools;

use super::case::{Case, Line, Split};
use super::names::Who;
use crate::catalogue::Code;
use crate::hostlist::compress;
use crate::report::{Action, Blame, BlameKind, Finding, Place, Severity};
use crate::units::Rank;

/// Starts the evidence of a finding whose cause is only the likeliest.
pub const CANNOT_DECIDE: &str = "The log cannot decide.";
const MOST_QUOTES: usize = 5;
const LONGEST_HOST_LIST: usize = 120;

pub struct Cause<'a> {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub quotes: Vec<&'a Line>,
    pub culprits: Vec<Who>,
    /// The two culprits are the ends of a link.
    pub is_link: bool,
    /// What else would leave the same lines.
    pub candidates: Vec<Code>,
    pub action: Action,
    pub fix: &'static str,
}

impl<'a> Cause<'a> {
    pub fn new(code: Code, message: impl ToString, quotes: &[&'a Line]) -> Self {
        Self {
            code,
            severity: Severity::Error,
            message: message.to_string(),
            quotes: quotes.to_vec(),
            culprits: Vec::new(),
            is_link: false,
            candidates: Vec::new(),
            action: code.entry().action,
            fix: code.entry().fix,
        }
    }

    /// The catalogue's title, then `detail`.
    pub fn titled(code: Code, detail: impl AsRef<str>, quotes: &[&'a Line]) -> Self {
        Self::new(code, format!("{}: {}", code.entry().title, detail.as_ref()), quotes)
    }

    pub fn of_split(case: &Case, code: Code, split: &Split<'a>) -> Self {
        Self::titled(code, split.describe(case), &split.lines()).blame(split.odd_ones())
    }

    pub fn blame(self, culprits: Vec<Who>) -> Self {
        Self { culprits, ..self }
    }

    pub fn blame_link(self, from: &Who, to: &Who) -> Self {
        Self { culprits: vec![from.clone(), to.clone()], is_link: true, ..self }
    }

    pub fn or(self, candidates: &[Code]) -> Self {
        Self { candidates: candidates.to_vec(), ..self }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn quoting(mut self, lines: &[&'a Line]) -> Self {
        self.quotes.extend(lines);
        self
    }

    /// `with_victims` is for the one cause that the ranks which only waited are put down to.
    pub fn finding(&self, case: &Case, with_victims: bool) -> Finding {
        let quotes = self.quotes.iter().unique_by(|line| line.position).collect_vec();
        // One of each kind says more than the same from every rank.
        let kind = |line: &&&&Line| gist(&line.text);
        let mut shown = quotes.iter().unique_by(kind).take(MOST_QUOTES).collect_vec();
        if shown.len() == 1 {
            shown.extend(quotes.get(1));
        }
        let mut evidence = shown.into_iter().map(|line| quote(case, line)).collect_vec();
        if with_victims {
            evidence.extend(self.victims(case));
        }
        if !self.candidates.is_empty() {
            let names = self.candidates.iter().map(|code| code.name()).join(", ");
            evidence.push(format!("{CANNOT_DECIDE} Other candidates: {names}"));
        }
        Finding {
            code: self.code,
            severity: self.severity,
            blame: self.blamed(case),
            action: self.action,
            message: self.message.clone(),
            evidence,
            fix: format!("{} Next: {}", self.fix, self.next_command(case)),
        }
    }

    fn victims(&self, case: &Case) -> Option<String> {
        let ranks: HashSet<_> = self.culprits.iter().filter_map(|who| who.rank).collect();
        let hosts: HashSet<_> = self.culprits.iter().filter_map(|who| who.host.as_ref()).collect();
        let is_other = |line: &&Line| match (&line.who.host, line.who.rank) {
            (Some(host), _) if !hosts.is_empty() && !hosts.contains(host) => true,
            (_, Some(rank)) if !ranks.is_empty() => !ranks.contains(&rank),
            (Some(host), _) => !hosts.contains(host),
            (None, _) => false,
        };
        let victims = case.victims().into_iter().filter(is_other).collect_vec();
        let first = victims.first().filter(|_| !self.culprits.is_empty() && !self.is_link)?;
        Some(format!(
            "Victims, which only waited or lost a peer: {} (from {})",
            case.describe(victims.iter().map(|line| &line.who)),
            location(case, first)
        ))
    }

    fn blamed(&self, case: &Case) -> Blame {
        let hosts = self.culprits.iter().filter_map(|who| who.host.clone()).unique();
        let ranks = self.culprits.iter().filter_map(|who| Some(Rank(who.rank? as usize))).unique();
        let (mut hosts, mut ranks) = (hosts.collect_vec(), ranks.collect_vec());
        if !self.is_link {
            hosts.sort();
            ranks.sort();
        }
        let kind = match (self.is_link, hosts.len()) {
            (true, 2) => BlameKind::Link,
            (true, _) | (_, 0) => BlameKind::Unknown,
            _ => BlameKind::Host,
        };
        if kind == BlameKind::Unknown {
            hosts.clear();
        }
        let place = self.quotes.first().map(|line| Place {
            file: case.files[line.position.file].clone(),
            line: Some(line.position.line),
            column: None,
        });
        Blame { kind, hosts, ranks, place, ..Blame::default() }
    }

    fn next_command(&self, case: &Case) -> String {
        let named = self.culprits.iter().filter_map(|who| who.host.as_deref());
        let hosts =
            case.hosts.iter().map(String::as_str).chain(named).sorted().dedup().collect_vec();
        // Docker names a container by twelve hex digits, which nobody can log in to.
        let is_container = |it: &&str| it.len() == 12 && it.bytes().all(|b| b.is_ascii_hexdigit());
        let list = compress(hosts.iter().copied());
        let next = self.code.entry().next;
        match shlex::try_quote(&list) {
            Ok(list)
                if !hosts.is_empty()
                    && list.len() <= LONGEST_HOST_LIST
                    && !hosts.iter().any(is_container) =>
            {
                next.replace("HOSTS", &list)
            }
            _ => next.to_owned(),
        }
    }
}

fn gist(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).collect()
}

fn location(case: &Case, line: &Line) -> String {
    format!("{}:{}", case.files[line.position.file], line.position.line)
}

fn quote(case: &Case, line: &Line) -> String {
    format!("{}: {}", location(case, line), line.text)
}
