//! Every message that is looked for: the catalogue's, and those that only describe the job.

use std::sync::LazyLock;

use super::sieve::Sieve;
use super::template::Template;
use crate::catalogue::{Code, Pattern, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    Sign(Code, Role),
    Fact(Fact),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// Alarming words in a line that healthy jobs print.
    Harmless,
    Version,
    Bootstrap,
    Setting,
    Network,
    RdmaPorts,
    NoRdma,
    RdmaRoute,
    QueuePair,
    Affinity,
    /// A rank's place in a communicator, as its init starts and ends.
    Joining,
    Joined,
    /// It tells of a rank or the job's size, and no more.
    Member,
    NpuAddress,
    StoredAddress,
    LiveAddress,
    SuperPod,
    /// The host in torchrun's summary, which the lines after it are about.
    SummaryHost,
    SummaryRank,
    /// The counts of collectives that a rank had begun and finished when another timed out.
    Backlog,
    /// Slow work that involves no peer.
    Busy,
    /// The name of the next file, in several that were joined.
    Header,
    /// A launch begins. After an `Ended` or a `Restarting`, it may be that of another run.
    Started,
    Ended,
    Restarting,
    /// The head of nccl-tests' table.
    Measuring,
    /// The operation that an HCCL rank timed out in.
    Operation,
    /// The process with PyTorch's store has gone, which it also does at a job's proper end.
    StoreLost,
    Finished,
    Cancelled,
    /// A call to the library failed, for a reason that the line does not give.
    LibraryError,
    Exception,
    /// Any other line that reads as an error.
    Complaint,
}

impl Fact {
    /// Every rank of a host repeats it, so one for each host is enough.
    pub fn is_about_host(self) -> bool {
        use Fact::*;
        matches!(
            self,
            Network | RdmaPorts | NoRdma | RdmaRoute | QueuePair | Setting | Started | Ended
        )
    }
}

const HARMLESS: &[&str] = &[
    "is not yet listening",
    "NET/Plugin",
    "TUNER/Plugin",
    "process group has NOT been destroyed",
    "destroy_process_group() was not called",
    "Address family not supported by protocol",
    "The IPv6 network addresses of",
    "Abort COMPLETE",
    "Connection closed by localRank",
    "NCCL INFO RAS",
    "async event*: port active",
    "async event*: client reregistration",
    "NET/OFI Only EFA provider is supported",
];

const FACTS: &[(Fact, &[&str])] = &[
    // First, so that the line's other clues belong to the new run.
    (
        Fact::Started,
        &[
            "Bootstrap : Using",
            "Bootstrap: Using",
            "Entry-HcclCommInitRootInfoInner",
            "Setting OMP_NUM_THREADS environment variable",
            "# nThread ",
        ],
    ),
    (
        Fact::Ended,
        &[
            "failed (exitcode",
            "Root Cause (first observed failure)",
            "exits with return code",
            "srun: error: ",
            "CANCELLED AT",
            "exited on signal",
            "Primary job  terminated",
            "Avg bus bandwidth",
            "train_runtime",
        ],
    ),
    (
        Fact::Restarting,
        &[
            "will restart worker group",
            "DUE TO JOB REQUEUE",
            "DUE TO PREEMPTION",
            "DUE TO NODE FAILURE",
        ],
    ),
    (Fact::Version, &["NCCL version {value}", "is using nccl=={value}"]),
    (Fact::Bootstrap, &["Bootstrap : Using {value}", "Bootstrap: Using {value}"]),
    (Fact::Setting, &["{name} set by environment to {value}"]),
    (Fact::Network, &["NCCL INFO Using network {value}", "] via NET/Socket{between}"]),
    (Fact::RdmaPorts, &["NET/IB : Using {list}"]),
    (Fact::NoRdma, &["Failed to open libibverbs", "NET/IB : No device found"]),
    (Fact::RdmaRoute, &["[send] via NET/IB/{value}"]),
    (Fact::QueuePair, &["NET/IB: * mtu {mtu} *GID * ({gid}/", "NET/IB: * mtu {mtu} "]),
    (Fact::Affinity, &["Setting affinity for GPU * to {list}"]),
    (Fact::Joining, &[" rank {member} nranks {world} *Init START"]),
    (Fact::Joined, &[" rank {member} nranks {world} *Init COMPLETE", "Connected all rings"]),
    (
        Fact::Member,
        &[
            "Entry-HcclCommInitRootInfoInner:ranks[{world}], rank[{member}]",
            "[Communicator Key Info]*rankSize[{world}]",
            "need connect rankNum is [{world}]",
            "world_size={world}",
            "Process rank: {rank}",
            "#  Rank {rank} Group * on {host} device ",
            "srun: error: {host}: task {task}:",
        ],
    ),
    (
        Fact::NpuAddress,
        &["[LocalRank Key Info]userRank[{member}] hostIp[{host}]*deviceIp[{address}]"],
    ),
    (Fact::StoredAddress, &["address_{device}={address}"]),
    (Fact::LiveAddress, &["ipaddr:{address}"]),
    (Fact::SuperPod, &["nicType[VNIC_TYPE]*phySuperPodId[{value}]"]),
    (Fact::SummaryHost, &["host      : {host}"]),
    (Fact::SummaryRank, &["rank      : {rank}"]),
    (
        Fact::Backlog,
        &[
            "ast enqueued NCCL work: {begun}, last completed NCCL work: {done}.",
            "last enqueued work: {begun}, last completed work: {done}",
        ],
    ),
    (Fact::Operation, &["[Timeout]*Task run failed, base information*tag[{op}_{group}]"]),
    (Fact::Measuring, &["out-of-place    "]),
    (Fact::StoreLost, &["recvValue failed on", "sendBytes failed on", "\"should dump\" flag"]),
    (Fact::Busy, &["examples/s]", "checkpoint shards", "Saving model checkpoint"]),
    (Fact::Header, &[".log <==", ".out <==", ".err <==", ".txt <=="]),
    (Fact::Finished, &["Avg bus bandwidth", "Destroy COMPLETE", "train_runtime"]),
    (Fact::Cancelled, &["CANCELLED AT", "forcefully exiting via", "Terminating StepId"]),
    (
        Fact::LibraryError,
        &[
            "RankID:{rank}) ERR",
            "NCCL error",
            "NCCL failure",
            "unhandled system error",
            "unhandled cuda error",
            "HCCL function error",
            "HCCL error in",
            "function error: Hccl",
            "EI0007:",
            "(EI0007)",
            "EI0010:",
            "(EI0010)",
            "EI0012:",
            "(EI0012)",
            "EJ0004:",
            "(EJ0004)",
        ],
    ),
    (
        Fact::Exception,
        &[
            "{kind}Error: {why}",
            "{kind}Exception: {why}",
            "terminated with exception: {kind} error: {why}",
            "what():  {kind} error: {why}",
            "{kind}ssertionError",
        ],
    ),
    (
        Fact::Complaint,
        &[
            "NCCL WARN",
            "[ERROR]",
            " ERROR ",
            " ERROR:",
            "ERROR: ",
            " error: ",
            "Traceback (most recent call last)",
            "terminate called",
            "Fatal Python error",
            "Segmentation fault",
            "core dumped",
            "failed (exitcode",
            "exits with return code",
            "exited with exit code",
            "exited on signal",
            "exited with status",
            "was killed by",
            "NVRM: Xid",
            "[error]",
            "[CRITICAL]",
            "[FATAL]",
            "[E* ProcessGroup",
            "[F* ProcessGroup",
            "[E* socket.cpp",
            "CUDA failure",
            "Caught signal",
            "death signal",
            "closing signal",
            " Killed  ",
            "Bus error",
            "BAD TERMINATION",
            "Primary job  terminated",
            "exited with non-zero status",
            "Exited with exit code",
            "MPI_ABORT was invoked",
            "MPI_ERRORS_ARE_FATAL",
            "CANCELLED AT",
            "segfault at",
        ],
    ),
];

/// Harmless lines come first and complaints last, since the first to match a line can hide the rest.
pub struct Clues {
    pub all: Vec<(Clue, Template)>,
    pub sieve: Sieve,
}

pub static CLUES: LazyLock<Clues> = LazyLock::new(|| {
    let harmless = HARMLESS.iter().map(|&text| (Clue::Fact(Fact::Harmless), text));
    let signs = Code::ALL.iter().flat_map(|&code| {
        let patterns = code.entry().patterns.iter();
        patterns.map(move |&Pattern(role, text)| (Clue::Sign(code, role), text))
    });
    let facts =
        FACTS.iter().flat_map(|&(fact, texts)| texts.iter().map(move |&it| (Clue::Fact(fact), it)));
    let all = harmless.chain(signs).chain(facts);
    let all: Vec<_> = all.map(|(clue, text)| (clue, Template::new(text))).collect();
    let sieve = Sieve::new(all.iter().map(|(_, it)| it.anchor.as_bytes()).collect());
    Clues { all, sieve }
});
