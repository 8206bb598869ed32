//! Lines and columns, worked out only for what is shown.

use std::fmt;

use super::json::Span;

/// Both count from 1, and the column counts characters.
#[derive(Clone, Copy)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// Goes on from where it was, so that many places in order cost one pass, even on one long line.
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
    position: Position,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, position: Position { line: 1, column: 1 } }
    }

    pub fn move_to(&mut self, span: Span) -> Position {
        let target = span.start as usize;
        if target < self.at {
            *self = Self::new(self.text);
        }
        let mut passed = &self.text[self.at..target];
        if let Some(last) = memchr::memrchr(b'\n', passed.as_bytes()) {
            let lines = memchr::memchr_iter(b'\n', passed.as_bytes()).count();
            self.position = Position { line: self.position.line + lines, column: 1 };
            passed = &passed[last + 1..];
        }
        self.position.column += passed.chars().count();
        self.at = target;
        self.position
    }
}
