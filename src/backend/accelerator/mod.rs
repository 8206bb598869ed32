//! What NCCL and HCCL have in common: staging data in device memory, waiting, and measuring.
//!
//! A vendor supplies a [`Runtime`] for each device and a [`Group`] for each communicator.

mod link;
pub mod log;
mod memory;
mod wait;

use std::rc::Rc;
use std::time::Duration;

use super::{Collective, Communicator, Element, Outcome};
use crate::protocol::{Fault, FaultKind, Member, Membership, Received, Sampling, Sent, Transport};
use memory::with_buffer;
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

    /// Queues a reading of the device's clock.
    fn record(&self, mark: Mark) -> Result<(), Fault>;

    /// From the start mark to the end mark, once the stream is idle.
    fn elapsed_milliseconds(&self) -> Result<f32, Fault>;
}

#[derive(Clone, Copy)]
pub enum Mark {
    Start,
    End,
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

/// Its spans have the sizes that its collective needs, and are one span if that is in place.
pub struct Operation<'a> {
    pub collective: Collective,
    pub element: Element,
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

/// A [`Group`] as a communicator of host data.
pub struct Staged {
    runtime: Rc<dyn Runtime>,
    group: Box<dyn Group>,
    of: Membership,
}

impl Staged {
    pub fn new(runtime: Rc<dyn Runtime>, group: impl Group + 'static, of: &Membership) -> Self {
        Self { runtime, group: Box::new(group), of: of.clone() }
    }

    /// Waits for all that is queued. The vendors' own waits may never return.
    fn finish(&mut self, what: &str) -> Result<(), Fault> {
        wait_until(what, self.of.patience, || {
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
        self.runtime.record(Mark::Start)?;
        queue(self)?;
        self.runtime.record(Mark::End)?;
        self.finish(what)?;
        let milliseconds = self.runtime.elapsed_milliseconds()?;
        Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3)
            .map_err(|_| Fault::own(format!("the device timed {what} at {milliseconds} ms")))
    }

    fn enqueue(&mut self, operation: &Operation) -> Result<Outcome, Fault> {
        let Membership { member, size, .. } = self.of;
        let transfer =
            |direction, steps, data| Transfer { direction, peer: (member + steps) % size, data };
        match operation.collective {
            Collective::Ring if size == 1 => Ok(Outcome::Needless),
            Collective::Ring => self.group.exchange(&[
                transfer(Direction::Send, 1, operation.input),
                transfer(Direction::Receive, size - 1, operation.output),
            ]),
            _ => self.group.enqueue(operation),
        }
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
    fn run(
        &mut self,
        collective: Collective,
        element: Element,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<Outcome, Fault> {
        let share = collective.share(input.len(), self.of.size);
        if collective.sizes(share, self.of.size) != (input.len(), output.len()) {
            return Err(Fault::own(format!("the buffers do not fit {collective}")));
        }
        let runtime = self.runtime.clone();
        let output_at = if collective.is_in_place() { 0 } else { memory::aligned(input.len()) };
        self.guarded(|this| {
            with_buffer(&*runtime, output_at + output.len(), |buffer| {
                let (from, to) =
                    (buffer.part(0, input.len()), buffer.part(output_at, output.len()));
                to.write(output)?;
                from.write(input)?;
                let count = share / element.bytes();
                let outcome = this.enqueue(&Operation {
                    collective,
                    element,
                    count,
                    input: from,
                    output: to,
                })?;
                this.finish(&collective.to_string())?;
                to.read(output).map(|()| outcome)
            })
        })
    }

    /// The receiver decides when to stop.
    fn send_to_peer(&mut self, _: Sampling) -> Result<Sent, Fault> {
        self.guarded(link::send)
    }

    fn receive_from_peer(&mut self, sampling: Sampling) -> Result<Received, Fault> {
        self.guarded(|this| link::receive(this, sampling))
    }

    fn destroy(mut self: Box<Self>) -> Result<(), Fault> {
        self.guarded(|this| this.group.destroy())
    }
}
