//! One cause: what is wrong, who is to blame, and what to do.

use itertools::Itertools;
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

impl Finding {
    /// Whether both are about one cause, though their figures may differ.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let key = |it: &Self| {
            (
                it.code,
                it.severity,
                it.blame.kind,
                it.blame.hosts.iter().sorted().cloned().collect_vec(),
            )
        };
        key(self) == key(other)
    }
}

/// In the order that they are listed: the likelier a root cause, the sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    SshLaunchFailure,
    AgentCannotRun,
    RemoteEnvMissing,
    LibraryNotFound,
    LibraryVersionMismatch,
    NoDevice,
    StaleProcessHoldsDevice,
    IfnameNotFound,
    HostIdentityConfusion,
    WrongSocketInterface,
    RankDied,
    RankStalled,
    RankFailed,
    FirewallBlocksEphemeralPorts,
    MtuMismatch,
    NpuNetworkDown,
    Unreachable,
    LinkFlap,
    CorruptData,
    PacketLoss,
    RdmaUnusableTcpFallback,
    GpudirectRdmaOff,
    DegradedLinkSlowNode,
    Slow,
    CrossRailUnreachable,
    FabricPathCollision,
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
    Device,
    Link,
    /// The hosts on the smaller side of a split.
    Group,
    /// The hosts that cannot see it.
    File,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Send,
    Receive,
}
