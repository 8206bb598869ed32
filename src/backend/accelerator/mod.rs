//! What NCCL and HCCL have in common: staging data in device memory, waiting, and measuring.
//!
//! A vendor supplies a [`Runtime`] for each device and a [`Group`] for each communicator.

mod link;
pub mod log;
mod memory;
mod wait;

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::{Call, Collective, Communicator, Outcome};
use crate::protocol::{
    Fault, FaultKind, Member, Membership, Received, Sampling, Sent, Transport, Workload,
};
use memory::Allocation;
pub use memory::{Address, Span};
pub use wait::wait_until;

/// One device, bound to this thread, and one stream on it. Both last as long as the process.
pub trait Runtime {
    fn free_memory(&self) -> Result<usize, Fault>;

    fn allocate(&self, bytes: usize) -> Result<Address, Fault>;

    /// May wait for the stream.
    fn free(&self, memory: Address) -> Result<(), Fault>;

    /// Work that is queued afterwards sees the data.
    fn upload(&self, to: Address, data: &[u8]) -> Result<(), Fault>;

    fn download(&self, from: Address, data: &mut [u8]) -> Result<(), Fault>;

    /// Whether all that was queued has finished. Does not wait.
    fn is_idle(&self) -> Result<bool, Fault>;

    /// Queues a reading of the device's clock, as the mark of this number.
    fn record(&self, mark: usize) -> Result<(), Fault>;

    /// From a mark to the next, once the stream is idle.
    fn elapsed_milliseconds(&self, mark: usize) -> Result<f32, Fault>;
}

/// A device's events, each made when it is first needed and never destroyed.
#[derive(Default)]
pub struct Events<E>(std::cell::RefCell<Vec<E>>);

impl<E: Copy> Events<E> {
    pub fn get(&self, index: usize, create: impl Fn() -> Result<E, Fault>) -> Result<E, Fault> {
        let mut events = self.0.borrow_mut();
        while events.len() <= index {
            events.push(create()?);
        }
        Ok(events[index])
    }
}

/// A vendor's communicator. Its operations are queued on the runtime's stream.
pub trait Group {
    /// Never given [`Collective::Ring`], which is an exchange.
    fn enqueue(&mut self, operation: &Operation) -> Result<Outcome, Fault>;

    /// The transfers progress together, so none waits for another.
    fn exchange(&mut self, transfers: &[Transfer]) -> Result<Outcome, Fault>;

    /// Fails if the library has met an error in the background.
    fn poll(&mut self) -> Result<(), Fault>;

    /// How transfers with this peer travelled, where the library tells.
    fn transport(&self, direction: Direction, peer: Member) -> Option<Transport>;

    /// Adds the library's log to a fault, and lets go of whatever it can without waiting.
    fn fail(&mut self, fault: Fault) -> Fault;

    fn destroy(&mut self) -> Result<(), Fault>;
}

/// Its spans have the sizes that its collective needs.
pub struct Operation<'a> {
    pub workload: Workload,
    /// The elements in one share.
    pub count: usize,
    pub input: Span<'a>,
    pub output: Span<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Send,
    Receive,
}

#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub direction: Direction,
    pub peer: Member,
    pub data: Span<'a>,
}

/// A [`Group`] with device memory to work on.
pub struct Staged {
    runtime: Rc<dyn Runtime>,
    group: Box<dyn Group>,
    of: Membership,
    memory: Option<Allocation>,
}

/// Part of the memory that was reserved.
fn span<'a>(
    memory: &'a Option<Allocation>,
    runtime: &'a dyn Runtime,
    range: Range<usize>,
) -> Result<Span<'a>, Fault> {
    let part = memory.as_ref().map(|all| all.span(runtime).part(range.start, range.len()));
    part.filter(|part| part.bytes() == range.len())
        .ok_or_else(|| Fault::own("a buffer lies outside the communicator's memory"))
}

impl Staged {
    pub fn new(runtime: Rc<dyn Runtime>, group: impl Group + 'static, of: &Membership) -> Self {
        Self { runtime, group: Box::new(group), of: of.clone(), memory: None }
    }

    /// Waits for all that is queued. The vendors' own waits may never return.
    fn drain(&mut self, what: &str) -> Result<(), Fault> {
        wait_until(what, &self.of, || {
            let is_idle = self.runtime.is_idle()?;
            // Asked last: a failed operation can leave the stream too.
            self.group.poll().map(|()| is_idle)
        })
    }

    /// The device's time for what `queue` puts on the stream.
    fn timed(
        &mut self,
        what: &str,
        queue: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<Duration, Fault> {
        self.runtime.record(0)?;
        queue(self)?;
        self.runtime.record(1)?;
        self.drain(what)?;
        self.elapsed(0)
    }

    fn elapsed(&self, mark: usize) -> Result<Duration, Fault> {
        let milliseconds = self.runtime.elapsed_milliseconds(mark)?;
        Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3)
            .map_err(|_| Fault::own(format!("the device timed a transfer at {milliseconds} ms")))
    }

    fn queue(&mut self, call: &Call) -> Result<Outcome, Fault> {
        let Membership { member, size, .. } = self.of;
        let [input, output] = call.buffers(size).map(|it| span(&self.memory, &*self.runtime, it));
        let (Call { workload, count, .. }, input, output) = (*call, input?, output?);
        let transfer =
            |direction, steps, data| Transfer { direction, peer: (member + steps) % size, data };
        match workload.collective {
            Collective::Ring if size == 1 => Ok(Outcome::Needless),
            Collective::Ring => self.group.exchange(&[
                transfer(Direction::Send, 1, input),
                transfer(Direction::Receive, size - 1, output),
            ]),
            _ => self.group.enqueue(&Operation { workload, count, input, output }),
        }
    }

    fn release(&mut self) -> Result<(), Fault> {
        self.memory.take().map_or(Ok(()), |memory| memory.free(&*self.runtime))
    }

    /// Wrong data leaves the communicator sound, and its other members may still be using it.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        work(self).map_err(|fault| match fault.kind {
            FaultKind::Corrupt => fault,
            _ => self.group.fail(fault),
        })
    }
}

impl Communicator for Staged {
    fn is_queued(&self) -> bool {
        true
    }

    fn free_memory(&mut self) -> Result<Option<usize>, Fault> {
        self.guarded(|this| this.runtime.free_memory().map(Some))
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        self.guarded(|this| {
            this.release()?;
            Allocation::new(&*this.runtime, bytes).map(|memory| this.memory = Some(memory))
        })
    }

    fn write(&mut self, at: usize, data: &[u8]) -> Result<(), Fault> {
        self.guarded(|this| span(&this.memory, &*this.runtime, at..at + data.len())?.write(data))
    }

    fn read(&mut self, at: usize, data: &mut [u8]) -> Result<(), Fault> {
        self.guarded(|this| span(&this.memory, &*this.runtime, at..at + data.len())?.read(data))
    }

    fn enqueue(&mut self, call: &Call) -> Result<Outcome, Fault> {
        self.guarded(|this| this.queue(call))
    }

    fn finish(&mut self, what: &str) -> Result<(), Fault> {
        self.guarded(|this| this.drain(what))
    }

    fn mark(&mut self, index: usize) -> Result<(), Fault> {
        self.guarded(|this| this.runtime.record(index))
    }

    fn lap(&mut self, index: usize) -> Result<Duration, Fault> {
        self.guarded(|this| this.elapsed(index))
    }

    fn set_patience(&mut self, patience: Duration) {
        self.of.patience = patience;
    }

    /// The receiver decides when to stop.
    fn send_to_peer(&mut self, _: Sampling) -> Result<Sent, Fault> {
        self.guarded(link::send)
    }

    fn receive_from_peer(&mut self, sampling: Sampling) -> Result<Received, Fault> {
        self.guarded(|this| link::receive(this, sampling))
    }

    fn destroy(mut self: Box<Self>) -> Result<(), Fault> {
        self.guarded(|this| this.release().and_then(|()| this.group.destroy()))
    }
}
