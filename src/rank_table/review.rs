//! One table through every rule, and what came of it.

use std::path::Path;

use clap::ValueEnum;
use itertools::Itertools;

use super::check::{self, readers};
use super::dialect::Dialect;
use super::fault::{Chips, Fault, Faults, Group, Repair};
use super::json::{Kind, Node, Repairs, Span};
use super::key::{Key, KeySet};
use super::layout::{CloudOrder, Layout};
use super::live::{self, LiveHost};
use super::parse::parse;
use super::position::Cursor;
use super::rule::Rule;
use super::source::Source;
use crate::protocol::npus::Chip;
use crate::report::Severity;
use crate::text::{count, excerpt};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Reader {
    Mindie,
    #[value(alias = "torch_npu")]
    TorchNpu,
}

#[derive(Clone, Default)]
pub struct Options {
    pub chip: Option<Chip>,
    pub readers: Vec<Reader>,
    pub order: CloudOrder,
    /// The file is to be used as it is, so its name, mode and owner count.
    pub in_place: bool,
    /// One for each server, in rank order, to compare the table with.
    pub hosts: Vec<LiveHost>,
}

pub struct Review<'a> {
    pub source: &'a Source,
    /// Worst first. Their spans are in the source's text.
    pub(super) groups: Vec<Group>,
    /// What kind of table it is, and how large.
    pub summary: Option<String>,
    repairs: Repairs,
    pub(super) is_for_hccl: bool,
}

/// Checks a table. If it has a layout, however faulty, `then` gets that and its result is returned.
pub fn review<'a, T>(
    source: &'a Source,
    options: &Options,
    then: impl FnOnce(&Layout, &Review) -> T,
) -> (Review<'a>, Option<T>) {
    let mut faults = Faults::default();
    let embedded = source.embedded().map_err(|fault| faults.add(fault));
    let is_text = embedded.is_ok() && source.check_encoding(&mut faults);
    let embedded = embedded.ok().flatten();
    let text = embedded.as_ref().map_or(&source.text, |it| &it.text);
    let parsed = is_text.then(|| parse(text, &mut faults)).flatten();

    let layout = parsed.as_ref().and_then(|(document, _)| {
        let dialect = recognise(document.root()).map_err(|fault| faults.add(fault)).ok()?;
        Some(Layout::of(document.root(), dialect, options.order))
    });
    let mut chips = Chips::ALL;
    if let Some(layout) = &layout {
        let options = Options {
            chip: options.chip.or(live::chip(layout, &options.hosts)),
            ..options.clone()
        };
        chips = check::check(layout, parsed.as_ref().and_then(|it| it.1), &options, &mut faults);
        live::compare(layout, &options, &mut faults);
        faults.extend(readers::size(layout.root).filter(|_| layout.dialect.is_hccl_1x()));
        let is_marked = source.has_byte_order_mark && embedded.is_none();
        if is_marked && layout.dialect == Dialect::PrefillDecode {
            faults
                .add(Fault::of_file(Rule::ByteOrderMark, "the file starts with a byte order mark"));
        }
    }
    if let Some(path) = source.path.as_ref().filter(|_| options.in_place && embedded.is_none()) {
        let resolved = path.canonicalize().unwrap_or_else(|_| path.clone());
        let is_picky = layout.as_ref().is_some_and(|layout| layout.dialect.is_hccl_1x());
        faults.extend(readers::file_name(&resolved).filter(|_| is_picky));
        faults.extend(options.readers.iter().flat_map(|&reader| readers::file(path, reader)));
    }

    let (mut groups, chips) = faults.weigh(chips);
    let mut repairs = Repairs::new();
    // A wrong count has the last word over the same value's wrong type.
    for group in groups.iter().sorted_by_key(|group| group.rule().is_count()) {
        for spot in &group.spots {
            if let (Some(span), Some(Repair::Replace(value))) = (spot.span, &spot.repair) {
                repairs.insert(span.start, (**value).clone());
            }
        }
    }
    if let Some(embedded) = &embedded {
        let of_table = groups.iter_mut().filter(|group| group.rule() != Rule::Encoding);
        for spot in of_table.flat_map(|group| &mut group.spots) {
            spot.span = spot.span.map(|span| embedded.in_file(span));
            spot.related = spot.related.map(|(span, label)| (embedded.in_file(span), label));
        }
    }
    let chips = Some(chips).filter(|_| groups.iter().all(|it| it.severity != Severity::Error));
    let summary = layout.as_ref().map(|layout| summary(layout, chips, embedded.is_some()));
    let is_for_hccl = layout.as_ref().is_none_or(|layout| layout.dialect.is_for_hccl());
    let review = Review { source, groups, summary, repairs, is_for_hccl };
    let result = layout.map(|layout| then(&layout, &review));
    (review, result)
}

fn recognise(root: Node) -> Result<Dialect, Fault> {
    let dialect = Dialect::of(root).filter(|_| root.kind() == Kind::Object);
    let is_stub = root.children().all(|it| matches!(it.key(), Key::Status | Key::Version));
    match (dialect, check::unfinished(root)) {
        // An operator has yet to fill it in, so whatever else it lacks is no news.
        (_, Some(fault)) if is_stub || dialect.is_none() => Err(fault),
        (Some(dialect), _) => Ok(dialect),
        _ => {
            if let Some(fault) = misspelt_list(root) {
                return Err(fault);
            }
            let start = Span { end: root.span().start + 1, ..root.span() };
            let fault = Fault::at(Rule::NotATable, "this is JSON, but not a rank table", start);
            Err(fault.label("no server_list, group_list, node_list or rank_list"))
        }
    }
}

/// The key that would have told the dialect.
fn misspelt_list(root: Node) -> Option<Fault> {
    const LISTS: [Key; 4] = [Key::ServerList, Key::GroupList, Key::NodeList, Key::RankList];
    // A table has few keys of its own, and comparing spellings is slow.
    let members = root.children().take(100).filter(|it| it.key() == Key::Unknown);
    members.filter(|it| it.kind() == Kind::Array).find_map(|member| {
        let like = KeySet::resembling(&member.name());
        Some(Fault::misspelt(
            Rule::Misspelt,
            member,
            LISTS.into_iter().find(|&it| like.contains(it))?,
        ))
    })
}

fn summary(layout: &Layout, chips: Option<Chips>, is_embedded: bool) -> String {
    let Layout { dialect, servers, .. } = layout;
    let mut kind = dialect.to_string();
    if dialect.has_server_list() && servers.iter().any(|it| it.node.get(Key::ContainerIp).is_some())
    {
        kind += " (MindIE form)";
    }
    if is_embedded {
        kind += " in a ConfigMap";
    }
    let ranks =
        count(layout.devices().count(), if dialect.is_for_hccl() { "rank" } else { "device" });
    let mut summary = format!("{kind}, {ranks}");
    if *dialect != Dialect::V20 {
        summary += &format!(" on {}", count(servers.len(), "server"));
    }
    let chips = chips.filter(|_| dialect.is_for_hccl()).map(|chips| format!("; suits {chips}"));
    summary + &chips.unwrap_or_default()
}

/// Why HCCL would refuse a table at this path, which need not exist yet.
pub fn name_fault(path: &Path) -> Option<String> {
    let folder = path.parent().and_then(|folder| folder.join(".").canonicalize().ok());
    let resolved = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
    readers::file_name(resolved.as_deref().unwrap_or(path))?;
    Some(format!("HCCL would refuse this path. {}", Rule::FileName.fix()))
}

impl Review<'_> {
    pub fn count(&self, severity: Severity) -> usize {
        self.groups.iter().filter(|it| it.severity == severity).map(|it| it.spots.len()).sum()
    }

    pub fn has_errors(&self) -> bool {
        self.count(Severity::Error) > 0
    }

    /// Whether part of a comparison with the hosts could not be made.
    pub fn is_incomplete(&self) -> bool {
        self.groups.iter().any(|group| group.rule() == Rule::LiveUnknown)
    }

    fn errors(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| group.severity == Severity::Error)
    }

    pub fn can_be_repaired(&self) -> bool {
        self.errors().all(Group::can_be_repaired)
    }

    /// Whether new rank numbers would mend all its errors.
    pub fn lacks_only_ranks(&self) -> bool {
        self.errors().all(|group| group.rule() == Rule::Ranks)
    }

    /// The line of the first error, and what it is.
    pub fn first_error(&self) -> Option<(Option<usize>, String)> {
        let group = self.errors().next()?;
        let line =
            group.spots[0].span.map(|span| Cursor::new(&self.source.text).move_to(span).line);
        Some((line, group.title()))
    }

    /// The table with each fault mended that has one right answer.
    pub fn repaired(&self, layout: &Layout) -> serde_json::Value {
        layout.root.to_value(&self.repairs)
    }

    /// Whether the text after the table is more JSON, such as a second table, and not a remark.
    pub fn has_more_json(&self) -> bool {
        let rests = self.groups.iter().filter(|group| group.rule() == Rule::TrailingText);
        let mut spans = rests.flat_map(|group| &group.spots).filter_map(|spot| spot.span);
        spans.any(|span| self.source.text[span.range()].contains('"'))
    }

    /// What HCCL would not read, and a table written from this one therefore lacks.
    pub fn losses(&self) -> impl Iterator<Item = String> {
        let is_lost = |it: &&Group| matches!(it.rule(), Rule::TrailingText | Rule::RepeatedKey);
        let loss = |it: &Group| {
            format!("{}: {}; only what HCCL would read is kept", self.source.name, it.title())
        };
        self.groups.iter().filter(is_lost).map(loss)
    }

    /// What `repaired` changes, in the order of the file.
    pub fn changes(&self) -> Vec<String> {
        let spots =
            self.groups.iter().flat_map(|it| it.spots.iter().map(move |spot| (it.rule(), spot)));
        let mut changes: Vec<_> =
            spots.filter_map(|(rule, it)| Some((it.span?, rule, it.repair.as_ref()?))).collect();
        changes.sort_by_key(|(span, rule, _)| (span.start, !rule.is_count()));
        changes.dedup_by_key(|(span, ..)| span.start);
        let mut cursor = Cursor::new(&self.source.text);
        let describe = |(span, _, repair): (Span, Rule, &Repair)| {
            let (place, old) = (cursor.move_to(span), excerpt(&self.source.text[span.range()], 40));
            match repair {
                Repair::Remove => format!("{}:{place}: removed '{old}'", self.source.name),
                Repair::Replace(new) => format!("{}:{place}: {old} is now {new}", self.source.name),
            }
        };
        changes.into_iter().map(describe).collect()
    }
}
