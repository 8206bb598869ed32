//! Holds each value to its schema: presence, spelling, type and range.

use std::net::IpAddr;

use itertools::Itertools;

use super::Checker;
use super::schema::{ANY, Field, Fields, Shape};
use crate::rank_table::fault::Fault;
use crate::rank_table::json::{Kind, Node};
use crate::rank_table::key::{Key, KeySet};
use crate::rank_table::rule::Rule;

/// Real tables have a few unknown keys, repeated for every device.
const MOST_SPELLINGS: usize = 1000;
const MOST_FIELDS: usize = 12;

impl<'a> Checker<'a> {
    pub(super) fn object(&mut self, object: Node<'a>, fields: Fields) {
        let (mut values, mut has_unknown) = ([None; MOST_FIELDS], false);
        for member in object.children() {
            has_unknown |= member.key() == Key::Unknown;
            if let Some(at) = fields.iter().position(|field| field.key == member.key()) {
                values[at] = Some(member);
            }
        }
        for (field, value) in fields.iter().zip(values) {
            match value {
                Some(value) => self.value(value, field.key, field.shape),
                None if field.is_needed || has_unknown => self.absent(object, field, fields),
                None => {}
            }
        }
    }

    fn absent(&mut self, object: Node<'a>, field: &Field, fields: Fields) {
        let is_stray = |member: &Node| match field.is_needed {
            true => fields.iter().all(|field| field.key != member.key()),
            false => member.key() == Key::Unknown,
        };
        let misspelt = object.children().filter(is_stray).find(|it| self.resembles(*it, field.key));
        let rule = if field.is_needed { Rule::Misspelt } else { Rule::MisspeltOption };
        match misspelt {
            Some(member) => self.add(Fault::misspelt(rule, member, field.key)),
            None if field.is_needed => self.add(Fault::missing(Rule::Missing, object, field.key)),
            None => {}
        }
    }

    fn resembles(&mut self, member: Node<'a>, key: Key) -> bool {
        let name = member.name();
        if let Some(keys) = self.spellings.get(&name) {
            return keys.contains(key);
        }
        self.spellings.len() < MOST_SPELLINGS && {
            let keys = KeySet::resembling(&name);
            self.spellings.insert(name, keys);
            keys.contains(key)
        }
    }

    /// `key` names it in messages: its own, or its array's.
    pub(super) fn value(&mut self, node: Node<'a>, key: Key, shape: Shape) {
        if !self.has_type(node, key, shape) {
            return;
        }
        let text = || node.text().unwrap_or_default();
        match shape {
            Shape::Text(0, ANY) | Shape::Unread => {}
            Shape::Text(least, most) => self.length(node, key, text().len(), (least, most), "byte"),
            Shape::Digits(least, most) | Shape::Integer(least, most) => {
                self.number(node, &text(), least, most)
            }
            Shape::Address if parse_address(&text()).is_some() => {}
            Shape::Address => {
                self.add(Fault::refused(Rule::Address, "{key} is not an IP address", node, ""))
            }
            Shape::Choice(words) if words.contains(&&*text()) => {}
            Shape::Choice(words) => {
                let label =
                    format!("expected {}", words.iter().filter(|it| !it.is_empty()).join(", "));
                let fault = Fault::refused(Rule::Choice, "{key} has an unknown value", node, label);
                self.add(match words.iter().find(|word| word.eq_ignore_ascii_case(&text())) {
                    Some(&word) => fault.replace_with(word),
                    None => fault,
                });
            }
            Shape::Object(fields) if !self.is_skipped(node) => self.object(node, fields),
            Shape::Object(_) => {}
            Shape::Objects(fields, least, most) => {
                self.items(node, key, Shape::Object(fields), (least, most))
            }
            Shape::Texts(&each, least, most) => self.items(node, key, each, (least, most)),
        }
    }

    /// Whether there is any point in looking at its content.
    fn has_type(&mut self, node: Node, key: Key, shape: Shape) -> bool {
        let (wanted, title) = match shape {
            Shape::Unread => return false,
            Shape::Integer(..) => (Kind::Number, "{key} must be a number"),
            Shape::Object(_) if node.key() == Key::None => {
                (Kind::Object, "each item of {key} must be an object")
            }
            Shape::Object(_) => (Kind::Object, "{key} must be an object"),
            Shape::Objects(..) | Shape::Texts(..) => (Kind::Array, "{key} must be an array"),
            _ => (Kind::String, "{key} must be a string"),
        };
        let found = node.kind();
        if found == wanted || found == Kind::Broken {
            return found == wanted;
        }
        let fault = Fault::refused(Rule::Type, title, node, format!("this is {}", found.noun()));
        let (fault, digits) = (fault.about(key), node.text().filter(|text| is_digits(text)));
        match (wanted, digits, node.number()) {
            (Kind::String, Some(digits), _) => self.add(fault.replace_with(digits)),
            (Kind::Number, Some(_), Some(number)) => self.add(fault.replace_with(number)),
            (Kind::String, ..) if found == Kind::Boolean && key == Key::Detour => {
                self.add(fault.replace_with(node.raw()));
                return false;
            }
            _ => {
                self.add(fault);
                return false;
            }
        }
        true
    }

    fn number(&mut self, node: Node, text: &str, least: u32, most: u32) {
        let number = node.number().filter(|_| node.kind() == Kind::String || is_digits(text));
        match number.filter(|number| (least..=most).contains(number)) {
            Some(_) if is_digits(text) => {}
            Some(number) => {
                let fault = Fault::new(Rule::LooseNumber, "{key} is more than digits", node)
                    .label(format!("read as {number}"));
                let is_plain = is_digits(text.trim().trim_start_matches('+'));
                self.add(if is_plain { fault.replace_with(number.to_string()) } else { fault });
            }
            None => {
                let title = match number {
                    Some(_) => "{key} is out of range",
                    None => "{key} is not a number that HCCL can read",
                };
                self.add(Fault::refused(
                    Rule::Number,
                    title,
                    node,
                    format!("expected {least} to {most}"),
                ));
            }
        }
    }

    fn items(&mut self, list: Node<'a>, key: Key, each: Shape, limits: (u32, u32)) {
        let length = list.children().map(|item| self.value(item, key, each)).count();
        self.length(list, key, length, limits, "item");
    }

    fn length(&mut self, node: Node, key: Key, length: usize, limits: (u32, u32), unit: &str) {
        let (least, most) = limits;
        if length < least as usize {
            self.add(Fault::new(Rule::Length, "{key} must not be empty", node).about(key));
        } else if length > most as usize {
            let label = format!("{length} {unit}s; the limit is {most}");
            self.add(Fault::new(Rule::Length, "{key} is too long", node).about(key).label(label));
        }
    }
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// As HCCL reads one: what `inet_pton` takes, and then perhaps `%interface`.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| text.split_once('%')?.0.parse().ok())
}
