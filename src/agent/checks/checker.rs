//! Fills a collective's buffers, and compares its whole output with what it must be.

use itertools::Itertools;

use super::terms::Terms;
use crate::backend::payload::{self, POISON};
use crate::backend::{Call, Communicator, pulse};
use crate::protocol::{Collective, Fault, Member, Membership, Workload};

/// Data repeats after a prime number of elements, so that a misplaced chunk of any usual size shows.
const COPIED_PERIOD: usize = 65_521;
/// Shorter, since every member's term of each element must be worked out.
const REDUCED_PERIOD: usize = 1021;
/// The most that one copy to or from a device moves. A multiple of every element's size.
const WINDOW: usize = 1 << 20;

/// Bytes that repeat for ever.
struct Pattern {
    /// A period and a window, so that a window can start anywhere.
    bytes: Vec<u8>,
    period: usize,
}

impl Pattern {
    fn new(period: &[u8], longest: usize) -> Self {
        let bytes = period.repeat(1 + longest.min(WINDOW).div_ceil(period.len()));
        Self { bytes, period: period.len() }
    }

    /// `length` bytes from `start` on, in windows, each with its offset.
    fn windows(&self, start: usize, length: usize) -> impl Iterator<Item = (usize, &[u8])> {
        let window = move |at: usize| {
            pulse::beat();
            (at, &self.bytes[(start + at) % self.period..][..WINDOW.min(length - at)])
        };
        (0..length).step_by(WINDOW).map(window)
    }

    fn write(
        &self,
        start: usize,
        to: &mut dyn Communicator,
        place: std::ops::Range<usize>,
    ) -> Result<(), Fault> {
        self.windows(start, place.len()).try_for_each(|(at, data)| to.write(place.start + at, data))
    }
}

#[derive(Default)]
pub struct Wrong {
    pub elements: u64,
    pub first: Option<Fault>,
}

pub struct Checker {
    member: Member,
    size: usize,
    input: Pattern,
    /// `None` where the output is a copy of inputs.
    results: Option<Pattern>,
    poison: Pattern,
    /// Where the patterns start. It moves with each fill, so that stale data cannot pass.
    start: usize,
}

impl Checker {
    /// For shares of up to `count` elements.
    pub fn new(workload: Workload, of: &Membership, count: usize) -> Self {
        let Workload { collective, element, reduction } = workload;
        let elements = collective.span(count, of.size).max(1);
        let pattern = |period: &[u8]| Pattern::new(period, elements * element.bytes());
        let (input, results) = if collective.reduces() {
            let terms = Terms::new(element, reduction, of.size);
            let period = 0..REDUCED_PERIOD.max(terms.round() | 1).min(elements);
            let own = period.clone().map(|at| terms.of(of.member, at)).collect_vec();
            let results =
                period.inspect(|_| pulse::beat()).map(|at| terms.result(at)).collect_vec();
            (element.encode(&own), Some(pattern(&element.encode(&results))))
        } else {
            (payload::generate(of.seed, COPIED_PERIOD * element.bytes()), None)
        };
        let (input, poison) = (pattern(&input), pattern(&[POISON; 64]));
        let start = (of.seed >> 40) as usize * element.bytes();
        Self { member: of.member, size: of.size, input, results, poison, start }
    }

    /// Where in the pattern a copied share starts, which differs for each sender and receiver.
    fn message(&self, call: &Call, from: Member, to: Member) -> usize {
        let to = if call.workload.collective == Collective::AllToAll { to } else { 0 };
        self.start + (from * 7919 + to * 104_729) * call.workload.element.bytes()
    }

    pub fn fill(&mut self, communicator: &mut dyn Communicator, call: &Call) -> Result<(), Fault> {
        self.start += call.workload.element.bytes();
        let ([input, output], share) = (call.buffers(self.size), call.share());
        let sends = !matches!(call.workload.collective, Collective::Broadcast { root } if root != self.member);
        if !sends || output.start < input.start || output.end > input.end {
            self.poison.write(0, communicator, output)?;
        }
        if self.results.is_some() {
            return self.input.write(self.start, communicator, input);
        }
        input.step_by(share.max(1)).enumerate().filter(|_| sends).try_for_each(|(to, at)| {
            self.input.write(self.message(call, self.member, to), communicator, at..at + share)
        })
    }

    /// Once the call has finished. A copied share that is wrong names its sender.
    pub fn judge(&self, communicator: &mut dyn Communicator, call: &Call) -> Result<Wrong, Fault> {
        let (member, share, element) = (self.member, call.share(), call.workload.element.bytes());
        let copied = |from| (self.message(call, from, member), Some(from));
        // For each share of the output: where it starts in the pattern, and who sent it.
        let shares = match call.workload.collective {
            Collective::Reduce { root } if root != member => Vec::new(),
            Collective::AllReduce | Collective::Reduce { .. } => vec![(self.start, None)],
            Collective::ReduceScatter => vec![(self.start + member * share, None)],
            Collective::Broadcast { root } => vec![(copied(root).0, None)],
            Collective::AllGather | Collective::AllToAll => (0..self.size).map(copied).collect(),
            Collective::Ring => vec![copied((member + self.size - 1) % self.size)],
        };
        let (mut wrong, mut buffer) = (Wrong::default(), vec![POISON; share.min(WINDOW)]);
        for (slot, (start, sender)) in shares.into_iter().enumerate() {
            for (at, expected) in self.results.as_ref().unwrap_or(&self.input).windows(start, share)
            {
                let (at, actual) = (slot * share + at, &mut buffer[..expected.len()]);
                communicator.read(call.output + at, actual)?;
                if let Err(fault) = compare(call.workload, at, expected, actual) {
                    let pairs = expected.chunks(element).zip(actual.chunks(element));
                    wrong.elements += pairs.filter(|(a, b)| a != b).count() as u64;
                    wrong.first.get_or_insert(Fault { peer: sender, ..fault });
                }
            }
        }
        Ok(wrong)
    }
}

/// `offset` is where these bytes lie in the output.
fn compare(workload: Workload, offset: usize, expected: &[u8], actual: &[u8]) -> Result<(), Fault> {
    let Some(at) = payload::first_difference(expected, actual) else { return Ok(()) };
    let (what, element) = (workload.to_string(), workload.element);
    if !workload.collective.reduces() {
        return payload::compare(&what, offset as u64, expected, actual);
    }
    let at = at - at % element.bytes();
    let [expected, actual] = [expected, actual].map(|it| match element.decode(&it[at..]) {
        value if value == 0.0 || (1e-3..1e15).contains(&value.abs()) => value.to_string(),
        value => format!("{value:e}"),
    });
    let place = format!("element {}", (offset + at) / element.bytes());
    Err(payload::wrong(&what, &place, &expected, &actual))
}
