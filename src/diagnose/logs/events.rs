//! What was seen, each thing once, in bounded memory.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use indexmap::IndexSet;

use super::clues::{CLUES, Clue, Fact};
use super::speaker::{Speaker, number};
use crate::text::excerpt;

/// Errors and facts each get this much, so that a flood of one cannot crowd out the other.
const MOST_BYTES: usize = 16 << 20;
/// One message can take only this part of it.
const MOST_BYTES_OF_A_KIND: usize = MOST_BYTES / 2;
/// However full the rest is, a new kind of message is kept.
const ALWAYS_KEPT: usize = 16 << 10;
const MOST_ORIGINS: usize = 1 << 16;
const QUOTE_LENGTH: usize = 320;
/// How much of a long line is quoted before the words that matched.
const QUOTE_LEAD: usize = 160;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub file: usize,
    pub line: usize,
}

pub struct Event {
    pub clue: Clue,
    pub speaker: Speaker<Box<str>>,
    /// The file, or the part of it that was once a file of its own.
    pub origin: usize,
    pub position: Position,
    pub text: Box<str>,
    fields: Box<[(&'static str, Box<str>)]>,
}

impl Event {
    pub fn field(&self, name: &str) -> Option<&str> {
        let found = self.fields.iter().find(|(field, text)| *field == name && !text.is_empty());
        found.map(|(_, text)| &**text)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        number(self.field(name)?.as_bytes())
    }
}

/// An event that still borrows from its line.
pub struct Sighting<'a> {
    pub template: usize,
    pub speaker: Speaker<&'a [u8]>,
    pub origin: usize,
    pub position: Position,
    pub line: &'a [u8],
    /// Of the words that matched.
    pub start: usize,
    pub fields: &'a [(&'static str, &'a [u8])],
}

#[derive(Default)]
pub struct Events {
    pub all: Vec<Event>,
    pub files: Vec<String>,
    pub origins: IndexSet<Box<[u8]>>,
    /// Not every rank's error is here, so a rank without one need not have been silent.
    pub is_partial: bool,
    /// Of its file. The same line in a later run is no repeat.
    pub stretch: usize,
    places: HashMap<u64, usize>,
    hasher: RandomState,
    key: Vec<u8>,
    bytes_by_template: Vec<usize>,
    /// Of facts, and of errors.
    bytes: [usize; 2],
}

impl Events {
    pub fn origin(&mut self, name: &[u8]) -> usize {
        let name = &name[name.len().saturating_sub(255)..];
        match self.origins.get_index_of(name) {
            Some(known) => known,
            None if self.origins.len() < MOST_ORIGINS => self.origins.insert_full(name.into()).0,
            // No name is better than another file's.
            None => self.origins.insert_full(Box::default()).0,
        }
    }

    /// Hashing is quicker in one piece than field by field.
    fn key_of(&mut self, Sighting { template, speaker, origin, fields, .. }: &Sighting) -> u64 {
        self.key.clear();
        let Speaker { rank, group_rank, task, pid, host, alias, label, .. } = *speaker;
        let [template, origin, stretch] =
            [*template, *origin, self.stretch].map(|it| Some(it as u32));
        let numbers = [template, origin, stretch, rank, group_rank, task, pid];
        self.key.extend(numbers.map(|it| it.unwrap_or(u32::MAX).to_le_bytes()).as_flattened());
        for text in [host, alias, label].into_iter().flatten().chain(fields.iter().map(|it| it.1)) {
            self.key.extend(text);
            self.key.push(0);
        }
        self.hasher.hash_one(&self.key)
    }

    /// Whether there is room for one more of this message. If not, it counts as lost.
    pub fn admits(&mut self, template: usize) -> bool {
        let is_error = matches!(CLUES.all[template].0, Clue::Sign(..));
        let of_kind = self.bytes_by_template.get(template).copied().unwrap_or(0);
        let in_all = self.bytes[usize::from(is_error)];
        let admits =
            of_kind <= ALWAYS_KEPT || (of_kind <= MOST_BYTES_OF_A_KIND && in_all <= MOST_BYTES);
        self.is_partial |= is_error && !admits;
        admits
    }

    pub fn add(&mut self, sighting: Sighting) {
        let key = self.key_of(&sighting);
        let Sighting { template, speaker, origin, position, line, start, fields } = sighting;
        let clue = CLUES.all[template].0;
        let is_error = matches!(clue, Clue::Sign(..));
        // Ray prints one rank's line for all that print the like.
        self.is_partial |= is_error && line.trim_ascii_end().ends_with(b"x across cluster]");
        if let Some(&known) = self.places.get(&key) {
            // What counts about slow work is how long it went on.
            if clue == Clue::Fact(Fact::Busy) {
                (self.all[known].position, self.all[known].text) = (position, quote(line, start));
            }
            return;
        }
        let text = quote(line, start);
        let bytes = size_of::<Event>() + text.len() + self.key.len() + 64 * (fields.len() + 1);
        self.bytes_by_template.resize(CLUES.all.len(), 0);
        self.bytes_by_template[template] += bytes;
        self.bytes[usize::from(is_error)] += bytes;
        let fields = fields.iter().map(|(name, it)| (*name, String::from_utf8_lossy(it).into()));
        self.places.insert(key, self.all.len());
        let (speaker, fields) = (speaker.to_owned(), fields.collect());
        self.all.push(Event { clue, speaker, origin, position, text, fields });
    }
}

fn quote(line: &[u8], start: usize) -> Box<str> {
    let fits = line.len() <= QUOTE_LENGTH || start <= QUOTE_LEAD;
    let from = if fits { 0 } else { start - QUOTE_LEAD / 2 };
    let text = String::from_utf8_lossy(&line[from..line.len().min(from + 5 * QUOTE_LENGTH)]);
    let text = excerpt(text.trim(), QUOTE_LENGTH);
    if fits { text } else { format!("...{text}") }.into()
}
