//! Matches a line against a message's template, outwards from its longest fixed part.

use memchr::memmem::{Finder, FinderRev};

/// A field is a name, number or short list. Anything longer is other text in between.
const LONGEST_FIELD: usize = 2048;

/// What lies between two fixed parts: a named field, or text that does not matter.
type Gap = Option<&'static str>;

pub type Fields<'a> = Vec<(&'static str, &'a [u8])>;

pub struct Template {
    pub anchor: &'static str,
    /// Each in the order that leads away from the anchor. Only the last fixed part can be empty.
    before: Vec<(Gap, FinderRev<'static>)>,
    after: Vec<(Gap, Finder<'static>)>,
}

impl Template {
    pub fn new(mut text: &'static str) -> Self {
        let (mut fixed, mut gaps) = (Vec::new(), Vec::new());
        while let Some(at) = text.find(['*', '{']) {
            fixed.push(&text[..at]);
            let rest = &text[at + 1..];
            let field = rest.split_once('}').filter(|_| text[at..].starts_with('{'));
            gaps.push(field.map(|(name, _)| name));
            text = field.map_or(rest, |(_, rest)| rest);
        }
        fixed.push(text);
        let middle = (0..fixed.len()).max_by_key(|&at| fixed[at].len()).unwrap_or(0);
        Self {
            anchor: fixed[middle],
            before: (0..middle).rev().map(|at| (gaps[at], FinderRev::new(fixed[at]))).collect(),
            after: (middle..gaps.len()).map(|at| (gaps[at], Finder::new(fixed[at + 1]))).collect(),
        }
    }

    /// Whether `line`, with the anchor at `start`, is this message. If so, `fields` has its fields.
    pub fn read<'a>(&self, line: &'a [u8], start: usize, fields: &mut Fields<'a>) -> Option<()> {
        fields.clear();
        let mut keep = |gap: Gap, text: &'a [u8]| {
            fields.extend(gap.map(|name| (name, tidy(name, text))));
        };
        let mut rest = &line[start + self.anchor.len()..];
        for (gap, fixed) in &self.after {
            let end = match (fixed.needle().is_empty(), gap) {
                (false, _) => fixed.find(rest)?,
                (true, Some("why" | "list")) => rest.len(),
                (true, _) => rest.iter().position(ends_word).unwrap_or(rest.len()),
            };
            keep(*gap, &rest[..end]);
            rest = &rest[end + fixed.needle().len()..];
        }
        let mut rest = &line[..start];
        for (gap, fixed) in &self.before {
            let at = match fixed.needle().is_empty() {
                false => fixed.rfind(rest)?,
                true => rest.iter().rposition(ends_word).map_or(0, |at| at + 1),
            };
            keep(*gap, &rest[at + fixed.needle().len()..]);
            rest = &rest[..at];
        }
        Some(())
    }
}

fn ends_word(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b',' | b';' | b'<' | b'>' | b')' | b']' | b'\'' | b'"' | b'+')
}

/// A host comes without its port, zone or device number.
fn tidy<'a>(name: &str, text: &'a [u8]) -> &'a [u8] {
    let text = text[..text.len().min(LONGEST_FIELD)].trim_ascii();
    if !matches!(name, "host" | "peer") {
        return text;
    }
    let is_of_host = |byte: &&u8| byte.is_ascii_alphanumeric() || b".-_:".contains(byte);
    match text.split_at(text.iter().take(255).take_while(is_of_host).count()) {
        // Slurm's `node[01-04]` is no host called `node`.
        (_, [b'[', ..]) => &[],
        (host, _) => host,
    }
}
