//! Times and verifies one size of a collective, as nccl-tests does, on any backend.

use std::ops::Range;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit};

use super::audit::memory;
use super::checks::{Checker, aligned};
use crate::backend::{Call, Communicator, Outcome, pulse};
use crate::protocol::bench::{Lap, Order, Reply, Timing, Trial};
use crate::protocol::{Collective, Element, Fault, Membership, Reduction, Workload};

/// Each needs an event, and an Ascend 310P has about a thousand.
const MOST_LAPS: usize = 500;
/// The peers may be this many times slower than an operation was seen to be.
const LEEWAY: u32 = 4;
/// Lies after the two buffers.
const BARRIER_BYTES: usize = 4;

/// What a rank keeps between orders.
#[derive(Default)]
pub struct Bench(Option<Prepared>);

struct Prepared {
    workload: Workload,
    /// The bytes of each buffer. The input's comes first.
    room: usize,
    checker: Checker,
}

impl Bench {
    pub fn obey(
        &mut self,
        communicator: &mut dyn Communicator,
        of: &Membership,
        order: Order,
    ) -> Result<Reply, Fault> {
        match order {
            Order::AskRoom => Ok(Reply::Room(communicator.free_memory()?.or_else(room_on_host))),
            Order::Prepare { workload, count } => {
                let room = workload.collective.span(count * workload.element.bytes(), of.size);
                communicator.reserve(2 * aligned(room) + BARRIER_BYTES)?;
                let checker = Checker::new(workload, of, count);
                self.0 = Some(Prepared { workload, room, checker });
                Ok(Reply::Ready)
            }
            Order::Time(trial) => {
                let prepared = super::rank::ready(&mut self.0)?;
                let (began, timing) = (Instant::now(), Timing::default());
                Run { communicator, of, prepared, trial, began, timing }.measure()
            }
        }
    }
}

/// Past a job's own limits, the kernel would kill or refuse a healthy rank, and it would be blamed.
fn room_on_host() -> Option<usize> {
    let of_host = memory::read().ok();
    let of_cgroup = of_host.as_ref().and_then(|it| it.cgroup).map(|(_, room)| room);
    let of_process =
        [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].map(|it| Some(getrlimit(it).ok()?.0));
    let limits = [of_host.map(|it| it.available), of_cgroup].into_iter().chain(of_process);
    limits.flatten().min()?.try_into().ok()
}

struct Run<'a> {
    communicator: &'a mut dyn Communicator,
    of: &'a Membership,
    prepared: &'a mut Prepared,
    trial: Trial,
    began: Instant,
    timing: Timing,
}

impl Run<'_> {
    fn measure(mut self) -> Result<Reply, Fault> {
        let Trial { warm_ups, iterations, patience, .. } = self.trial;
        self.communicator.set_patience(patience);
        let first = self.call(0);
        match self.untimed(&first)? {
            Outcome::Ran => {}
            Outcome::Unsupported(reason) => return Ok(Reply::Unsupported(reason)),
            Outcome::Needless => return Ok(Reply::Unsupported("it needs a peer".to_owned())),
        }
        let batch = if self.trial.is_window { iterations.min(MOST_LAPS) } else { iterations };
        self.expect(self.timing.untimed, warm_ups.max(batch));
        if warm_ups > 0 {
            // The first operation may have made connections, so these are a better guide.
            let took = self.play(0..warm_ups, false)?;
            self.expect(took / warm_ups as u32, batch);
        }

        self.barrier()?;
        let last_laps = iterations.saturating_sub(MOST_LAPS);
        if self.trial.is_window {
            for start in (0..iterations).step_by(MOST_LAPS) {
                let took = self.play(start..iterations.min(start + MOST_LAPS), true)?;
                self.timing.took += took;
            }
            self.timing.laps.clear();
        } else if self.communicator.is_queued() {
            // An event between two operations slows the stream, so the laps get a run of their own.
            self.timing.took = self.play(0..iterations, false)?;
            self.barrier()?;
            self.play(last_laps..iterations, true)?;
        } else {
            self.timing.took =
                self.play(0..last_laps, false)? + self.play(last_laps..iterations, true)?;
        }
        // So that no rank's checking takes CPU time or bandwidth from another's timing.
        self.barrier()?;
        self.check(&first)?;
        Ok(Reply::Timed(self.timing))
    }

    /// Lengthens the patience by the time of the operations that one wait can cover.
    fn expect(&mut self, each: Duration, queued: usize) {
        let covered = if self.communicator.is_queued() { queued as u32 } else { 1 };
        self.communicator.set_patience(self.trial.patience + each * LEEWAY * covered);
    }

    /// Successive iterations walk through the buffers, so that no cache flatters a small size.
    fn call(&self, iteration: usize) -> Call {
        let (Prepared { workload, room, .. }, count) = (&*self.prepared, self.trial.count);
        let share = count * workload.element.bytes();
        let span = workload.collective.span(share, self.of.size).max(1);
        let shift = span * (iteration % (room / span).max(1));
        let (output, own) = (aligned(*room) + shift, self.of.member * share);
        let (input, output) = match workload.collective {
            _ if !self.trial.in_place => (shift, output),
            Collective::AllGather => (output + own, output),
            Collective::ReduceScatter => (output, output + own),
            _ => (output, output),
        };
        Call { workload: *workload, count, input, output }
    }

    /// Queues the iterations back to back and waits once. Gives the time on the host's clock.
    fn play(&mut self, iterations: Range<usize>, with_laps: bool) -> Result<Duration, Fault> {
        let (what, laps) = (self.prepared.workload.collective.to_string(), iterations.len());
        let began = Instant::now();
        for (mark, iteration) in iterations.enumerate() {
            with_laps.then(|| self.communicator.mark(mark)).transpose()?;
            if self.communicator.enqueue(&self.call(iteration))? != Outcome::Ran {
                return Err(Fault::own(format!("the library ran {what} once, then refused it")));
            }
            pulse::beat();
        }
        with_laps.then(|| self.communicator.mark(laps)).transpose()?;
        self.communicator.finish(&what)?;
        let took = began.elapsed();

        let mut at = began - self.began;
        for mark in (0..laps).filter(|_| with_laps) {
            let lap = Lap { began: at, took: self.communicator.lap(mark)? };
            self.timing.laps.push(lap.took.as_secs_f32());
            self.timing.longest = std::cmp::max_by_key(self.timing.longest, lap, |it| it.took);
            at += lap.took;
        }
        Ok(took)
    }

    fn untimed(&mut self, call: &Call) -> Result<Outcome, Fault> {
        let began = Instant::now();
        let outcome = self.communicator.enqueue(call)?;
        self.communicator.finish(&call.workload.collective.to_string())?;
        self.timing.untimed += began.elapsed();
        Ok(outcome)
    }

    /// Every chip has this sum.
    fn barrier(&mut self) -> Result<(), Fault> {
        let (collective, at) = (Collective::AllReduce, 2 * aligned(self.prepared.room));
        let workload = Workload { collective, element: Element::Int32, reduction: Reduction::Sum };
        self.untimed(&Call { workload, count: 1, input: at, output: at }).map(drop)
    }

    /// Makes every pass, whatever it finds: the other ranks cannot know to stop.
    fn check(&mut self, call: &Call) -> Result<(), Fault> {
        // These receive over what they are still sending, so no library defines their result.
        let is_undefined = self.trial.in_place
            && matches!(call.workload.collective, Collective::AllToAll | Collective::Ring);
        for _ in (0..self.trial.checks).filter(|_| !is_undefined) {
            self.prepared.checker.fill(self.communicator, call)?;
            self.untimed(call).map(drop)?;
            let wrong = self.prepared.checker.judge(self.communicator, call)?;
            self.timing.wrong = self.timing.wrong.max(Some(wrong.elements));
            self.timing.first_wrong = self.timing.first_wrong.take().or(wrong.first);
        }
        Ok(())
    }
}
