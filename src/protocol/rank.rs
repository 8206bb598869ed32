//! What a rank is asked to do, and what it answers.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::units::Bandwidth;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToRank {
    /// Take these steps in order, and stop at the first that fails.
    Do(Vec<Step>),
    /// Answered from a second thread, which tells a rank that waits from one that is frozen.
    RollCall,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FromRank {
    Started,
    Finished { answer: Answer, took: Duration },
    Failed(Fault),
    Present,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Load(BackendKind),
    Open(DeviceChoice),
    CreateId,
    Join(Membership),
    /// Move known data through every member, and check it.
    Verify,
    /// Measure from one member of a pair to the other.
    Send(Sampling),
    Receive(Sampling),
    Destroy,
}

impl Step {
    pub fn phase(&self) -> Phase {
        match self {
            Self::Load(_) => Phase::Load,
            Self::Open(_) => Phase::Device,
            Self::CreateId => Phase::Rendezvous,
            Self::Join(_) => Phase::Init,
            Self::Verify => Phase::FirstTransfer,
            Self::Send(_) | Self::Receive(_) => Phase::Measure,
            Self::Destroy => Phase::Destroy,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Done,
    Opened(Opened),
    Id(CommId),
    Sent(Sent),
    Received(Received),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BackendKind {
    Tcp,
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "tcp",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceChoice {
    Interface { name: String, address: IpAddr, streams: usize },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opened {
    /// What the operator should know about how far this device's results can be trusted.
    pub caveat: Option<String>,
}

/// What the members of a communicator need to find each other. Only its backend can read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommId(pub Vec<u8>);

/// A rank's number within one communicator.
pub type Member = usize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub id: CommId,
    pub member: Member,
    pub size: usize,
    /// The member that made the id.
    pub root: Member,
    /// How long to wait for a peer that makes no progress, where the backend can give up.
    pub patience: Duration,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sampling {
    /// Stop after this long even if the rate has not settled.
    pub longest: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sent {
    pub latency: Duration,
    pub cpu: CpuLoad,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Received {
    pub rate: Bandwidth,
    pub noisy: bool,
    pub cpu: CpuLoad,
}

/// How far one end's own CPU held a transfer back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CpuLoad {
    #[default]
    Idle,
    /// It needed little CPU but had to queue for it. Socket buffers usually cover that.
    Contended,
    Saturated,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub peer: Option<Member>,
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
    /// This rank could not connect to a peer.
    Connect,
    Corrupt,
    /// The fault is in this rank, whatever its peers do.
    Own,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), peer: None }
    }

    pub fn own(message: impl ToString) -> Self {
        Self::new(FaultKind::Own, message)
    }

    pub fn with(self, peer: Member) -> Self {
        Self { peer: Some(peer), ..self }
    }
}
