//! One cause: what is wrong, who is to blame, and what to do.

use serde::Serialize;

use super::Part;
use crate::units::Rank;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub blame: Blame,
    pub action: Action,
    pub message: String,
    pub evidence: Vec<String>,
    pub fix: String,
}

/// In the order that they are listed: the likelier a root cause, the sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    SshLaunchFailure,
    AgentCannotRun,
    RemoteEnvMissing,
    IfnameNotFound,
    HostIdentityConfusion,
    WrongSocketInterface,
    RankDied,
    RankStalled,
    RankFailed,
    FirewallBlocksEphemeralPorts,
    Unreachable,
    CorruptData,
    Slow,
    RendezvousIncomplete,
    NotTested,
    MeasurementLimited,
}

impl Code {
    pub fn name(self) -> String {
        serde_json::to_string(&self).unwrap_or_default().replace('"', "")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The fault is in this host's hardware.
    Drain,
    Configure,
    Inspect,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Blame {
    pub kind: BlameKind,
    /// For a link: from, to.
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<Rank>,
    #[serde(flatten)]
    pub part: Part,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BlameKind {
    Host,
    Link,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Send,
    Receive,
}
