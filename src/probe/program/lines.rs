//! Writes the ranks' output in whole, labelled lines, and to a file for each.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};

use crate::protocol::Stream;
use crate::text::{Tail, printable};
use crate::units::Rank;

/// A longer line is broken, so that a program which never ends one cannot fill the memory.
const LONGEST_LINE: usize = 16 << 20;

pub(super) enum Piece {
    Bytes(Rank, Stream, Vec<u8>),
    End(Rank),
}

pub(super) enum Receipt {
    Written(Rank, usize),
    NoReader,
    Failed(String),
}

pub struct Lines {
    pub log_folder: Option<PathBuf>,
}

struct Source {
    label: String,
    /// The unfinished line of each stream.
    begun: [Vec<u8>; 2],
    log: Option<(PathBuf, File)>,
}

pub(super) struct Writer {
    sources: Vec<Source>,
    tails: Arc<Mutex<Vec<Tail>>>,
    is_terminal: [bool; 2],
}

impl Lines {
    /// `hosts` has each rank's.
    pub(super) fn open<'a>(self, hosts: impl Iterator<Item = &'a str>) -> Result<Writer, String> {
        let source = |(rank, host): (usize, &str)| {
            let log = self.log_folder.as_ref().map(|folder| {
                let path = folder.join(format!("rank{rank}.{host}.log"));
                // An earlier run's log may be all that is left of its failure.
                let file = fs::create_dir_all(folder)
                    .and_then(|()| File::options().create(true).append(true).open(&path));
                file.map_err(|error| format!("{}: {error}", path.display()))
                    .map(|file| (path, file))
            });
            Ok(Source {
                label: format!("[{host} rank{rank}]: "),
                begun: Default::default(),
                log: log.transpose()?,
            })
        };
        let sources = hosts.enumerate().map(source).collect::<Result<Vec<_>, String>>()?;
        let tails = Arc::new(Mutex::new(vec![Tail::default(); sources.len()]));
        Ok(Writer {
            sources,
            tails,
            is_terminal: [io::stdout().is_terminal(), io::stderr().is_terminal()],
        })
    }
}

impl Writer {
    pub fn tails(&self) -> Arc<Mutex<Vec<Tail>>> {
        Arc::clone(&self.tails)
    }

    pub fn run(mut self, pieces: &Receiver<Piece>, receipts: &Sender<Receipt>) {
        let tell = |receipt| drop(receipts.send(receipt));
        for piece in pieces {
            match piece {
                Piece::Bytes(rank, stream, bytes) => {
                    let is_terminal = self.is_terminal[stream as usize];
                    let begun = &mut self.sources[rank.0].begun[stream as usize];
                    // A progress bar never ends its line, and someone is watching it.
                    let end = bytes
                        .iter()
                        .rposition(|&byte| byte == b'\n' || (is_terminal && byte == b'\r'));
                    let end = end
                        .map(|at| at + 1)
                        .or((begun.len() + bytes.len() > LONGEST_LINE).then_some(bytes.len()));
                    let (finished, rest) = bytes.split_at(end.unwrap_or(0));
                    begun.extend(finished);
                    if end.is_some() {
                        self.finish(rank, stream, &tell);
                    }
                    self.sources[rank.0].begun[stream as usize].extend(rest);
                    tell(Receipt::Written(rank, bytes.len()));
                }
                Piece::End(rank) => [Stream::Out, Stream::Err]
                    .into_iter()
                    .for_each(|it| self.finish(rank, it, &tell)),
            }
        }
    }

    /// Writes out all that a stream has gathered.
    fn finish(&mut self, rank: Rank, stream: Stream, tell: &dyn Fn(Receipt)) {
        let Source { label, begun, log } = &mut self.sources[rank.0];
        let mut text = std::mem::take(&mut begun[stream as usize]);
        match text.last() {
            None => return,
            Some(b'\n') => {}
            Some(_) => text.push(b'\n'),
        }
        let last: Vec<&[u8]> =
            text.rsplit(|byte| b"\r\n".contains(byte)).take(Tail::LINES + 1).collect();
        let mut tails = self.tails.lock().unwrap_or_else(PoisonError::into_inner);
        last.into_iter().rev().for_each(|line| tails[rank.0].push(line));
        drop(tails);

        if let Some((path, file)) = log
            && let Err(error) = file.write_all(&text)
        {
            tell(Receipt::Failed(format!("{}: {error}", path.display())));
        }
        let is_terminal = self.is_terminal[stream as usize];
        let shown = match stream {
            Stream::Out => show(io::stdout().lock(), label, &text, is_terminal),
            Stream::Err => show(io::stderr().lock(), label, &text, is_terminal),
        };
        match shown {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::BrokenPipe => tell(Receipt::NoReader),
            Err(error) => tell(Receipt::Failed(format!("cannot write the ranks' output: {error}"))),
        }
    }
}

fn show(output: impl Write, label: &str, text: &[u8], is_terminal: bool) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(64 << 10, output);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if is_terminal {
            // What a carriage return would have left on the screen.
            let line = String::from_utf8_lossy(line);
            let line = line.trim_end_matches(['\r', '\n']).rsplit('\r').next().unwrap_or_default();
            writeln!(output, "{label}{}", harmless(line))?;
        } else {
            output.write_all(label.as_bytes())?;
            output.write_all(line)?;
        }
    }
    output.flush()
}

/// Colours and tabs are all that a rank may do to the terminal.
fn harmless(line: &str) -> String {
    let text = |text: &str| text.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    let mut pieces = line.split("\x1b[");
    let mut shown = text(pieces.next().unwrap_or_default());
    for piece in pieces {
        let is_colour = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        shown += &if is_colour.starts_with('m') { "\x1b[".to_owned() } else { printable("\x1b[") };
        shown += &text(piece);
    }
    if shown.contains('\x1b') { shown + "\x1b[0m" } else { shown }
}
