//! Applies every rule to a parsed table.

mod addresses;
mod counts;
mod devices;
mod levels;
mod pods;
pub mod readers;
mod schema;
mod serving;
mod shape;

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;

use super::dialect::Dialect;
use super::fault::{Chips, Fault, Faults};
use super::json::{Kind, Node, Span};
use super::key::{Key, KeySet};
use super::layout::{CloudOrder, Layout};
use super::rule::Rule;
use super::{Options, Reader};
use crate::protocol::npus::Chip;
pub use devices::commonest;
pub use shape::parse_address;

struct Checker<'a> {
    faults: &'a mut Faults,
    options: &'a Options,
    /// The chips that the faults found now hold for.
    scope: Chips,
    spellings: HashMap<Cow<'a, str>, KeySet>,
}

/// Gives the chips that the table may be for. `rest` is any text after it.
pub fn check(layout: &Layout, rest: Option<Span>, options: &Options, faults: &mut Faults) -> Chips {
    let mut checker = Checker { faults, options, scope: Chips::ALL, spellings: HashMap::new() };
    let (dialect, root) = (layout.dialect, layout.root);
    let chips = checker.chips(layout);
    checker.version(layout);
    checker.object(root, schema::of(dialect));
    checker.counts(layout);
    checker.names(layout);
    checker.ranks(layout);
    match dialect {
        Dialect::V20 => checker.levels(layout),
        Dialect::PrefillDecode => checker.workers(layout),
        Dialect::Global => checker.server_groups(root),
        _ => {}
    }
    if dialect.needs_status() {
        checker.faults.extend(unfinished(root));
    }
    if dialect != Dialect::V20 {
        checker.devices(layout);
        checker.addresses(layout);
    }
    if dialect.has_server_list() {
        checker.ports(layout);
        checker.pods(layout);
    }
    if options.readers.contains(&Reader::Mindie) && dialect != Dialect::Global {
        checker.mindie(layout);
    }
    if !dialect.is_for_hccl() {
        faults.add(match options.readers.contains(&Reader::TorchNpu) {
            true => Fault::of_file(Rule::TorchNpu, "HCCL cannot load this dialect"),
            false => Fault::of_file(Rule::OtherReader, "this table is not for HCCL"),
        });
    }
    let rule = if dialect.is_hccl_1x() { Rule::TrailingText } else { Rule::Syntax };
    faults.extend(rest.map(|rest| Fault::at(rule, "there is text after the table", rest)));
    chips
}

pub fn unfinished(root: Node) -> Option<Fault> {
    let status = root.get(Key::Status).filter(|status| status.kind() == Kind::String)?;
    let text = status.text().filter(|text| text != "completed")?;
    let fault = Fault::new(Rule::Status, "status is not \"completed\"", status);
    let is_meant = text.trim().eq_ignore_ascii_case("completed");
    Some(if is_meant { fault.replace_with("completed") } else { fault })
}

impl<'a> Checker<'a> {
    fn add(&mut self, fault: Fault) {
        self.faults.add(if self.scope == Chips::ALL { fault } else { fault.only_on(self.scope) });
    }

    fn on(&mut self, chips: Chips, check: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.scope, chips);
        check(self);
        self.scope = outer;
    }

    /// The ModelArts launcher passes over groups without devices, which HCCL refuses.
    fn is_skipped(&self, node: Node) -> bool {
        self.options.order == CloudOrder::Modelarts && node.number_of(Key::DeviceCount) == Some(0)
    }

    /// Reports each value that an earlier one already has.
    fn unique<T: Hash + Eq>(
        &mut self,
        (rule, title): (Rule, &'static str),
        nodes: impl Iterator<Item = Node<'a>>,
        value: impl Fn(Node<'a>) -> Option<T>,
    ) {
        let mut seen = HashMap::with_capacity(nodes.size_hint().1.unwrap_or(0));
        for (value, node) in nodes.filter_map(|node| Some((value(node)?, node))) {
            let first = *seen.entry(value).or_insert(node.span());
            if first != node.span() {
                self.add(Fault::refused(rule, title, node, "").also(first, "first here"));
            }
        }
    }

    fn chips(&mut self, layout: &Layout) -> Chips {
        let readers = match layout.dialect {
            Dialect::V20 => Chips::of(&[Chip::Ascend950]),
            _ => Chips::BEFORE_950,
        };
        match self.options.chip {
            Some(chip) if readers.contains(chip) => return Chips::of(&[chip]),
            Some(chip) if layout.dialect.is_for_hccl() => {
                let at = layout.root.get(Key::Version).unwrap_or(layout.root);
                let fault = Fault::new(Rule::WrongChip, "this chip cannot read this dialect", at);
                self.add(fault.label(format!("not for {chip}")));
            }
            _ => {}
        }
        if layout.has_super_pods() { Chips::A3 } else { readers }
    }

    fn version(&mut self, &Layout { dialect, root, .. }: &Layout) {
        let (found, wanted) = (root.get(Key::Version), dialect.version());
        let has_pods = dialect.has_server_list() && root.get(Key::SuperPodList).is_some();
        let label = match if has_pods { Some("1.2") } else { wanted } {
            Some(version) => format!("these keys need \"{version}\""),
            None => "group_list goes with no version".to_owned(),
        };
        let fault = match found {
            _ if !dialect.is_for_hccl() => return,
            None if wanted.is_none() => return,
            Some(node) if node.kind() == Kind::Broken => return,
            None => Fault::missing(Rule::Version, root, Key::Version).label(label),
            Some(node) if wanted.is_none() || node.text().as_deref() != wanted => {
                Fault::refused(Rule::Version, "version does not go with the keys", node, label)
            }
            Some(node) if node.kind() == Kind::String => return,
            Some(node) => Fault::new(Rule::Type, "{key} must be a string", node)
                .label("this is a number")
                .replace_with(node.raw()),
        };
        self.add(fault);
    }
}
