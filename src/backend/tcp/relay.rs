//! Sends to one peer while it receives from another, and reduces each piece as it arrives.

use std::ops::Range;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::endpoint::Wire;
use crate::backend::pulse;
use crate::protocol::{Fault, Workload};

/// A wake-up costs more than a small message, so a wait begins by yielding for this long.
const SPIN: Duration = Duration::from_micros(200);
/// A yield that takes this long gave the CPU to a process that does not give it back.
const HOGGED: Duration = Duration::from_millis(1);
/// Beside such a process it is quicker to sleep, as the scheduler favours a sleeper. Yielding is
/// tried again after a pause that grows to this, so that one hiccup costs little.
const LONGEST_WITHOUT_YIELDING: Duration = Duration::from_millis(100);

struct Send {
    bytes: Range<usize>,
    after_receives: usize,
}

struct Receive {
    bytes: Range<usize>,
    after_sends: usize,
    /// Once it is here: the place to reduce into, and that of the terms. One is `bytes`.
    reduce: Option<(usize, usize)>,
}

/// Two queues of ranges in one memory. An entry can wait for so many of the other queue to end.
#[derive(Default)]
pub struct Relay {
    sends: Vec<Send>,
    receives: Vec<Receive>,
    /// The latest time without yielding.
    abstained: Option<Range<Instant>>,
}

/// How far a queue has got: whole entries, and bytes of the next.
#[derive(Default)]
struct Cursor {
    entries: usize,
    bytes: usize,
}

impl Cursor {
    fn rest(&self, of: &Range<usize>) -> Range<usize> {
        of.start + self.bytes..of.end
    }

    /// Whether that ended the entry.
    fn advance(&mut self, bytes: usize, of: &Range<usize>) -> bool {
        self.bytes += bytes;
        let is_whole = self.bytes == of.len();
        if is_whole {
            *self = Self { entries: self.entries + 1, bytes: 0 };
        }
        is_whole
    }
}

impl Relay {
    /// Gives the number of sends so far, for a receive to wait for.
    pub fn send(&mut self, bytes: Range<usize>, after_receives: usize) -> usize {
        self.sends.extend((!bytes.is_empty()).then_some(Send { bytes, after_receives }));
        self.sends.len()
    }

    /// Gives the number of receives so far, for a send to wait for.
    pub fn receive(&mut self, bytes: Range<usize>) -> usize {
        self.push(Receive { bytes, after_sends: 0, reduce: None })
    }

    /// Leaves at `into` the reduction of `own` with what arrives. Only where those two are the
    /// same do the bytes need another place to arrive at, which is `inbox`.
    pub fn reduce(&mut self, into: usize, own: Range<usize>, inbox: usize, after: usize) -> usize {
        let (at, terms) = if into == own.start { (inbox, inbox) } else { (into, own.start) };
        let (bytes, reduce) = (at..at + own.len(), Some((into, terms)));
        self.push(Receive { bytes, after_sends: after, reduce })
    }

    fn push(&mut self, receive: Receive) -> usize {
        self.receives.extend((!receive.bytes.is_empty()).then_some(receive));
        self.receives.len()
    }

    /// Whether it has anything to send, and to receive.
    pub fn needs(&self) -> [bool; 2] {
        [!self.sends.is_empty(), !self.receives.is_empty()]
    }

    /// Empties both queues.
    pub fn run(
        &mut self,
        [to, from]: [Option<&Wire>; 2],
        memory: &mut [u8],
        workload: Workload,
        patience: Duration,
    ) -> Result<(), Fault> {
        let (mut sent, mut received, mut idle_since) = (Cursor::default(), Cursor::default(), None);
        loop {
            let (mut moved, mut awaited) = (false, [None, None]);
            if let Some((send, wire)) = self.sends.get(sent.entries).zip(to)
                && send.after_receives <= received.entries
            {
                let bytes = wire.try_write(&memory[sent.rest(&send.bytes)])?;
                sent.advance(bytes, &send.bytes);
                (moved, awaited[0]) = (bytes > 0, to);
            }
            if let Some((receive, wire)) = self.receives.get(received.entries).zip(from)
                && receive.after_sends <= sent.entries
            {
                let bytes = wire.try_read(&mut memory[received.rest(&receive.bytes)])?;
                if received.advance(bytes, &receive.bytes)
                    && let Some((into, terms)) = receive.reduce
                {
                    combine(memory, workload, into, terms..terms + receive.bytes.len())?;
                }
                (moved, awaited[1]) = (moved || bytes > 0, from);
            }
            match awaited {
                [None, None] => break,
                _ if moved => idle_since = None,
                [Some(silent), None] | [_, Some(silent)] => {
                    let waited = self.wait(awaited, *idle_since.get_or_insert_with(Instant::now));
                    // It was read before the wait, so a process that was held up looks again.
                    if waited > patience && !is_ready(awaited, Duration::ZERO) {
                        return Err(silent.stalled(patience));
                    }
                }
            }
            pulse::beat();
        }
        self.sends.clear();
        self.receives.clear();
        Ok(())
    }

    /// Waits a little, and gives the time that had passed before.
    fn wait(&mut self, awaited: [Option<&Wire>; 2], idle_since: Instant) -> Duration {
        let now = Instant::now();
        if now - idle_since < SPIN && self.abstained.as_ref().is_none_or(|it| now > it.end) {
            std::thread::yield_now();
            let back = Instant::now();
            if back - now > HOGGED {
                let lately = self.abstained.take().filter(|it| now - it.end < 4 * HOGGED);
                let pause = lately.map_or(HOGGED, |it| 4 * (it.end - it.start));
                self.abstained = Some(back..back + pause.min(LONGEST_WITHOUT_YIELDING));
            }
        } else {
            is_ready(awaited, pulse::INTERVAL);
        }
        now - idle_since
    }
}

fn is_ready(awaited: [Option<&Wire>; 2], within: Duration) -> bool {
    let events = awaited.into_iter().zip([PollFlags::POLLOUT, PollFlags::POLLIN]);
    let mut fds: Vec<PollFd> =
        events.filter_map(|(wire, event)| Some(PollFd::new(wire?.socket.as_fd(), event))).collect();
    poll(&mut fds, PollTimeout::try_from(within).unwrap_or(PollTimeout::ZERO)) != Ok(0)
}

/// Reduces `terms` into as many bytes at `into`.
pub fn combine(
    memory: &mut [u8],
    workload: Workload,
    into: usize,
    terms: Range<usize>,
) -> Result<(), Fault> {
    let [into, terms] =
        memory.get_disjoint_mut([into..into + terms.len(), terms]).map_err(Fault::own)?;
    workload.element.combine(workload.reduction, into, terms);
    Ok(())
}
