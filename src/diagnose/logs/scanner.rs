//! Reads logs as they stream past, and keeps only their events.

use std::collections::HashMap;
use std::mem::take;

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use super::background::MOST_RANKS;
use super::case::Case;
use super::clues::{CLUES, Clue, Fact};
use super::events::{Events, Position, Sighting};
use super::runs::Stretches;
use super::speaker::{Speaker, is_address, number};
use super::verdict::{self, Explanation};
use crate::units::Rank;

/// Of a longer line, this much is read on each side of a match.
const REACH: usize = 4096;
/// A line that has grown to this is scanned without waiting for its end.
const LONGEST_PENDING: usize = 16 * REACH;
/// The prefixes of a line lie within this much of its start.
const LONGEST_HEAD: usize = 400;
/// Every line is read in this much of each file, for ranks that never print an error.
const OPENING: usize = 256 << 10;
/// That is slow, so the files and runs after these get only a short opening.
const FULL_OPENINGS: usize = 64;
const SHORT_OPENING: usize = 8 << 10;
const MOST_COMPLAINTS: usize = 12;
const ESCAPE: u8 = 0x1b;

#[derive(Default)]
pub struct Scanner {
    events: Events,
    stretches: Stretches,
    lines: usize,
    position: Position,
    origin: usize,
    /// Where the caller knows whose output this is.
    owner: Option<(String, Rank)>,
    openings: usize,
    opening_left: usize,
    pending: Vec<u8>,
    complaints: usize,
    /// By srun's label, the host and rank that torchrun's summary has come to.
    summaries: HashMap<Option<u32>, (Vec<u8>, Option<u32>)>,
    hits: Vec<(usize, usize)>,
    plain: Vec<u8>,
}

impl Scanner {
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts the next file.
    pub fn open(&mut self, name: &str) {
        self.close();
        self.position = Position { file: self.events.files.len(), line: 1 };
        self.events.files.push(name.to_owned());
        self.origin = self.events.origin(name.as_bytes());
        self.stretches.open_file(&mut self.events);
        self.begin_opening();
    }

    fn begin_opening(&mut self) {
        self.openings += 1;
        self.complaints = 0;
        let is_early = self.openings <= FULL_OPENINGS;
        self.opening_left = if is_early { OPENING } else { SHORT_OPENING };
    }

    pub(super) fn open_rank(&mut self, host: &str, rank: Rank) {
        self.open(&format!("rank {rank} on {host}"));
        self.owner = Some((host.to_owned(), rank));
    }

    /// Takes the file's next bytes, cut anywhere.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        let mut pending = take(&mut self.pending);
        if let (Some(first), Some(last)) =
            (memchr2(b'\n', b'\r', bytes), memrchr2(b'\n', b'\r', bytes))
        {
            pending.extend(&bytes[..=first]);
            self.scan(&pending);
            pending.clear();
            self.scan(&bytes[first + 1..=last]);
            bytes = &bytes[last + 1..];
        }
        pending.extend(bytes);
        if pending.len() > LONGEST_PENDING {
            self.scan(&pending);
            pending.drain(..pending.len() - REACH);
        }
        self.pending = pending;
    }

    pub fn finish(mut self) -> Explanation {
        self.close();
        let runs = self.stretches.into_runs(&mut self.events);
        let cases =
            runs.into_iter().map(|(run, background)| Case::new(run, background, &self.events));
        verdict::explain(cases, self.lines)
    }

    fn close(&mut self) {
        if !self.pending.is_empty() {
            self.feed(b"\n");
        }
        self.owner = None;
        self.summaries.clear();
    }

    fn pass(&mut self, text: &[u8]) {
        let lines = memchr_iter(b'\n', text).count();
        self.position.line += lines;
        self.lines += lines;
        self.stretches.background().note_text(text);
    }

    fn scan(&mut self, mut text: &[u8]) {
        while !text.is_empty() {
            let is_opening = self.opening_left > 0;
            // Errors come in floods, and in one the next line need not be searched for.
            let hit =
                if is_opening || !self.hits.is_empty() { Some(0) } else { CLUES.sieve.first(text) };
            let Some(hit) = hit else { return self.pass(text) };
            let near = hit.saturating_sub(REACH);
            let start = memrchr2(b'\n', b'\r', &text[near..hit]).map_or(near, |at| near + at + 1);
            let ahead = &text[hit..text.len().min(hit + REACH)];
            let end = memchr2(b'\n', b'\r', ahead).map(|at| hit + at);
            if start > 0 {
                self.pass(&text[..start]);
            }
            self.line(&text[start..end.unwrap_or(hit + ahead.len())], is_opening);
            let next = match end {
                Some(end) => end + 1,
                None if ahead.len() < REACH => text.len(),
                // The pieces of a long line overlap, so that no message is cut in all of them.
                None => hit + REACH / 2,
            };
            let ends_line = usize::from(text[next - 1] == b'\n');
            self.position.line += ends_line;
            self.lines += ends_line;
            self.opening_left = self.opening_left.saturating_sub(next);
            text = &text[next..];
        }
    }

    fn line(&mut self, line: &[u8], is_opening: bool) {
        let mut plain = take(&mut self.plain);
        let line = without_colours(line, &mut plain);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        // All that a shell says of a kill. Its template has the line's end, since the word is common.
        let line = if line.trim_ascii() == b"Killed" { b"Killed\n" } else { line };
        // `tail` and `head` put this between files.
        if let Some(name) =
            line.trim_ascii_end().strip_prefix(b"==> ").and_then(|it| it.strip_suffix(b" <=="))
        {
            self.origin = self.events.origin(name);
            self.stretches.open_file(&mut self.events);
        }
        let mut hits = take(&mut self.hits);
        CLUES.sieve.all(line, &mut hits);
        self.read(line, &hits);
        if is_opening {
            self.stretches.background().note_line(&line[..line.len().min(LONGEST_HEAD)]);
        } else if hits.is_empty() {
            self.stretches.background().note_text(line);
        }
        (self.hits, self.plain) = (hits, plain);
    }

    /// `hits` are the templates whose anchors are in `line`, in order, and where.
    fn read(&mut self, line: &[u8], hits: &[(usize, usize)]) {
        let (mut fields, mut printer, mut last, mut is_explained) = (Vec::new(), None, None, false);
        for &(template, start) in hits {
            let (clue, reader) = &CLUES.all[template];
            // The first template of a kind is the most telling.
            let is_repeat = match (last, *clue) {
                (Some(Clue::Sign(last, _)), Clue::Sign(code, _)) => last == code,
                (last, clue) => last == Some(clue),
            };
            let is_complaint = matches!(clue, Clue::Fact(Fact::Exception | Fact::Complaint));
            let is_surplus = *clue == Clue::Fact(Fact::Complaint)
                && (self.complaints >= MOST_COMPLAINTS || is_a_figure(line, start));
            if is_repeat || is_surplus || (is_complaint && is_explained) {
                continue;
            }
            if reader.read(line, start, &mut fields).is_none() {
                continue;
            }
            last = Some(*clue);
            if *clue == Clue::Fact(Fact::Harmless) {
                self.stretches.background().has_library_lines = true;
                // PyTorch's exceptions list every attempt, the harmless ones too.
                if memchr::memmem::find(&line[..start], b"Error: ").is_none() {
                    return;
                }
                continue;
            }
            if let Clue::Fact(fact) = *clue
                && self.stretches.note(fact, &mut self.events)
            {
                self.begin_opening();
            }
            is_explained |= is_complaint
                || matches!(
                    clue,
                    Clue::Sign(..)
                        | Clue::Fact(Fact::LibraryError | Fact::NoRdma | Fact::StoreLost)
                );
            if !self.events.admits(template) {
                continue;
            }
            let printer = *printer.get_or_insert_with(|| {
                let last = hits.iter().map(|&(_, start)| start).max().unwrap_or(0);
                Speaker::of(&line[..last.min(LONGEST_HEAD)])
            });
            let (origin, position) = (self.origin, self.position);
            let (speaker, fields) = (printer, fields.as_slice());
            self.record(Sighting { template, speaker, origin, position, line, start, fields });
        }
    }

    /// Settles whom the sighting is about, which is not always who printed it.
    fn record(&mut self, sighting: Sighting) {
        let (clue, template) = &CLUES.all[sighting.template];
        let mut speaker = sighting.speaker;
        let origin = speaker.file.map_or(sighting.origin, |file| self.events.origin(file));
        for &(name, text) in sighting.fields {
            match name {
                "host" if is_address(text) => speaker.name_host(text),
                "host" => {
                    speaker.host = None;
                    speaker.name_host(text);
                }
                "rank" => speaker.rank = number(text).or(speaker.rank),
                "group_rank" => speaker.group_rank = number(text),
                "pid" => speaker.pid = number(text),
                "task" => speaker.task = number(text),
                _ => {}
            }
        }
        if template.anchor.contains("  : ") && self.summaries.len() < MOST_RANKS as usize / 64 {
            let (host, rank) = self.summaries.entry(speaker.task).or_default();
            match clue {
                Clue::Fact(Fact::SummaryHost) => {
                    (*host, *rank) = (speaker.host.unwrap_or_default().to_vec(), None);
                }
                Clue::Fact(Fact::SummaryRank) => *rank = speaker.rank,
                _ => speaker.rank = *rank,
            }
            speaker.name_host(host);
        }
        if let Some((host, rank)) = &self.owner {
            speaker.alias = speaker.host.filter(|name| *name != host.as_bytes());
            (speaker.host, speaker.rank) = (Some(host.as_bytes()), u32::try_from(rank.0).ok());
        }
        if matches!(clue, Clue::Fact(fact) if fact.is_about_host()) && speaker.host.is_some() {
            speaker = Speaker { rank: None, group_rank: None, pid: None, ..speaker };
        }
        self.complaints += usize::from(*clue == Clue::Fact(Fact::Complaint));
        self.events.add(Sighting { speaker, origin, ..sighting });
    }
}

/// As in `validation error: 0.08`.
fn is_a_figure(line: &[u8], start: usize) -> bool {
    let rest = line[start..].strip_prefix(b" error: ").unwrap_or_default();
    number(rest).is_some() && rest.iter().find(|it| !it.is_ascii_digit()) == Some(&b'.')
}

/// Drops the terminal's control sequences, using `plain` if there are any.
fn without_colours<'a>(mut line: &'a [u8], plain: &'a mut Vec<u8>) -> &'a [u8] {
    plain.clear();
    let whole = line.len();
    while let Some(at) = memchr(ESCAPE, line) {
        plain.extend(&line[..at]);
        line = &line[at + 1..];
        if let Some(sequence) = line.strip_prefix(b"[") {
            let end = sequence.iter().position(|byte| !(0x20..0x40).contains(byte));
            line = &sequence[end.map_or(sequence.len(), |end| end + 1)..];
        }
    }
    if line.len() == whole {
        return line;
    }
    plain.extend(line);
    plain
}
