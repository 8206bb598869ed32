//! Running the user's own program as ranks.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::Exit;
use crate::units::Rank;

/// Need not be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Bytes(pub Vec<u8>);

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        BASE64_STANDARD.encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

impl From<OsString> for Bytes {
    fn from(text: OsString) -> Self {
        Self(text.into_vec())
    }
}

impl AsRef<OsStr> for Bytes {
    fn as_ref(&self) -> &OsStr {
        OsStr::from_bytes(&self.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub name: Bytes,
    pub arguments: Vec<Bytes>,
    pub folder: Bytes,
    /// Otherwise a host that lacks the folder stays where its login put it.
    pub folder_is_required: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToPrograms {
    /// Check that it could start, and keep it for `Start`.
    Rehearse { program: Program, wants_port: bool },
    Start {
        ranks: Vec<(Rank, Vec<(String, String)>)>,
        /// How many bytes of output may be on their way before the ranks must wait.
        window: usize,
        /// Replaces the usual limit on silence: a job is worth more than a test.
        patience: Duration,
    },
    /// For the process group of every rank.
    Signal(i32),
    /// So many bytes of output have been written.
    Written(usize),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FromPrograms {
    /// A free port if one was wanted, or what stands in the way.
    Rehearsed(Result<Option<u16>, String>),
    Output(Rank, Stream, Bytes),
    Ended(Rank, Exit),
    /// Its process group is gone, and all its output has been sent.
    Closed(Rank),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    Out,
    Err,
}
