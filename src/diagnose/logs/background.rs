//! What the ordinary lines of a log show.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::speaker::Speaker;

pub const MOST_RANKS: u32 = 1 << 18;
/// The end of `loss` and of `Loss`.
static LOSS: LazyLock<Finder> = LazyLock::new(|| Finder::new("oss"));

#[derive(Default)]
pub struct Background {
    pub ranks: BTreeSet<u32>,
    /// The job got as far as training or serving.
    pub made_progress: bool,
    pub has_library_lines: bool,
}

impl Background {
    /// Too slow for every line of a large log.
    pub fn note_line(&mut self, head: &[u8]) {
        let speaker = Speaker::of(head);
        self.ranks.extend(speaker.rank.or(speaker.group_rank).filter(|&it| it < MOST_RANKS));
        let has = |word: &str| memmem::find(head, word.as_bytes()).is_some();
        self.made_progress = self.made_progress || has(" tokens/s") || has("startup complete");
        self.has_library_lines = self.has_library_lines
            || ["NCCL INFO", "HCCL(", "ProcessGroup", "[c10d]"].into_iter().any(has);
        self.note_text(head);
    }

    /// The first step can come after megabytes of NCCL's init, so all text is searched for it.
    pub fn note_text(&mut self, text: &[u8]) {
        self.made_progress =
            self.made_progress || LOSS.find_iter(text).any(|at| is_a_loss(text.split_at(at)));
    }

    pub fn join(&mut self, other: Self) {
        self.ranks.extend(other.ranks);
        self.made_progress |= other.made_progress;
        self.has_library_lines |= other.has_library_lines;
    }
}

/// A measured one. Settings such as `aux_loss=0.001` have a single significant digit.
fn is_a_loss((before, after): (&[u8], &[u8])) -> bool {
    let after = &after[LOSS.needle().len()..];
    let gap = after.iter().take(8).take_while(|byte| b" :='\"".contains(byte)).count();
    let figure = after[gap..].iter().take(16).take_while(|it| matches!(it, b'0'..=b'9' | b'.'));
    let is_figure = figure.clone().any(|&byte| byte == b'.')
        && figure.filter(|byte| matches!(byte, b'1'..=b'9')).count() > 1;
    is_figure && matches!(before, [.., b'l' | b'L']) && !before.ends_with(b"packet l")
}
