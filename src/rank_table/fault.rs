//! Faults as they are found, grouped by kind, and weighed against the chips that they hold for.

use std::fmt;

use itertools::Itertools;
use serde_json::Value;

use super::json::{Kind, Node, Span};
use super::key::Key;
use super::rule::Rule;
use crate::protocol::npus::Chip;
use crate::report::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chips(u8);

impl Chips {
    pub const ALL: Self = Self::of(&Chip::KNOWN);
    pub const BEFORE_950: Self = Self::ALL.without(Self::of(&[Chip::Ascend950]));
    pub const A3: Self = Self::of(&[Chip::A3]);

    pub const fn of(chips: &[Chip]) -> Self {
        match chips {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u8 | Self::of(rest).0),
        }
    }

    pub const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub fn within(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, chip: Chip) -> bool {
        !self.within(Self::of(&[chip])).is_empty()
    }
}

impl fmt::Display for Chips {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Chip::KNOWN.iter().filter(|&&chip| self.contains(chip)).join(", "))
    }
}

/// The one right answer to a fault.
pub enum Repair {
    Remove,
    Replace(Box<Value>),
}

/// What the repeats of one fault share.
#[derive(Clone, Copy, PartialEq)]
struct Heading {
    rule: Rule,
    key: Key,
    chips: Chips,
    /// `{key}` stands for the key.
    title: &'static str,
}

/// One occurrence.
pub struct Spot {
    /// `None` for a fault of the file as a whole.
    pub span: Option<Span>,
    pub label: String,
    pub related: Option<(Span, &'static str)>,
    pub repair: Option<Repair>,
}

pub struct Fault {
    heading: Heading,
    spot: Spot,
    host: Option<Box<str>>,
}

impl Fault {
    pub fn of_file(rule: Rule, title: &'static str) -> Self {
        let heading = Heading { rule, key: Key::None, chips: Chips::ALL, title };
        let spot = Spot { span: None, label: String::new(), related: None, repair: None };
        Self { heading, spot, host: None }
    }

    pub fn at(rule: Rule, title: &'static str, span: Span) -> Self {
        let mut fault = Self::of_file(rule, title);
        fault.spot.span = Some(span);
        fault
    }

    pub fn new(rule: Rule, title: &'static str, node: Node) -> Self {
        let is_long = matches!(node.kind(), Kind::Array | Kind::Object);
        let span = if is_long && node.key() != Key::None { node.key_span() } else { node.span() };
        Self::at(rule, title, span).about(node.key())
    }

    /// A value that is refused. If it was never meant as a value, that is the fault.
    pub fn refused(rule: Rule, title: &'static str, node: Node, label: impl ToString) -> Self {
        match node.text().is_some_and(|text| is_placeholder(&text)) {
            true => Self::new(Rule::Placeholder, "{key} is an unfilled placeholder", node),
            false => Self::new(rule, title, node).label(label.to_string()),
        }
    }

    pub fn missing(rule: Rule, object: Node, key: Key) -> Self {
        Self::at(rule, "{key} is missing", object.span()).about(key)
    }

    pub fn misspelt(rule: Rule, member: Node, key: Key) -> Self {
        let fault = Self::at(rule, "{key} is misspelt", member.key_span()).about(key);
        fault.label(format!("should be \"{}\"", key.name()))
    }

    pub fn about(mut self, key: Key) -> Self {
        self.heading.key = key;
        self
    }

    pub fn only_on(mut self, chips: Chips) -> Self {
        self.heading.chips = chips;
        self
    }

    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.spot.label = label.into();
        self
    }

    pub fn also(mut self, span: Span, label: &'static str) -> Self {
        self.spot.related = Some((span, label));
        self
    }

    pub fn repair(mut self, repair: Repair) -> Self {
        self.spot.repair = Some(repair);
        self
    }

    pub fn replace_with(self, value: impl Into<Value>) -> Self {
        self.repair(Repair::Replace(Box::new(value.into())))
    }

    pub fn on_host(self, host: &str) -> Self {
        let label = [host, &self.spot.label].iter().filter(|it| !it.is_empty()).join(": ");
        Self { host: Some(host.into()), ..self.label(label) }
    }
}

pub fn is_placeholder(text: &str) -> bool {
    let is_mask = |part: &str| {
        !part.is_empty() && ["xX", "yY", "?"].iter().any(|it| part.chars().all(|c| it.contains(c)))
    };
    text.contains(['*', '$'])
        || text.starts_with(['{', '[', '<']) && text.ends_with(['}', ']', '>'])
        || text.split('.').any(is_mask)
        || ["0.0.0.0", "..."].contains(&text)
}

/// One fault, with all its repeats.
pub struct Group {
    heading: Heading,
    pub severity: Severity,
    /// The chips that it holds for, if those are only some of the possible ones.
    pub only_on: Option<Chips>,
    pub spots: Vec<Spot>,
    pub hosts: Vec<String>,
}

impl Group {
    pub fn rule(&self) -> Rule {
        self.heading.rule
    }

    pub fn title(&self) -> String {
        let title = self.heading.title.replace("{key}", self.heading.key.name());
        let chips = self.only_on.map(|chips| format!(", which matters on {chips}"));
        let times = (self.spots.len() > 1).then(|| format!(" ({} times)", self.spots.len()));
        title + &chips.unwrap_or_default() + &times.unwrap_or_default()
    }

    pub fn can_be_repaired(&self) -> bool {
        self.spots.iter().all(|spot| spot.repair.is_some())
    }
}

#[derive(Default)]
pub struct Faults(Vec<Group>);

impl Faults {
    /// The kinds are few, however many the faults, so a search among them stays linear.
    pub fn add(&mut self, Fault { heading, spot, host }: Fault) {
        let known = self.0.iter().rposition(|group| group.heading == heading);
        let at = known.unwrap_or_else(|| {
            let (severity, spots, hosts) = (heading.rule.severity(), Vec::new(), Vec::new());
            self.0.push(Group { heading, severity, only_on: None, spots, hosts });
            self.0.len() - 1
        });
        let group = &mut self.0[at];
        group.spots.push(spot);
        group.hosts.extend(host.map(String::from).filter(|host| group.hosts.last() != Some(host)));
    }

    /// Gives the faults, worst first, and the chips that the table may be for. An error that holds
    /// for some chips only is a warning, unless such errors leave no chip at all.
    pub fn weigh(self, possible: Chips) -> (Vec<Group>, Chips) {
        let mut groups = self.0;
        let spared_by = |chips: Chips, wanted: &dyn Fn(&Group) -> bool| {
            let partial = groups.iter().filter(|it| !chips.without(it.heading.chips).is_empty());
            partial.filter(|it| wanted(it)).fold(chips, |left, it| left.without(it.heading.chips))
        };
        let narrowed = spared_by(possible, &|group| group.rule() == Rule::DeviceRange);
        let possible = if narrowed.is_empty() { possible } else { narrowed };
        let spared = spared_by(possible, &|group| group.severity == Severity::Error);

        groups.retain(|group| !group.heading.chips.within(possible).is_empty());
        for group in &mut groups {
            let chips = group.heading.chips.within(possible);
            group.only_on = Some(chips).filter(|&chips| chips != possible);
            if group.only_on.is_some() && !spared.is_empty() {
                group.severity = group.severity.max(Severity::Warning);
            }
            group.spots.sort_by_key(|spot| spot.span.map(|span| span.start));
        }
        groups.sort_by_key(|group| (group.severity, group.spots[0].span.map(|span| span.start)));
        (groups, if spared.is_empty() { possible } else { spared })
    }
}

impl Extend<Fault> for Faults {
    fn extend<T: IntoIterator<Item = Fault>>(&mut self, faults: T) {
        faults.into_iter().for_each(|fault| self.add(fault));
    }
}
