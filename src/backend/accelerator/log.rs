//! Reading the log that a vendor's library writes into the rank's scratch folder.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::protocol::SCRATCH_VARIABLE;
use crate::text::excerpt;

const EVIDENCE_LINES: usize = 6;
const EVIDENCE_LINE_LENGTH: usize = 400;
/// A library in trouble can repeat itself without end.
const MOST_BYTES: u64 = 16 << 20;

pub fn scratch() -> Option<PathBuf> {
    std::env::var_os(SCRATCH_VARIABLE).map(PathBuf::from)
}

/// The text from byte `start` on. A log that is missing is empty.
pub fn read_from(file: &Path, start: u64) -> String {
    read(file, start..start + MOST_BYTES)
}

pub fn read(file: &Path, Range { start, end }: Range<u64>) -> String {
    let mut bytes = Vec::new();
    if let Ok(mut file) = File::open(file)
        && file.seek(SeekFrom::Start(start)).is_ok()
    {
        file.take(end - start).read_to_end(&mut bytes).ok();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The first lines, short enough to quote.
pub fn evidence<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let lines = lines.into_iter().take(EVIDENCE_LINES);
    lines.map(|line| excerpt(line.trim(), EVIDENCE_LINE_LENGTH)).collect()
}

/// `call failed with code: words`, on one line.
pub fn failure(call: &str, code: &str, words: &str) -> String {
    let words =
        excerpt(&words.split_whitespace().collect::<Vec<_>>().join(" "), EVIDENCE_LINE_LENGTH);
    let separator = if words.is_empty() { "" } else { ": " };
    format!("{call} failed with {code}{separator}{words}")
}
