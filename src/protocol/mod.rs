//! The messages between controller, agent and rank, and how they are framed.

pub mod audit;
pub mod bench;
mod collective;
pub mod crew;
mod device;
mod facts;
mod frame;
pub mod npus;
mod program;
mod rank;

use std::fmt;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use serde::{Deserialize, Serialize};

pub use collective::*;
pub use device::*;
pub use facts::*;
pub use frame::{Reader, send};
pub use program::*;
pub use rank::*;

/// Raised whenever a message changes: `--agent` can name a binary from another build.
pub const VERSION: u32 = 1;

/// How often controller and agent tell each other that they are alive.
pub const BEAT: Duration = Duration::from_secs(1);

/// After this long without a word, each gives the other up.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(6);

/// The kernel kills an agent that has not run for this long, just before it would be given up.
pub fn watchdog(silence_limit: Duration) -> Duration {
    silence_limit - BEAT * 3 / 2
}

/// One life of a rank. A restarted rank gets a new id, so late words from the old one are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId(pub u32);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToAgent {
    /// Build the ranks' environment and describe the host.
    Prepare(Preparation),
    /// A variable with no value is removed.
    Start {
        process: ProcessId,
        backend: BackendKind,
        env: Vec<(String, Option<String>)>,
    },
    /// Each rank that starts from now on finds this in its scratch folder.
    StoreRankTable(npus::Parcel),
    /// Send each rank's log when it ends, or else before the counters.
    KeepLogs,
    ReadCounters,
    Tell(ProcessId, ToRank),
    Kill(ProcessId),
    Programs(ToPrograms),
    Beat,
    Leave,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FromAgent {
    Hello {
        version: u32,
    },
    Prepared(Result<Facts, ScriptFailure>),
    Counters(Counters),
    Rank(ProcessId, FromRank),
    Ended {
        process: ProcessId,
        exit: Exit,
        output: Vec<String>,
    },
    Log(ProcessId, String),
    /// The rank has been stopped by a signal, and stays so.
    Stopped(ProcessId),
    Programs(FromPrograms),
    Beat,
    /// The agent is about to exit, because the controller said so or fell silent.
    Leaving,
    /// The rest come from the shell script that starts the agent.
    Entering,
    Upload {
        machine: String,
    },
    NoAgentFor {
        system: String,
        machine: String,
    },
    NoCache {
        tried: String,
    },
    Exited {
        status: i32,
        libc: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

impl Exit {
    /// Shells report death by a signal as 128 plus its number.
    pub fn from_shell(status: i32) -> Self {
        if status > 128 { Self::Signal(status - 128) } else { Self::Status(status) }
    }

    pub fn for_shell(self) -> i32 {
        match self {
            Self::Status(status) => status,
            Self::Signal(number) => 128 + number,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(number) => match nix::sys::signal::Signal::try_from(number) {
                Ok(signal @ (SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU)) => {
                    write!(f, "stayed stopped by {signal}, and was killed")
                }
                Ok(signal) => write!(f, "was killed by {signal}"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
        }
    }
}
