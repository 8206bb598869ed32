//! The codes that NCCL, HCCL, ACL and the NVIDIA driver print, and the causes behind them.

use super::Code::{self, *};

pub struct VendorCode {
    /// The first is the usual one.
    pub names: &'static [&'static str],
    pub meaning: &'static str,
    /// The likeliest first.
    pub causes: &'static [Code],
}

macro_rules! codes {
    ($($($name:literal)|+ => $meaning:literal $causes:expr;)*) => {
        &[$(VendorCode { names: &[$($name),+], meaning: $meaning, causes: &$causes }),*]
    };
}

pub const FAMILIES: [(&str, &[VendorCode]); 5] = [
    ("NCCL results", NCCL),
    ("NVIDIA Xids", XIDS),
    ("CANN messages", CANN),
    ("HCCL results", HCCL),
    ("ACL results", ACL),
];

pub fn all() -> impl Iterator<Item = &'static VendorCode> {
    FAMILIES.iter().flat_map(|(_, codes)| codes.iter())
}

const NCCL: &[VendorCode] = codes! {
    "ncclUnhandledCudaError" | "unhandled cuda error" => "A CUDA call inside NCCL failed. The `Cuda failure` warning says which."
        [DeviceOutOfMemory, DriverTooOld, FabricManagerBroken, StaleProcessHoldsDevice, GpuHardwareFault];
    "ncclSystemError" | "unhandled system error" => "A system call or a network library failed. The NCCL WARN line before it says which."
        [ShmTooSmall, WrongSocketInterface, MemlockLimit, FirewallBlocksEphemeralPorts, OpenFilesLimit];
    "ncclInternalError" => "One of NCCL's own checks failed, more often through the set-up than through a bug."
        [IfnameNotFound, LibraryVersionMismatch, StrayConnection];
    "ncclInvalidArgument" => "A call got a bad pointer, rank or type." [RankFailed];
    "ncclInvalidUsage" | "invalid usage" => "The calls or settings do not fit together."
        [DuplicateDevice, IfnameNotFound, CollectiveMismatch, LibraryVersionMismatch];
    "ncclRemoteError" => "A peer went away, or the path to it did. The rank that prints this is a victim."
        [RankDied, HostOomKill, LinkFlap, RoceGidWrong];
    "ncclInProgress" => "A non-blocking call has not finished. That is no error unless it lasts." [RankStalled];
    "ncclTimeout" => "An operation ran past its time limit." [SlowRankTimeout, RankStalled];
};

const XIDS: &[VendorCode] = codes! {
    "Xid 13" => "A kernel raised an exception, usually through a bug in the program." [RankFailed];
    "Xid 31" => "A kernel used a bad address. Suspect the GPU only if it recurs on that one alone." [RankFailed, GpuHardwareFault];
    "Xid 43" => "The GPU stopped a program after that program's own fault." [RankFailed];
    "Xid 45" => "The driver cleaned up after a killed process or an earlier error." [RankDied];
    "Xid 48" => "GPU memory had a double-bit ECC error." [GpuHardwareFault];
    "Xid 62" => "A microcontroller of the GPU halted." [GpuHardwareFault];
    "Xid 63" => "A memory row is marked for remapping, which takes effect at the next reset." [GpuHardwareFault];
    "Xid 64" => "A faulty memory row could not be remapped." [GpuHardwareFault];
    "Xid 74" => "An NVLink reported an error." [NvlinkFault];
    "Xid 79" => "The GPU no longer answers on the PCIe bus." [GpuHardwareFault];
    "Xid 92" => "Corrected memory errors are frequent." [GpuHardwareFault];
    "Xid 94" => "An ECC error was contained to one program, which must be restarted." [GpuHardwareFault];
    "Xid 95" => "An ECC error was not contained, and the GPU needs a reset." [GpuHardwareFault];
    "Xid 119" | "Xid 120" => "The GPU's system processor timed out or failed." [GpuHardwareFault];
    "Xid 140" => "An ECC error could not be recovered from." [GpuHardwareFault];
    "Xid 144" | "Xid 145" | "Xid 146" | "Xid 147" | "Xid 148" | "Xid 149" | "Xid 150" => "An NVLink of a recent GPU reported an error." [NvlinkFault];
    "Xid 154" => "The driver says what the GPU needs after another Xid: a reset or a reboot." [GpuHardwareFault, NvlinkFault];
    "SXid" => "An NVSwitch reported an error." [NvlinkFault, FabricManagerBroken];
};

const CANN: &[VendorCode] = codes! {
    "EI0001" => "An environment variable has a bad value. The message gives the range." [RankFailed, IfnameNotFound];
    "EI0002" => "An operation timed out waiting for a peer. The rank that prints this is a victim."
        [SlowRankTimeout, RankDied, CollectiveMismatch, LinkFlap];
    "EI0003" => "An operator got a bad argument." [RankFailed];
    "EI0004" => "The rank table could not be read." [RanktableInvalid];
    "EI0005" => "The ranks passed different arguments, or have different buffer sizes." [CollectiveMismatch, EnvDiffersAcrossRanks];
    "EI0006" => "A link between two NPUs was not built in time: the peer never made the call, or cannot be reached."
        [SlowRankTimeout, NpuNetworkDown, HccnConfStale, HcclTlsMismatch, SuperpodMisconfigured];
    "EI0007" => "A resource could not be allocated." [DeviceOutOfMemory, StaleProcessHoldsDevice];
    "EI0008" => "The ranks run different CANN versions." [LibraryVersionMismatch];
    "EI0009" | "EJ0002" => "The NPU's network port is down. In older CANN, EI0009 with `Create Dest error` is a peer that did not answer." [NpuNetworkDown, SlowRankTimeout];
    "EI0010" => "Two NPUs of one host could not connect. If they are on different planes, try HCCL_INTRA_ROCE_ENABLE=1." [Unreachable];
    "EI0011" | "EL0004" => "NPU memory could not be allocated." [DeviceOutOfMemory];
    "EI0012" => "A copy between NPUs failed: the peer or the link is gone, or the buffer is bad." [RankDied, LinkFlap, RankFailed];
    "EI0013" => "A RoCE transfer ran out of retries. The message names both ends." [LinkFlap, RankDied, RoceLossyFabric];
    "EI0014" | "EI0017" => "A field of the rank table is wrong or missing." [RanktableInvalid, SuperpodMisconfigured];
    "EI0015" => "Not all ranks reached the root in time. The root's plog lists those that did."
        [RendezvousIncomplete, WrongSocketInterface, FirewallBlocksEphemeralPorts, SlowRankTimeout];
    "EI0016" => "A setting differs between the ranks, usually TLS." [HcclTlsMismatch];
    "EI0019" => "HCCL's port on the host is already bound." [HcclPortInUse];
    "EI0020" | "EJ0003" => "HCCL's port is already bound, usually on the NPU." [HcclPortInUse, DuplicateDevice];
    "EJ0001" => "The NPU's network process did not start." [StaleProcessHoldsDevice];
    "EJ0004" => "An NPU's address failed a check." [RanktableInvalid, HccnConfStale];
    "EE1002" => "A stream did not finish in time, usually because it waits for a peer." [SlowRankTimeout, RankDied];
    "EC0010" => "One of CANN's Python modules could not be imported." [RemoteEnvMissing];
};

const HCCL: &[VendorCode] = codes! {
    "HCCL_E_PARA" | "HCCL 1" => "A bad argument or variable, or ranks that disagree." [RankFailed, RanktableInvalid, CollectiveMismatch, HcclTlsMismatch];
    "HCCL_E_PTR" | "HCCL 2" => "A pointer was null." [RankFailed];
    "HCCL_E_MEMORY" | "HCCL 3" | "HCCL_E_OOM" | "HCCL 24" => "Memory could not be allocated." [DeviceOutOfMemory];
    "HCCL_E_INTERNAL" | "HCCL 4" => "An internal step failed. The first error in the plog says which." [RankFailed, RanktableInvalid];
    "HCCL_E_NOT_SUPPORT" | "HCCL 5" => "This chip does not support the operation or type." [RankFailed];
    "HCCL_E_NOT_FOUND" | "HCCL 6" => "Something that the call needs was not found." [RankFailed, IfnameNotFound];
    "HCCL_E_UNAVAIL" | "HCCL 7" => "A resource is in use." [HcclPortInUse, StaleProcessHoldsDevice, DuplicateDevice];
    "HCCL_E_SYSCALL" | "HCCL 8" => "A system call failed." [RankFailed, OpenFilesLimit];
    "HCCL_E_TIMEOUT" | "HCCL 9" => "A peer did not answer in time." [SlowRankTimeout, WrongSocketInterface, NpuNetworkDown];
    "HCCL_E_OPEN_FILE_FAILURE" | "HCCL 10" => "A file could not be opened." [RanktableInvalid];
    "HCCL_E_TCP_CONNECT" | "HCCL 11" => "A socket could not listen or connect." [HcclPortInUse, WrongSocketInterface, FirewallBlocksEphemeralPorts];
    "HCCL_E_ROCE_CONNECT" | "HCCL 12" => "A RoCE connection failed." [NpuNetworkDown, HccnConfStale];
    "HCCL_E_TCP_TRANSFER" | "HCCL 13" => "A socket broke while in use." [RankDied];
    "HCCL_E_ROCE_TRANSFER" | "HCCL 14" => "A RoCE transfer failed." [LinkFlap, RankDied];
    "HCCL_E_RUNTIME" | "HCCL 15" | "HCCL_E_DRV" | "HCCL 16" => "A call to the runtime or the driver failed." [RankFailed, NoDevice];
    "HCCL_E_PROFILING" | "HCCL 17" | "HCCL_E_CCE" | "HCCL 18" => "A call to the profiler or to CCE failed." [RankFailed];
    "HCCL_E_NETWORK" | "HCCL 19" => "A call to the NPU's network stack failed." [NpuNetworkDown, HcclPortInUse];
    "HCCL_E_AGAIN" | "HCCL 20" | "HCCL_E_SUSPENDING" | "HCCL 22" => "The communicator is busy or suspended." [RankStalled];
    "HCCL_E_REMOTE" | "HCCL 21" | "HCCL_E_OPRETRY_FAIL" | "HCCL 23" => "A transfer to a peer failed for good." [LinkFlap, RankDied];
};

const ACL: &[VendorCode] = codes! {
    "100000" | "107000" => "A call got a bad argument." [RankFailed];
    "107001" => "The device number is not valid, or the driver is not loaded." [NoDevice];
    "107002" | "107003" => "The thread has no context, or the stream belongs to another." [RankFailed];
    "107019" | "107020" => "A wait or a task timed out." [SlowRankTimeout, RankDied];
    "207001" | "207018" => "The NPU is out of memory." [DeviceOutOfMemory];
    "207004" | "207006" => "There is no device, or no permission to use it." [NoDevice];
    "507010" => "The device's heartbeat was lost." [GpuHardwareFault];
    "507011" | "507015" | "507035" => "A model or a kernel failed on the device." [RankFailed];
    "507014" => "A kernel on an AI Core timed out." [RankStalled, SlowRankTimeout];
    "507017" | "507018" => "A task on the AI CPU timed out or failed. Look for EI0002 in the plog." [SlowRankTimeout, RankFailed];
    "507033" | "507899" => "The device did not start, or its driver failed." [NoDevice, StaleProcessHoldsDevice];
    "507046" | "507047" => "A stream or an event did not finish in time, usually because it waits for a peer."
        [SlowRankTimeout, CollectiveMismatch, RankDied, LinkFlap];
    "507048" => "A task inside the device timed out. Look for EI0002 in the plog." [SlowRankTimeout, RankDied];
    "507053" | "507054" => "The device's memory has an error that cannot be corrected." [GpuHardwareFault];
    "507056" => "A link between devices failed." [LinkFlap];
    "507057" => "The remote device seems to have failed. Read the peer's log." [RankDied, GpuHardwareFault];
};
