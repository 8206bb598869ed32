//! Finds a few hundred fixed strings in text, looking at only one position in four.
//!
//! There are too many for the vectorised searchers, and an automaton takes a dependent step for
//! each byte. A string of seven bytes covers a sampled four-byte word wherever it lies, so one
//! table look-up a word rules nearly everything out.

use std::ops::ControlFlow;

use itertools::Itertools;

const WORD: usize = 4;
const SHORTEST: usize = 2 * WORD - 1;
const TABLE_BITS: u32 = 15;

struct Candidate {
    word: u32,
    /// Of the needle, which saves most comparisons.
    first: u32,
    /// Of that word in the needle.
    offset: usize,
    needle: usize,
}

pub struct Sieve {
    needles: Vec<&'static [u8]>,
    /// By a word's hash, its place in `buckets`. The first bucket is empty.
    table: Box<[u16; 1 << TABLE_BITS]>,
    buckets: Vec<Vec<Candidate>>,
}

fn slot(word: u32) -> usize {
    (word.wrapping_mul(0x9e37_79b1) >> (u32::BITS - TABLE_BITS)) as usize
}

fn word_at(bytes: &[u8], at: usize) -> u32 {
    bytes[at..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word))
}

impl Sieve {
    /// Each needle has at least `SHORTEST` bytes.
    pub fn new(needles: Vec<&'static [u8]>) -> Self {
        let (mut table, mut buckets) = (Box::new([0; 1 << TABLE_BITS]), vec![Vec::new()]);
        let uses = needles.iter().flat_map(|bytes| bytes.windows(WORD)).counts();
        for (needle, bytes) in needles.iter().enumerate() {
            // Words that other messages share would be met, and ruled out, more often.
            let shared = |&from: &usize| -> usize {
                bytes[from..from + SHORTEST].windows(WORD).map(|word| uses[word]).sum()
            };
            let from = (0..=bytes.len() - SHORTEST).rev().min_by_key(shared).unwrap_or(0);
            for offset in from..from + WORD {
                let word = word_at(bytes, offset);
                let bucket = &mut table[slot(word)];
                if *bucket == 0 {
                    *bucket = buckets.len() as u16;
                    buckets.push(Vec::new());
                }
                buckets[usize::from(*bucket)].push(Candidate {
                    word,
                    first: word_at(bytes, 0),
                    offset,
                    needle,
                });
            }
        }
        Self { needles, table, buckets }
    }

    /// The start of the needle that ends first.
    pub fn first(&self, text: &[u8]) -> Option<usize> {
        self.search(text, |_, start| ControlFlow::Break(start)).break_value()
    }

    /// Fills `hits` with the number and start of each occurrence, sorted.
    pub fn all(&self, text: &[u8], hits: &mut Vec<(usize, usize)>) {
        hits.clear();
        let _ = self.search::<()>(text, |needle, start| {
            hits.push((needle, start));
            ControlFlow::Continue(())
        });
        hits.sort_unstable();
    }

    fn search<T>(
        &self,
        text: &[u8],
        mut found: impl FnMut(usize, usize) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        for (index, word) in text.as_chunks::<WORD>().0.iter().enumerate() {
            let word = u32::from_le_bytes(*word);
            let bucket = self.table[slot(word)];
            if bucket == 0 {
                continue;
            }
            for candidate in &self.buckets[usize::from(bucket)] {
                if candidate.word == word
                    && let Some(start) = (index * WORD).checked_sub(candidate.offset)
                    && word_at(text, start) == candidate.first
                    && text[start..].starts_with(self.needles[candidate.needle])
                {
                    found(candidate.needle, start)?;
                }
            }
        }
        ControlFlow::Continue(())
    }
}
