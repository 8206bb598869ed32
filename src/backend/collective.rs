//! One operation on a communicator's memory, and how it ended.

use std::ops::Range;

use crate::protocol::Workload;

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub workload: Workload,
    /// The elements in one share.
    pub count: usize,
    /// Offsets in the communicator's memory. The buffers are apart, or in place as NCCL defines it.
    pub input: usize,
    pub output: usize,
}

impl Call {
    /// The bytes of one share.
    pub fn share(&self) -> usize {
        self.count * self.workload.element.bytes()
    }

    /// Where the input and the output lie.
    pub fn buffers(&self, members: usize) -> [Range<usize>; 2] {
        let (input, output) = self.workload.collective.sizes(self.share(), members);
        [self.input..self.input + input, self.output..self.output + output]
    }
}

/// Whether an operation took place. Every member of a communicator gets the same answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    Ran,
    /// This library or chip cannot do it, for the reason given.
    Unsupported(String),
    /// It would show nothing about this communicator.
    Needless,
}
