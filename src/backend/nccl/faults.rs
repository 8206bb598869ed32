//! Whose fault an NCCL error is. Its words say more than its code, which is often just "system".

use super::sys::nccl::Status;
use crate::protocol::FaultKind::{self, Connect, NoInterface, Own, PeerLeft, Reported, Stalled};

/// `ncclTimeout`, which is newer than the header that the table is checked against.
const TIMEOUT: Status = Status(8);

/// In lower case. The first that matches decides.
const PHRASES: [(FaultKind, &[&str]); 6] = [
    // NVML's own words for a bad driver include "mismatch".
    (Own, &["nvmlinit", "driver/library"]),
    (
        Reported,
        &[
            // Each of the two ranks may be the odd one out.
            "mismatch",
            "truncated",
            "duplicate gpu",
            "using the same gpu",
            "already checked in",
            // A dead path and a dead peer look the same to an RDMA NIC.
            "got completion",
            // A peer's memory can be gone because the peer is.
            "attaching to shared memory",
            "peer access",
            "peer gpu memory",
            "nvlink error",
        ],
    ),
    (
        Connect,
        &["exceeded error retry count", "exceeded retries", "connect to ", "connect returned"],
    ),
    (PeerLeft, &["closed by remote", "connection reset", "broken pipe"]),
    (NoInterface, &["no socket interface found", "no usable listening interface"]),
    (
        Own,
        &[
            "address already in use",
            "failed to extend /dev/shm",
            "creating shared memory",
            "no space left on device",
            "ibv_reg_mr",
            "ibv_create_qp",
            "ibv_create_cq",
            "out of memory",
            "cannot allocate memory",
            "too many open files",
            "failed to initialize any net plugin",
            "async fatal event",
            "driver version is insufficient",
            "libnvidia-ml",
        ],
    ),
];

pub fn kind(status: Status, words: &str) -> FaultKind {
    let words = words.to_lowercase();
    let told =
        PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| words.contains(phrase)));
    match (status, told) {
        // The last warning may be an old and harmless one, so it cannot overrule this code.
        (Status::ncclRemoteError, None | Some((Own, _))) => PeerLeft,
        (_, Some(&(kind, _))) => kind,
        (Status::ncclUnhandledCudaError | Status::ncclInvalidArgument, None) => Own,
        (TIMEOUT, None) => Stalled,
        _ => Reported,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_takes_the_blame_only_when_no_peer_can_be_the_cause() {
        for (code, words, expected) in [
            (1, "Cuda failure 'uncorrectable ECC error encountered'", Own),
            (1, "Cuda failure 'uncorrectable NVLink error detected'", Reported),
            (1, "Cuda failure 'Invalid access of peer GPU memory over nvlink'", Reported),
            (2, "nvmlInit_v2() failed: Driver/library version mismatch", Own),
            (2, "Call to ibv_reg_mr failed with error Cannot allocate memory", Own),
            (2, "Call to ibv_modify_qp failed with error Network is unreachable", Reported),
            (2, "Connect to 192.0.2.1<4000> failed : No route to host", Connect),
            (2, "Connection closed by remote peer b<4000>", PeerLeft),
            (5, "Bootstrap : no socket interface found", NoInterface),
            (5, "Mismatched NCCL version detected", Reported),
            (6, "Got completion from peer 192.0.2.1<1> with error 12", Reported),
            (6, "Call to bind failed : Address already in use", PeerLeft),
            (8, "", Stalled),
            (99, "", Reported),
        ] {
            assert_eq!(kind(Status(code), words), expected, "{words}");
        }
    }
}
