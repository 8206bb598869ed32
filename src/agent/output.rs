//! Drains a child's output as it comes, and keeps the end of it.

use std::io::{self, BufRead, BufReader, PipeWriter, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::text::Tail;

const LONGEST_LINE: u64 = 64 << 10;
const LINES_QUOTED: usize = 5;

pub struct Output {
    tail: Arc<Mutex<Tail>>,
    drained: Receiver<()>,
}

impl Output {
    /// The writer is for the child.
    pub fn capture() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let (draining, drained) = mpsc::channel();
        let output = Self { tail: Arc::default(), drained };
        let tail = Arc::clone(&output.tail);
        thread::Builder::new().spawn(move || {
            let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
            while let Ok(1..) = (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line) {
                tail.lock().unwrap_or_else(PoisonError::into_inner).push(&line);
                line.clear();
            }
            drop(draining);
        })?;
        Ok((output, writer))
    }

    /// The last lines of a child that has ended. Its own children may keep the pipe open.
    pub fn last_words(&self) -> Vec<String> {
        self.drained.recv_timeout(Duration::from_millis(100)).ok();
        self.last(LINES_QUOTED)
    }

    pub fn last(&self, lines: usize) -> Vec<String> {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).last(lines)
    }
}
