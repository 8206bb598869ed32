//! All that the logs showed, with names resolved, for the rules to question.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use itertools::Itertools;

use super::background::Background;
use super::clues::{Clue, Fact};
use super::events::{Event, Events};
use super::names::{Names, Who};
use crate::catalogue::{Code, Role};
use crate::hostlist::compress;
use crate::text::{excerpt, number_ranges};

/// A recognised line, and whose it is.
pub struct Line {
    event: Event,
    pub who: Who,
    pub peer: Option<Who>,
}

impl Deref for Line {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}

/// One run of a job.
pub struct Case {
    /// In the order that they were read.
    pub lines: Vec<Line>,
    pub files: Vec<String>,
    pub names: Names,
    pub hosts: BTreeSet<String>,
    pub background: Background,
    /// Some ranks' errors are missing from `lines`.
    pub is_partial: bool,
}

impl Case {
    /// `sources` has the names of the files.
    pub fn new(events: Vec<Event>, background: Background, sources: &Events) -> Self {
        let names = Names::new(&events, sources);
        let line = |event| Line { who: names.who(&event), peer: names.peer(&event), event };
        let lines = events.into_iter().map(line).collect_vec();
        let hosts = lines.iter().filter_map(|line| line.who.host.clone()).collect();
        let (files, is_partial) = (sources.files.clone(), sources.is_partial);
        Self { lines, files, names, hosts, background, is_partial }
    }

    fn select(&self, wanted: impl Fn(Clue) -> bool) -> Vec<&Line> {
        self.lines.iter().filter(|line| wanted(line.clue)).collect()
    }

    pub fn facts(&self, fact: Fact) -> Vec<&Line> {
        self.select(|clue| clue == Clue::Fact(fact))
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.lines.iter().any(|line| line.clue == Clue::Fact(fact))
    }

    pub fn signs(&self, code: Code, role: Role) -> Vec<&Line> {
        self.select(|clue| clue == Clue::Sign(code, role))
    }

    pub fn victims(&self) -> Vec<&Line> {
        self.select(|clue| matches!(clue, Clue::Sign(_, Role::Victim)))
    }

    /// Whether communication went wrong, as opposed to the job merely printing errors.
    pub fn has_failed(&self) -> bool {
        self.lines.iter().any(|line| match line.clue {
            Clue::Sign(_, role) => role != Role::Hint,
            Clue::Fact(fact) => fact == Fact::LibraryError,
        })
    }

    /// The lines of a sign, less those that only follow from the scheduler's ending the job. Ranks
    /// are stopped in no order, so whom they lose then means nothing.
    pub fn signs_before_cancel(&self, code: Code, role: Role) -> Vec<&Line> {
        let mut lines = self.signs(code, role);
        let cancels = self.facts(Fact::Cancelled).into_iter().unique_by(|it| it.origin);
        let cancels: BTreeMap<_, _> = cancels.map(|it| (it.origin, it.position)).collect();
        let is_scheduled = !self.signs(Code::JobCancelled, Role::Hint).is_empty();
        lines.retain(|line| {
            cancels.get(&line.origin).map_or(!is_scheduled, |&it| line.position < it)
        });
        lines
    }

    /// Whether transfers had worked before the failure.
    pub fn made_progress(&self) -> bool {
        self.background.made_progress || self.lines.iter().any(|it| it.number("seq") > Some(100))
    }

    pub fn got_through_init(&self) -> bool {
        self.made_progress()
            || [Fact::Joined, Fact::Finished, Fact::RdmaRoute].into_iter().any(|it| self.has(it))
            || self.lines.iter().any(|line| line.field("seq").or(line.field("status")).is_some())
    }

    /// `rank 3 on node02`, `node[01-04]` or `ranks 0-2`.
    pub fn describe<'a>(&self, all: impl IntoIterator<Item = &'a Who>) -> String {
        let all = all.into_iter().filter(|who| who.is_known()).collect_vec();
        let hosts: BTreeSet<_> = all.iter().filter_map(|who| who.host.as_deref()).collect();
        let ranks: BTreeSet<_> = all.iter().filter_map(|who| who.rank).collect();
        let folder = hosts.iter().exactly_one().ok().and_then(|host| self.names.folder_of(host));
        let folder = folder.map(|name| format!(" ({name})")).unwrap_or_default();
        let on = excerpt(&compress(hosts.iter().copied()), 200) + &folder;
        let numbers = excerpt(&number_ranges(ranks.iter().map(|&rank| rank as usize), 0), 200);
        let numbers = format!("rank{} {numbers}", if ranks.len() == 1 { "" } else { "s" });
        let is_placed = |who: &&Who| who.host.is_some();
        let is_ranked = |who: &&Who| who.rank.is_some();
        let ranked = all.iter().copied().filter(is_ranked).filter_map(|it| it.host.as_deref());
        let covers_hosts = ranked.collect::<BTreeSet<_>>() == hosts;
        match (all.iter().all(is_placed), covers_hosts) {
            _ if hosts.is_empty() && ranks.is_empty() => "a rank that the log does not name".into(),
            (true, true) => format!("{numbers} on {on}"),
            (true, false) => on,
            (false, true) => numbers,
            (false, false) => format!("{numbers} and {on}"),
        }
    }
}

pub fn printers(lines: &[&Line]) -> Vec<Who> {
    lines.iter().map(|line| &line.who).filter(|who| who.is_known()).unique().cloned().collect()
}

/// Hosts or ranks that disagree about a value. The largest side comes first.
pub struct Split<'a>(Vec<Side<'a>>);

struct Side<'a> {
    value: String,
    members: Vec<Who>,
    line: &'a Line,
}

impl<'a> Split<'a> {
    /// `None` if they all agree. One who gives several values is on the side of all of them together.
    pub fn of(claims: impl IntoIterator<Item = (Who, String, &'a Line)>) -> Option<Self> {
        let mut values: BTreeMap<Who, (BTreeSet<String>, &Line)> = BTreeMap::new();
        for (who, value, line) in claims.into_iter().filter(|(who, ..)| who.is_known()) {
            values.entry(who).or_insert_with(|| (BTreeSet::new(), line)).0.insert(value);
        }
        let mut sides: BTreeMap<String, Side> = BTreeMap::new();
        for (who, (values, line)) in values {
            let value = excerpt(&values.iter().join(" and "), 100);
            let side = Side { value: value.clone(), members: Vec::new(), line };
            sides.entry(value).or_insert(side).members.push(who);
        }
        let sides = sides.into_values().sorted_by_key(|side| usize::MAX - side.members.len());
        Some(Self(sides.collect())).filter(|split| split.0.len() > 1)
    }

    pub fn of_hosts(lines: &[&'a Line], value: impl Fn(&Line) -> Option<String>) -> Option<Self> {
        Self::of(lines.iter().filter_map(|&it| Some((it.who.whole_host(), value(it)?, it))))
    }

    /// Those who differ from a majority. Without one, the log cannot say who is right.
    pub fn odd_ones(&self) -> Vec<Who> {
        let odd = self.0[1..].iter().flat_map(|side| side.members.clone()).collect_vec();
        if odd.len() < self.0[0].members.len() { odd } else { Vec::new() }
    }

    pub fn with(&self, value: &str) -> Vec<Who> {
        self.0.iter().filter(|it| it.value == value).flat_map(|it| it.members.clone()).collect()
    }

    pub fn lines(&self) -> Vec<&'a Line> {
        self.0.iter().rev().map(|side| side.line).collect()
    }

    /// `node03 has 1024; node[01-02] have 4096`.
    pub fn describe(&self, case: &Case) -> String {
        let side = |Side { value, members, .. }: &Side| {
            let verb = if members.len() == 1 { "has" } else { "have" };
            format!("{} {verb} {value}", case.describe(members))
        };
        self.0.iter().take(4).rev().map(side).join("; ")
    }
}
