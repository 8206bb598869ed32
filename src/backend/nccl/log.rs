//! NCCL's log: its warnings, and the transport of each connection. The format is no stable
//! interface, so a line that is not understood tells nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::accelerator::{Direction, log};
use crate::protocol::{Medium, Member, Transport};

const FILE: &str = "nccl.log";
const WARN: &str = "NCCL WARN ";

pub fn variables(scratch: &Path) -> Vec<(&'static str, OsString)> {
    vec![
        ("NCCL_DEBUG", "INFO".into()),
        ("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV,NET".into()),
        ("NCCL_DEBUG_FILE", scratch.join(FILE).into()),
    ]
}

fn file() -> Option<PathBuf> {
    Some(log::scratch()?.join(FILE))
}

pub fn length() -> u64 {
    file().and_then(|file| file.metadata().ok()).map_or(0, |file| file.len())
}

pub fn read_from(start: u64) -> String {
    file().map(|file| log::read_from(&file, start)).unwrap_or_default()
}

/// Where the last communicator ended well. What came before says nothing about a later fault.
static SETTLED: AtomicU64 = AtomicU64::new(0);

pub fn mark_settled() {
    SETTLED.store(length(), Ordering::Relaxed);
}

pub fn read() -> String {
    read_from(SETTLED.load(Ordering::Relaxed))
}

/// With them come the failed tries of a connect, which NCCL warns of only when it gives up.
pub fn warnings(text: &str) -> Vec<String> {
    let retry = text.lines().find(|line| line.contains("onnect") && line.contains("retrying"));
    log::evidence(text.lines().filter(|line| line.contains(WARN)).chain(retry))
}

fn warned(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().filter_map(|line| Some(line.split_once(WARN)?.1.trim()))
}

pub fn last_warning(text: &str) -> Option<&str> {
    warned(text).next_back()
}

/// Why NCCL's proxy thread failed, if it did. The last error then only says that it hung up.
pub fn proxy_failure(text: &str) -> Option<&str> {
    let mut pairs = warned(text).zip(warned(text).skip(1));
    pairs.find(|(_, next)| next.contains("Failed to execute operation")).map(|(cause, _)| cause)
}

/// `connecting` is what one communicator logged as it connected `member` and `peer`, and `whole`
/// is the process's log, which numbers the NICs.
pub fn transport(
    connecting: &str,
    whole: &str,
    member: Member,
    direction: Direction,
    peer: Member,
) -> Option<Transport> {
    let ends = match direction {
        Direction::Send => (member, peer),
        Direction::Receive => (peer, member),
    };
    let (_, way) = connecting.lines().filter_map(connection).find(|(found, _)| *found == ends)?;
    let parts: Vec<&str> = way.split('/').collect();
    let (medium, nic) = match parts[..] {
        ["P2P", ..] => (Medium::P2p, None),
        ["SHM", ..] => (Medium::Shm, None),
        ["NET", network, device, ..] => {
            let medium = match network {
                "IB" => Medium::Ib { gdrdma: parts.iter().any(|part| part.starts_with("GDRDMA")) },
                "Socket" => Medium::Socket,
                plugin => Medium::Other(plugin.to_owned()),
            };
            // `2(3)` is a NIC of the rank that relays, which numbers them in its own way.
            (medium, device.parse().ok().and_then(|device| nic(whole, network, device)))
        }
        _ => return None,
    };
    Some(Transport { medium, nic })
}

/// Reads `Channel 00/1 : 0[0] -> 8[0] [send] via NET/IB/2` as its ranks and its way.
fn connection(line: &str) -> Option<((Member, Member), &str)> {
    let (ends, way) =
        line.split_once("NCCL INFO Channel ")?.1.split_once(" : ")?.1.split_once(" via ")?;
    let (from, to) = ends.split_once(" -> ")?;
    let rank = |end: &str| end.split_once('[')?.0.trim().parse().ok();
    Some(((rank(from)?, rank(to)?), way.split(" comm ").next()?.trim()))
}

fn nic(whole: &str, network: &str, device: usize) -> Option<String> {
    let after = |line: &'_ str, mark: &str| line.split_once(mark).map(|(_, rest)| rest.to_owned());
    let merged = format!("NET/{network} : Made virtual device [{device}] name=");
    let name = whole.lines().find_map(|line| after(line, &merged)).or_else(|| {
        let list = whole.lines().find_map(|line| after(line, &format!("NET/{network} : Using")))?;
        after(&list, &format!("[{device}]"))
    })?;
    name.split([':', ' ']).next().filter(|name| !name.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "\
a:7:7 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_4:1/RoCE [RO]; OOB eth0:192.0.2.1<0>
a:7:7 [0] NCCL INFO NET/IB : Made virtual device [2] name=mlx5_0+mlx5_4 speed=400000 ndevs=2
a:7:7 [0] NCCL INFO NET/Socket : Using [0]eth0:192.0.2.1<0>
a:7:8 [0] NCCL INFO Channel 00/02 : 0 1
a:7:8 [0] NCCL INFO Channel 00/1 : 0[0] -> 1[3] [send] via NET/IB/1/GDRDMA(PCI)/Shared
a:7:8 [0] NCCL INFO Channel 00/1 : 1[3] -> 0[0] [receive] via NET/IB/2/Shared
a:7:8 [0] NCCL INFO Channel 00 : 0[1b000] -> 2[2c000] via SHM/direct/direct
a:7:8 [0] NCCL INFO Channel 00/1 : 0[0] -> 3[0] [send] via NET/Socket/0 comm 0x55 nRanks 08
a:7:8 [0] NCCL INFO Channel 00/1 : 0[0] -> 4[0] [send] via NET/AWS Libfabric/1(5)/GDRDMA

[2026-01-01 00:00:00] a:7:8 [0] misc/socket.cc:50 NCCL WARN first
a:7:8 [0] misc/socket.cc:60 NCCL WARN second
";

    #[test]
    fn each_direction_has_its_own_transport() {
        let found = |direction, peer| transport(LOG, LOG, 0, direction, peer);
        let way =
            |medium, nic: Option<&str>| Some(Transport { medium, nic: nic.map(str::to_owned) });
        assert_eq!(found(Direction::Send, 1), way(Medium::Ib { gdrdma: true }, Some("mlx5_4")));
        assert_eq!(
            found(Direction::Receive, 1),
            way(Medium::Ib { gdrdma: false }, Some("mlx5_0+mlx5_4"))
        );
        assert_eq!(found(Direction::Send, 2), way(Medium::Shm, None));
        assert_eq!(found(Direction::Receive, 2), None);
        assert_eq!(found(Direction::Send, 3), way(Medium::Socket, Some("eth0")));
        assert_eq!(found(Direction::Send, 4), way(Medium::Other("AWS Libfabric".into()), None));
    }

    #[test]
    fn the_cause_of_a_failed_proxy_comes_before_its_effects() {
        let effects = "NCCL WARN [Proxy Service 0] Failed to execute operation Connect from rank 0\n\
            NCCL WARN Connection closed by remote peer a<1>\n";
        assert_eq!(proxy_failure(&format!("{LOG}{effects}")), Some("second"));
        assert_eq!(proxy_failure(LOG), None);
    }

    #[test]
    fn warnings_are_picked_out() {
        assert_eq!((warnings(LOG).len(), last_warning(LOG)), (2, Some("second")));
    }
}
