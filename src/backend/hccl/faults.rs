//! Whose fault an HCCL or ACL error is. The message codes say more than the results do.

use super::sys::{acl, hccl};
use crate::protocol::FaultKind::{self, Connect, DeviceHeld, Own, PeerLeft, Reported, Stalled};

/// The first that matches decides. A timeout of HCCL's is no failed connect: a peer that never made
/// the call looks the same.
const MARKS: [(FaultKind, &[&str]); 5] = [
    (DeviceHeld, &["EJ0001"]),
    (
        Own,
        &[
            // A variable, an argument, a file.
            "EI0001", "EI0003", "EI0004",
            // Memory, a port in use, the device's own network port.
            "EI0007", "EI0011", "EI0019", "EI0020", "EJ0003", "EI0009", "EJ0002",
            // The device lacks the address that the rank table gives it.
            "EJ0004",
        ],
    ),
    // Ranks disagree, or a link failed and either end may be why.
    (
        Reported,
        &["EI0005", "EI0008", "EI0010", "EI0012", "EI0013", "EI0014", "EI0016", "error cqe"],
    ),
    (Connect, &["topo exchange agent get socket timeout"]),
    (Stalled, &["EI0002", "EI0006", "EI0015", "get socket timeout"]),
];

/// `text` is the library's last message and its log.
pub fn of_hccl(status: hccl::Status, text: &str) -> FaultKind {
    use hccl::Status as S;
    let by_code = match status {
        S::HCCL_E_MEMORY | S::HCCL_E_OOM | S::HCCL_E_PTR | S::HCCL_E_OPEN_FILE_FAILURE => Own,
        S::HCCL_E_TIMEOUT => Stalled,
        S::HCCL_E_TCP_CONNECT | S::HCCL_E_ROCE_CONNECT => Connect,
        S::HCCL_E_REMOTE | S::HCCL_E_TCP_TRANSFER => PeerLeft,
        // Among them the bad parameter, which is also how ranks that disagree are told so.
        _ => Reported,
    };
    // An older line of the log must not make a rank answer for having waited.
    let can_be_own = !matches!(by_code, Stalled | PeerLeft);
    let mut marks = MARKS.iter().filter(|(kind, _)| can_be_own || !kind.is_own());
    marks
        .find(|(_, marks)| marks.iter().any(|mark| text.contains(mark)))
        .map_or(by_code, |&(kind, _)| kind)
}

/// `otherwise` is for a code that does not tell: a failed wait may be a peer's doing, and a failed
/// allocation may not.
pub fn of_acl(status: acl::Status, otherwise: FaultKind) -> FaultKind {
    use acl::Status as S;
    match status {
        S::ACL_ERROR_RT_WAIT_TIMEOUT
        | S::ACL_ERROR_RT_TASK_TIMEOUT
        | S::ACL_ERROR_RT_AICPU_TIMEOUT
        | S::ACL_ERROR_RT_STREAM_SYNC_TIMEOUT
        | S::ACL_ERROR_RT_FFTS_PLUS_TIMEOUT => Stalled,
        S::ACL_ERROR_RT_AICPU_EXCEPTION
        | S::ACL_ERROR_RT_LINK_ERROR
        | S::ACL_ERROR_RT_SUSPECT_REMOTE_ERROR => Reported,
        S::ACL_ERROR_RT_MEMORY_ALLOCATION
        | S::ACL_ERROR_RT_DEVICE_OOM
        | S::ACL_ERROR_RT_LOST_HEARTBEAT
        | S::ACL_ERROR_RT_DEV_SETUP_ERROR
        | S::ACL_ERROR_RT_DEVICE_MEM_ERROR
        | S::ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR
        | S::ACL_ERROR_RT_DRV_INTERNAL_ERROR => Own,
        _ => otherwise,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_takes_the_blame_only_when_no_peer_can_be_the_cause() {
        for (code, text, expected) in [
            (7, "EJ0001: [PID: 7] the last process is running", DeviceHeld),
            (19, "Communication_Error_Bind_IP_Port(EI0019): taken", Own),
            (1, "EI0001: bad variable", Own),
            (1, "EI0005: buffer sizes differ", Reported),
            (1, "", Reported),
            (9, "EI0015\ntopo exchange agent get socket timeout!", Connect),
            (9, "EI0003: long ago\nEI0006: no answer", Stalled),
            (21, "", PeerLeft),
            (21, "EI0013: error cqe", Reported),
        ] {
            assert_eq!(of_hccl(hccl::Status(code), text), expected, "{text}");
        }
    }
}
