//! The operations that a communicator runs, and the types of their elements.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::Member;

/// A share is the part of a buffer that belongs to one member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collective {
    /// Only the root's input is read.
    Broadcast {
        root: Member,
    },
    AllReduce,
    /// Only the root's output means anything.
    Reduce {
        root: Member,
    },
    /// One share in, every member's out.
    AllGather,
    /// A share for every member in, this member's reduced share out.
    ReduceScatter,
    /// A share for every member in, a share from every member out.
    AllToAll,
    /// Each member sends to its successor and receives from its predecessor.
    Ring,
}

impl Collective {
    pub fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::Reduce { .. } | Self::ReduceScatter)
    }

    pub fn root(self) -> Option<Member> {
        if let Self::Broadcast { root } | Self::Reduce { root } = self { Some(root) } else { None }
    }

    /// The sizes of input and of output that go with a share of this size.
    pub fn sizes(self, share: usize, members: usize) -> (usize, usize) {
        match self {
            Self::AllGather => (share, share * members),
            Self::ReduceScatter => (share * members, share),
            Self::AllToAll => (share * members, share * members),
            _ => (share, share),
        }
    }

    /// The larger of input and output, which is what nccl-tests calls the size.
    pub fn span(self, share: usize, members: usize) -> usize {
        let (input, output) = self.sizes(share, members);
        input.max(output)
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

/// Stored little-endian, as every supported CPU and device does. The names are those of
/// nccl-tests, and the aliases those of hccl_test and PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Element {
    Int8,
    Uint8,
    Int16,
    Uint16,
    #[value(alias = "int")]
    Int32,
    Uint32,
    Int64,
    Uint64,
    #[value(name = "half", aliases = ["fp16", "float16"])]
    Float16,
    #[value(name = "float", aliases = ["fp32", "float32"])]
    Float32,
    #[value(name = "double", aliases = ["fp64", "float64"])]
    Float64,
    #[value(aliases = ["bfp16", "bf16"])]
    Bfloat16,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Int8 | Self::Uint8 => 1,
            Self::Int16 | Self::Uint16 | Self::Float16 | Self::Bfloat16 => 2,
            Self::Int32 | Self::Uint32 | Self::Float32 => 4,
            Self::Int64 | Self::Uint64 | Self::Float64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64 | Self::Bfloat16)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bfloat16 => f.write_str("bf16"),
            _ if self.is_float() => write!(f, "fp{}", 8 * self.bytes()),
            _ => f.write_str(&name_of(self)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Reduction {
    Sum,
    Prod,
    Max,
    Min,
    Avg,
}

/// As it is typed on the command line.
pub fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

/// A collective on one type of element. One that does not reduce ignores the reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub collective: Collective,
    pub element: Element,
    pub reduction: Reduction,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { collective, element, reduction } = self;
        match reduction {
            _ if !collective.reduces() => collective.fmt(f),
            Reduction::Sum => write!(f, "{collective} of {element}"),
            _ => write!(f, "{collective} ({}) of {element}", name_of(reduction)),
        }
    }
}
