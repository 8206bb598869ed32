//! Small helpers for text that an operator reads.

use std::collections::VecDeque;

use itertools::Itertools;

/// Spells out control and direction-changing characters, so that text stays text in a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push(' '),
            c if acts_on_terminal(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown
}

pub fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The start of `text`, short enough to quote in a message.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 host`, `2 hosts`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `0-2,5` for 0, 1, 2, 5, with each number padded to `width`.
pub fn number_ranges(numbers: impl IntoIterator<Item = usize>, width: usize) -> String {
    numbers
        .into_iter()
        .map(|n| (n, n))
        .coalesce(|a, b| if a.1.checked_add(1) == Some(b.0) { Ok((a.0, b.1)) } else { Err((a, b)) })
        .map(|(low, high)| match low == high {
            true => format!("{low:0width$}"),
            false => format!("{low:0width$}-{high:0width$}"),
        })
        .join(",")
}

/// The last lines that a process printed.
#[derive(Clone, Debug, Default)]
pub struct Tail(VecDeque<String>);

impl Tail {
    pub const LINES: usize = 30;
    const LINE_LENGTH: usize = 400;

    pub fn push(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        if line.trim().is_empty() {
            return;
        }
        if self.0.len() == Self::LINES {
            self.0.pop_front();
        }
        self.0.push_back(excerpt(line.trim(), Self::LINE_LENGTH));
    }

    pub fn last(&self, lines: usize) -> Vec<String> {
        self.0.iter().skip(self.0.len().saturating_sub(lines)).cloned().collect()
    }

    pub fn find(&self, part: &str) -> Option<&str> {
        self.0.iter().rev().find(|line| line.contains(part)).map(String::as_str)
    }
}
