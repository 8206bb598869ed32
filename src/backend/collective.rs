//! The operations that a communicator runs, and the types of their elements.

use std::fmt;

use crate::protocol::Member;

/// Every reduction is a sum. A share is the part of a buffer that belongs to one member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    /// In place. Only the root's input is read.
    Broadcast { root: Member },
    /// In place.
    AllReduce,
    /// Only the root's output means anything.
    Reduce { root: Member },
    /// One share in, every member's out.
    AllGather,
    /// A share for every member in, this member's sum out.
    ReduceScatter,
    /// A share for every member in, a share from every member out.
    AllToAll,
    /// Each member sends to its successor and receives from its predecessor.
    Ring,
}

impl Collective {
    pub fn is_in_place(self) -> bool {
        matches!(self, Self::Broadcast { .. } | Self::AllReduce)
    }

    /// The bytes of input and of output that go with a share of this many bytes.
    pub fn sizes(self, share: usize, members: usize) -> (usize, usize) {
        match self {
            Self::AllGather => (share, share * members),
            Self::ReduceScatter => (share * members, share),
            Self::AllToAll => (share * members, share * members),
            _ => (share, share),
        }
    }

    /// The bytes of one share, given those of the input.
    pub fn share(self, input: usize, members: usize) -> usize {
        input / self.sizes(1, members).0
    }
}

impl fmt::Display for Collective {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Broadcast { .. } => "Broadcast",
            Self::AllReduce => "AllReduce",
            Self::Reduce { .. } => "Reduce",
            Self::AllGather => "AllGather",
            Self::ReduceScatter => "ReduceScatter",
            Self::AllToAll => "AlltoAll",
            Self::Ring => "Send/Recv",
        })
    }
}

/// Stored little-endian, as every supported CPU and device does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Byte,
    Int32,
    Float32,
    Bfloat16,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Bfloat16 => 2,
            Self::Int32 | Self::Float32 => 4,
        }
    }

    /// Every whole number from zero to this one is stored exactly.
    pub fn exact_up_to(self) -> usize {
        match self {
            Self::Byte => i8::MAX as usize,
            Self::Int32 => i32::MAX as usize,
            Self::Float32 => 1 << 24,
            Self::Bfloat16 => 1 << 8,
        }
    }

    pub fn encode(self, values: impl IntoIterator<Item = usize>) -> Vec<u8> {
        let word = |value: usize| match self {
            Self::Byte | Self::Int32 => value as u32,
            Self::Float32 => (value as f32).to_bits(),
            Self::Bfloat16 => (value as f32).to_bits() >> 16,
        };
        let bytes = |value| word(value).to_le_bytes().into_iter().take(self.bytes());
        values.into_iter().flat_map(bytes).collect()
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        let value = |element: &[u8]| {
            let word = element.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            match self {
                Self::Byte | Self::Int32 => f64::from(word as i32),
                Self::Float32 => f32::from_bits(word).into(),
                Self::Bfloat16 => f32::from_bits(word << 16).into(),
            }
        };
        bytes.chunks_exact(self.bytes()).map(value).collect()
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Byte => "int8",
            Self::Int32 => "int32",
            Self::Float32 => "fp32",
            Self::Bfloat16 => "bf16",
        })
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
