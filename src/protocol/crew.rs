//! How processes that someone else started meet. Their agents then speak the usual protocol.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Bytes;

/// Where rank 0 listens. It travels through a file or MPI.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invitation {
    pub machine: String,
    pub addresses: Vec<IpAddr>,
    pub port: u16,
    pub secret: Bytes,
}

/// Rank 0 speaks first, so that nothing is said to a stranger on its port.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub version: u32,
    pub nonce: Bytes,
    /// The secret, in a MUNGE credential that only this user can open.
    pub sealed: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub rank: usize,
    pub host: String,
    /// As in the facts.
    pub machine: String,
    /// The connection then belongs to that process's agent.
    pub is_agent: bool,
    pub nonce: Bytes,
    pub proof: Bytes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToGuest {
    Welcome {
        proof: Bytes,
    },
    StartAgent,
    /// Answered with `Heard`. The payload is empty for all but rank 0.
    Broadcast(Bytes, Duration),
    Beat,
    Exit(u8),
}

/// To the process that makes MPI's calls.
#[derive(Serialize, Deserialize)]
pub struct Broadcast {
    /// `None` if the launcher does not tell.
    pub is_open_mpi: Option<bool>,
    /// The rank and size that MPI must agree with.
    pub place: (usize, usize),
    pub payload: Bytes,
}

pub type Heard = Result<Bytes, String>;
