//! Every cause that commdiag can name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In the order that they are listed: the likelier a root cause, the sooner.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    SshLaunchFailure,
    LaunchFailure,
    AgentCannotRun,
    RemoteEnvMissing,
    LibraryNotFound,
    LibraryVersionMismatch,
    NoDevice,
    StaleProcessHoldsDevice,
    IfnameNotFound,
    HostIdentityConfusion,
    WrongSocketInterface,
    ShmTooSmall,
    HcclPortInUse,
    SlowRankTimeout,
    AcsIommuBlocksP2p,
    FabricManagerBroken,
    HostnameResolvesToLoopback,
    CollectiveMismatch,
    MemlockLimit,
    RoceGidWrong,
    DuplicateDevice,
    GpuHardwareFault,
    StrayConnection,
    RendezvousPortInUse,
    SameSubnetMultiNic,
    WrongHcaSelected,
    MpiOwnNetworkFailure,
    DriverTooOld,
    DeviceOutOfMemory,
    HcclBuffsizeTooSmall,
    ContainerPrivateAddress,
    NvlinkFault,
    EnvDiffersAcrossRanks,
    CpuBinding,
    VmTopologyHidden,
    HostOomKill,
    UnevenRdmaDevices,
    HccnConfStale,
    RanktableInvalid,
    SuperpodMisconfigured,
    RoceLossyFabric,
    CumemHostNuma,
    OpenFilesLimit,
    HcclTlsMismatch,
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
    ClockSkew,
    HostDrift,
    Regression,
    NotComparable,
    NotRecognised,
    NotTested,
    MeasurementLimited,
}

impl Code {
    pub fn name(self) -> String {
        serde_json::to_string(&self).unwrap_or_default().replace('"', "")
    }
}
