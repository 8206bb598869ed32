//! A JSON document that remembers where each value stands. It is one flat array over the text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::key::Key;

/// Byte offsets. A file is at most 1 GiB, so they fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
    /// Not JSON, and already reported as such.
    Broken,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Object => "an object",
            Self::Array => "an array",
            Self::String => "a string",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Null => "null",
            Self::Broken => "not JSON",
        }
    }
}

/// A value. Its children follow it directly.
#[derive(Clone, Copy)]
pub struct Entry {
    pub span: Span,
    pub key_start: u32,
    /// The entry after its last descendant.
    pub next: u32,
    pub key: Key,
    pub kind: Kind,
    pub has_escapes: bool,
}

/// It has at least one entry.
pub struct Document<'a> {
    pub text: &'a str,
    pub entries: Vec<Entry>,
}

impl Document<'_> {
    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    index: u32,
}

/// New values, by where the old ones start.
pub type Repairs = HashMap<u32, Value>;

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.document.entries[self.index as usize]
    }

    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    pub fn key(self) -> Key {
        self.entry().key
    }

    pub fn span(self) -> Span {
        self.entry().span
    }

    pub fn raw(self) -> &'a str {
        &self.document.text[self.span().range()]
    }

    /// With its quotes. Only for a member of an object.
    pub fn key_span(self) -> Span {
        let start = self.entry().key_start as usize;
        let mut is_escaped = false;
        let is_end = |&byte: &u8| {
            let is_end = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_end
        };
        let length = self.document.text.as_bytes()[start + 1..].iter().position(is_end);
        Span::new(start, start + length.map_or(1, |length| length + 2))
    }

    /// Only for a member of an object.
    pub fn name(self) -> Cow<'a, str> {
        let quoted = &self.document.text[self.key_span().range()];
        unquote(quoted, quoted.contains('\\'))
    }

    pub fn children(self) -> impl Iterator<Item = Node<'a>> + Clone + use<'a> {
        let (end, document) = (self.entry().next, self.document);
        let within = move |index| (index < end).then_some(Node { document, index });
        std::iter::successors(within(self.index + 1), move |node| within(node.entry().next))
    }

    /// Of a repeated key, the last counts, as in HCCL's JSON library.
    pub fn get(self, key: Key) -> Option<Self> {
        self.children().filter(|child| child.key() == key).last()
    }

    pub fn array(self, key: Key) -> Option<Self> {
        self.get(key).filter(|list| list.kind() == Kind::Array)
    }

    /// The objects in the array under `key`.
    pub fn objects(self, key: Key) -> impl Iterator<Item = Node<'a>> + Clone + use<'a> {
        let items = self.array(key).into_iter().flat_map(Self::children);
        items.filter(|item| item.kind() == Kind::Object)
    }

    /// A number counts as its digits, so that one wrong type does not hide other faults.
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.kind() {
            Kind::String => Some(unquote(self.raw(), self.entry().has_escapes)),
            Kind::Number => Some(self.raw().into()),
            _ => None,
        }
    }

    pub fn text_of(self, key: Key) -> Option<Cow<'a, str>> {
        self.get(key)?.text()
    }

    /// As HCCL reads it: the digits at the start, after any space and plus sign.
    pub fn number(self) -> Option<u32> {
        let text = self.text()?;
        let text = text.trim_ascii_start();
        let text = text.strip_prefix('+').unwrap_or(text);
        text[..text.bytes().take_while(u8::is_ascii_digit).count()].parse().ok()
    }

    pub fn number_of(self, key: Key) -> Option<u32> {
        self.get(key)?.number()
    }

    pub fn to_value(self, repairs: &Repairs) -> Value {
        if let Some(value) = repairs.get(&self.span().start) {
            return value.clone();
        }
        match self.kind() {
            Kind::Object => {
                self.children().map(|it| (it.name().into_owned(), it.to_value(repairs))).collect()
            }
            Kind::Array => self.children().map(|item| item.to_value(repairs)).collect(),
            _ => serde_json::from_str(self.raw()).unwrap_or_default(),
        }
    }

    /// Its size without white space.
    pub fn compact_size(self) -> usize {
        let key = if self.key() == Key::None { 0 } else { self.key_span().range().len() + 1 };
        key + match self.kind() {
            Kind::Object | Kind::Array => {
                self.children().map(|child| child.compact_size() + 1).sum::<usize>().max(1) + 1
            }
            _ => self.raw().len(),
        }
    }
}

pub fn unquote(quoted: &str, has_escapes: bool) -> Cow<'_, str> {
    let decoded = has_escapes.then(|| serde_json::from_str::<String>(quoted).ok()).flatten();
    decoded.map_or_else(|| quoted.get(1..quoted.len() - 1).unwrap_or_default().into(), Cow::Owned)
}
