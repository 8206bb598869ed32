//! What a rank is asked to do, and what it answers.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Inventory, Library, Transport, audit, bench, npus};
use crate::units::Bandwidth;

/// Names a private folder of the rank's own, which its agent removes.
pub const SCRATCH_VARIABLE: &str = "COMMDIAG_SCRATCH";
/// The name of the rank table in that folder.
pub const RANK_TABLE: &str = "rank_table.json";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToRank {
    /// Take these steps in order, and stop at the first that fails. A rank can be in several
    /// communicators at once, and `slot` says which one they are about.
    Do { slot: usize, steps: Vec<Step> },
    /// Answered from a second thread, which tells a rank that waits from one that is frozen.
    RollCall,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FromRank {
    Started,
    Finished {
        answer: Answer,
        took: Duration,
    },
    Failed(Fault),
    /// With the time for which its working thread has given no sign of life.
    Present {
        still: Duration,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Load {
        backend: BackendKind,
        library: Option<String>,
    },
    Discover,
    Open(DeviceChoice),
    CreateId,
    /// Leave the id where the other members will look.
    Publish(Mailbox, CommId),
    Fetch(Mailbox),
    Join(Membership),
    /// Move known data through every member, and check it.
    Verify {
        all_collectives: bool,
    },
    /// Measure from one member of a pair to the other.
    Send(Sampling),
    Receive(Sampling),
    FindLargestPacket,
    Bench(bench::Order),
    /// These two need no library and open no device.
    Npus(npus::Order),
    Audit(audit::Order),
    Destroy,
}

impl Step {
    pub fn phase(&self) -> Phase {
        match self {
            Self::Load { .. } => Phase::Load,
            Self::Discover | Self::Open(_) | Self::Npus(_) | Self::Audit(_) => Phase::Device,
            Self::CreateId | Self::Publish(..) | Self::Fetch(_) => Phase::Rendezvous,
            Self::Join(_) => Phase::Init,
            Self::Verify { .. } => Phase::FirstTransfer,
            Self::Send(_) | Self::Receive(_) | Self::FindLargestPacket | Self::Bench(_) => {
                Phase::Measure
            }
            Self::Destroy => Phase::Destroy,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Done,
    Loaded(Option<Library>),
    Found(Inventory),
    Opened(Opened),
    Id(CommId),
    /// The file, which the agent removes when it leaves.
    Published(String),
    LargestPacket {
        passes: usize,
        mtu: usize,
    },
    /// The checks that this library or chip cannot run, each with the reason.
    Verified {
        skipped: Vec<String>,
    },
    Sent(Sent),
    Received(Received),
    Bench(bench::Reply),
    Npus(npus::Reply),
    Audit(Box<audit::Reply>),
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Connect,
    Start,
    Load,
    Device,
    Rendezvous,
    Init,
    FirstTransfer,
    Measure,
    Destroy,
    Done,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Connect => "connect",
            Self::Start => "start",
            Self::Load => "load",
            Self::Device => "device",
            Self::Rendezvous => "rendezvous",
            Self::Init => "init",
            Self::FirstTransfer => "first transfer",
            Self::Measure => "measure",
            Self::Destroy => "destroy",
            Self::Done => "done",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BackendKind {
    Tcp,
    Nccl,
    Hccl,
}

impl BackendKind {
    /// The unit that its users think in.
    pub fn spell(self, rate: Bandwidth) -> String {
        if self == Self::Tcp { rate.to_string() } else { rate.in_bytes() }
    }

    pub fn device_noun(self) -> &'static str {
        match self {
            Self::Tcp => "interface",
            Self::Nccl => "GPU",
            Self::Hccl => "NPU",
        }
    }

    /// The variable that lists the devices which a process may see.
    pub const fn visible_devices(self) -> &'static str {
        if matches!(self, Self::Hccl) {
            "ASCEND_RT_VISIBLE_DEVICES"
        } else {
            "CUDA_VISIBLE_DEVICES"
        }
    }

    /// The start of its variables' names.
    pub fn prefix(self) -> String {
        self.to_string().to_uppercase()
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "tcp",
            Self::Nccl => "nccl",
            Self::Hccl => "hccl",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceChoice {
    Interface {
        name: String,
        address: IpAddr,
        streams: usize,
    },
    /// By position among the devices that the rank can see.
    Accelerator {
        index: usize,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opened {
    /// What the operator should know about how far this device's results can be trusted.
    pub caveat: Option<String>,
}

/// What the members of a communicator need to find each other. Only its backend can read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommId {
    pub bytes: Vec<u8>,
    /// Where the root listens, if the id gives that away. Never connect to it: that can end it.
    pub address: Option<IpAddr>,
}

/// How the members of a communicator find each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meeting {
    Id(CommId),
    /// The path of a rank table. A relative one is in the rank's scratch folder.
    RankTable(String),
}

/// A file through which an id passes from the root to the other members.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mailbox {
    /// A folder, or the start of the file's name.
    pub path: String,
    /// Random, and in both the file's name and its content, so that no stale file can pass.
    pub nonce: u64,
    /// This member and their number, if they are to wait for each other in the file.
    pub barrier: Option<(Member, usize)>,
    pub patience: Duration,
}

/// A rank's number within one communicator.
pub type Member = usize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub meeting: Meeting,
    /// Differs for each communicator, so that data left from an earlier one cannot pass.
    pub seed: u64,
    pub member: Member,
    pub size: usize,
    /// The member that made the id.
    pub root: Member,
    /// Its collectives will be timed, so it does nothing that would slow them.
    pub is_timed: bool,
    /// How long to wait for a peer that makes no progress, where the backend can give up.
    pub patience: Duration,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sampling {
    /// Stop after this long even if the rate has not settled.
    pub longest: Duration,
    /// Send small packets at this rate for the whole time, to count how many are lost.
    pub pace: Option<Bandwidth>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sent {
    pub latency: Duration,
    pub packets: Packets,
    pub transport: Option<Transport>,
    pub cpu: CpuLoad,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Received {
    pub rate: Bandwidth,
    /// The rate of most of the time, if stalls kept the whole from settling.
    pub between_stalls: Option<Bandwidth>,
    pub transport: Option<Transport>,
    pub noisy: bool,
    pub cpu: CpuLoad,
}

/// Both are zero where the backend cannot count them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Packets {
    pub sent: u64,
    pub lost: u64,
}

/// How far one end's own CPU held a transfer back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CpuLoad {
    #[default]
    Idle,
    /// It needed little CPU but had to queue for it, or the hypervisor paused its machine.
    Contended {
        percent_paused: u8,
    },
    Saturated,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub peer: Option<Member>,
    /// The first lines of the library's log that bear on it.
    pub log: Vec<String>,
}

/// Ordered by how much each says about the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// A peer hung up, which is an effect of its own fault.
    PeerLeft,
    /// A peer never connected.
    PeerAbsent,
    /// A connection stood, but data stopped moving.
    Stalled,
    /// The library reported an error that may lie here, in a peer, or between them.
    Reported,
    /// This rank could not connect to a peer.
    Connect,
    Corrupt,
    /// The fault is in this rank, whatever its peers do.
    Own,
    LibraryNotFound,
    /// The driver is dead or missing, or shows no device.
    NoDevice,
    /// An earlier process has not let go of the device yet.
    DeviceHeld,
    /// The library's settings select none of the host's interfaces.
    NoInterface,
    /// The library or chip cannot do what the test needs.
    Unsupported,
    /// The root left the id in a file that this rank cannot see.
    NotShared,
    /// The root cannot leave the id where it was told to.
    NotWritable,
}

impl FaultKind {
    pub fn is_own(self) -> bool {
        self >= Self::Own
    }
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), peer: None, log: Vec::new() }
    }

    pub fn own(message: impl ToString) -> Self {
        Self::new(FaultKind::Own, message)
    }

    pub fn with(self, peer: Member) -> Self {
        Self { peer: Some(peer), ..self }
    }
}
