//! Reads JSON, and goes on past the slips whose meaning is plain, so that all faults show at once.

use super::fault::{Fault, Faults, Repair, is_placeholder};
use super::json::{Document, Entry, Kind, Span, unquote};
use super::key::{Key, KeySet};
use super::rule::Rule;

pub const MAX_DEPTH: usize = 64;

/// The parser has reported why it cannot go on.
struct Stop;

struct Parser<'a, 'f> {
    text: &'a str,
    at: usize,
    entries: Vec<Entry>,
    faults: &'f mut Faults,
}

/// The document, and the place of any text after it. `None` if its structure is beyond guessing.
pub fn parse<'a>(text: &'a str, faults: &mut Faults) -> Option<(Document<'a>, Option<Span>)> {
    let mut parser = Parser { text, at: 0, entries: Vec::with_capacity(text.len() / 16), faults };
    parser.value(Key::None, 0, 0).ok()?;
    let rest = text[parser.at..].trim_ascii_start();
    let rest = (!rest.is_empty()).then(|| Span::new(text.len() - rest.len(), text.len()));
    Some((Document { text, entries: parser.entries }, rest))
}

impl Parser<'_, '_> {
    /// The next byte that is neither space nor comment.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        loop {
            match *bytes.get(self.at)? {
                b' ' if bytes[self.at..].starts_with(b"    ") => self.at += 4,
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                b'/' | b'#' | 0xc2 | 0xe3 if self.skip_intruder() => {}
                byte => return Some(byte),
            }
        }
    }

    #[cold]
    fn skip_intruder(&mut self) -> bool {
        let rest = &self.text[self.at..];
        let (title, length) = if rest.starts_with("//") || rest.starts_with('#') {
            ("JSON has no comments", rest.find(['\r', '\n']).unwrap_or(rest.len()))
        } else if let Some(length) = rest.strip_prefix("/*").and_then(|rest| rest.find("*/")) {
            ("JSON has no comments", length + 4)
        } else if rest.starts_with(['\u{a0}', '\u{3000}']) {
            let length = rest.len() - rest.trim_start_matches(['\u{a0}', '\u{3000}']).len();
            ("a no-break or full-width space is not a space to JSON", length)
        } else {
            return false;
        };
        let span = Span::new(self.at, self.at + length);
        self.faults.add(Fault::at(Rule::Intruder, title, span).repair(Repair::Remove));
        self.at += length;
        true
    }

    fn value(&mut self, key: Key, key_start: usize, depth: usize) -> Result<(), Stop> {
        let (first, index) = (self.peek(), self.entries.len());
        let start = self.at;
        let (span, key_start) = (Span::new(start, start), key_start as u32);
        let mut entry =
            Entry { span, key_start, next: 0, key, kind: Kind::String, has_escapes: false };
        self.entries.push(entry);
        match first {
            Some(b'"') => entry.has_escapes = self.string()?,
            Some(b'{' | b'[') if depth == MAX_DEPTH => {
                let title = "it is nested deeper than the limit of 64 levels";
                return Err(self.stop(Fault::at(Rule::NotATable, title, self.here())));
            }
            Some(b'{') if !self.placeholder_follows() => {
                entry.kind = Kind::Object;
                self.members(b'}', depth)?;
            }
            Some(b'[') => {
                entry.kind = Kind::Array;
                self.members(b']', depth)?;
            }
            _ => entry.kind = self.word()?,
        }
        (entry.span.end, entry.next) = (self.at as u32, self.entries.len() as u32);
        self.entries[index] = entry;
        Ok(())
    }

    fn members(&mut self, closer: u8, depth: usize) -> Result<(), Stop> {
        let (opener, mut seen) = (self.here(), KeySet::default());
        self.at += 1;
        let mut is_over = self.peek() == Some(closer);
        while !is_over {
            let (key, key_start) =
                if closer == b'}' { self.key(&mut seen)? } else { (Key::None, 0) };
            self.value(key, key_start, depth + 1)?;
            let (value_end, has_comma) = (self.at, self.peek() == Some(b','));
            let comma = Span::new(self.at, self.at + 1);
            self.at += usize::from(has_comma);
            let next = self.peek();
            is_over = next == Some(closer);
            if is_over && has_comma {
                let fault = Fault::at(Rule::Intruder, "JSON allows no trailing comma", comma);
                self.faults.add(fault.repair(Repair::Remove));
            } else if !is_over && !has_comma {
                let opens_next = if closer == b'}' { b'"' } else { b'{' };
                if next != Some(opens_next) || self.at == value_end && closer == b'}' {
                    let expected = if closer == b'}' { "',' or '}'" } else { "',' or ']'" };
                    let fault = self.unexpected(expected).also(opener, "opened here");
                    return Err(self.stop(fault));
                }
                self.faults.add(Fault::at(
                    Rule::Syntax,
                    "a comma is missing before this",
                    self.here(),
                ));
            }
        }
        self.at += 1;
        Ok(())
    }

    fn key(&mut self, seen: &mut KeySet) -> Result<(Key, usize), Stop> {
        if self.peek() != Some(b'"') {
            return Err(self.stop(self.unexpected("a key in double quotes")));
        }
        let start = self.at;
        let has_escapes = self.string()?;
        let span = Span::new(start, self.at);
        let key = Key::named(&unquote(&self.text[span.range()], has_escapes));
        if !seen.insert(key) && key != Key::Unknown {
            let title = "{key} is given twice in one object";
            self.faults.add(Fault::at(Rule::RepeatedKey, title, span).about(key));
        }
        if self.peek() != Some(b':') {
            return Err(self.stop(self.unexpected("':'")));
        }
        self.at += 1;
        Ok((key, start))
    }

    /// Whether it has escapes.
    fn string(&mut self) -> Result<bool, Stop> {
        let (bytes, start, mut has_escapes) = (self.text.as_bytes(), self.at, false);
        let mut at = start + 1;
        loop {
            match bytes.get(at) {
                Some(b'"') => break,
                Some(b'\\') => (has_escapes, at) = (true, at + 2),
                Some(0x20..) => at += 1,
                found => {
                    let title = match found {
                        None | Some(b'\n' | b'\r') => "this string is never closed",
                        _ => "this string holds a tab or another control character",
                    };
                    let span = Span::new(start, at.min(bytes.len()));
                    return Err(self.stop(Fault::at(Rule::Syntax, title, span)));
                }
            }
        }
        self.at = at + 1;
        if has_escapes && serde_json::from_str::<String>(&self.text[start..self.at]).is_err() {
            let title = "this string has a backslash escape that JSON does not allow";
            self.faults.add(Fault::at(Rule::Syntax, title, Span::new(start, self.at)));
        }
        Ok(has_escapes)
    }

    /// `{name}` or `{{ name }}`, where an object would start with a quote.
    fn placeholder_follows(&self) -> bool {
        let rest = &self.text.as_bytes()[self.at + 1..];
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"{_. ".contains(byte);
        let name = &rest[..rest.iter().take(80).take_while(is_name).count()];
        rest.get(name.len()) == Some(&b'}') && name.iter().any(u8::is_ascii_alphabetic)
    }

    fn word(&mut self) -> Result<Kind, Stop> {
        let (rest, mut braces) = (&self.text[self.at..], 0usize);
        let ends = |c: char| {
            let is_outside = braces == 0;
            braces = (braces + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
            !c.is_ascii() || c.is_control() || is_outside && " ,:]}\"/#".contains(c)
        };
        let word = &rest[..rest.find(ends).unwrap_or(rest.len())];
        let is_plain = word.len() < 16 && word.bytes().all(|byte| byte.is_ascii_digit());
        let span = Span::new(self.at, self.at + word.len());
        let kind = match word {
            "" => return Err(self.stop(self.unexpected("a value"))),
            "true" | "false" => Kind::Boolean,
            "null" => Kind::Null,
            _ if is_plain && (word.len() == 1 || !word.starts_with('0')) => Kind::Number,
            _ if word.parse::<serde_json::Number>().is_ok() => Kind::Number,
            _ if self.entries.len() == 1 => {
                return Err(self.stop(Fault::at(Rule::NotATable, "this is not JSON", span)));
            }
            _ => {
                self.faults.add(match is_placeholder(word) {
                    true => Fault::at(Rule::Placeholder, "a placeholder was never filled in", span),
                    false => Fault::at(Rule::Syntax, "text must be in double quotes", span),
                });
                Kind::Broken
            }
        };
        self.at = span.end as usize;
        Ok(kind)
    }

    fn here(&self) -> Span {
        Span::new(self.at, self.text.ceil_char_boundary(self.at + 1))
    }

    fn unexpected(&self, expected: &str) -> Fault {
        let rest = &self.text[self.at..];
        let (title, span) = match rest.chars().next() {
            None => {
                let end = self.text.trim_end().len();
                ("the text ends in the middle of the table", Span::new(end, end))
            }
            Some('\'' | '“' | '”' | '‘' | '’') => {
                ("JSON has only straight double quotes", self.here())
            }
            Some('，' | '：') => ("full-width punctuation is not JSON", self.here()),
            Some(':') if expected.ends_with("']'") => {
                ("an array is not closed before this key", self.here())
            }
            _ if rest.starts_with("...") => ("part of the table is left out as '...'", self.here()),
            _ => ("this is not JSON, so the rest was not checked", self.here()),
        };
        Fault::at(Rule::Syntax, title, span).label(format!("expected {expected}"))
    }

    fn stop(&mut self, fault: Fault) -> Stop {
        self.faults.add(fault);
        Stop
    }
}
