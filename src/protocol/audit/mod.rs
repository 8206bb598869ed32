//! What preflight asks of one rank on each host, and the plain facts that come back.

pub mod ascend;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::BackendKind;
use ascend::{Ascend, Echoes, Ping};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    Describe {
        backend: BackendKind,
        /// The file that the survey loaded.
        library: Option<String>,
        /// The file that most hosts loaded.
        usual_library: Option<String>,
        /// For each part of the state. The parts are read side by side.
        patience: Duration,
    },
    /// Answer the calls that open with this token, on a port of the kernel's choice.
    Listen {
        token: u64,
    },
    Dial {
        calls: Vec<Call>,
        patience: Duration,
    },
    Ping {
        pings: Vec<Ping>,
        /// For all of them.
        patience: Duration,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    State(Box<State>),
    Listening {
        port: Reading<u16>,
        time: SystemTime,
    },
    /// In the order of the calls.
    Dialled(Vec<Dialled>),
    /// In the order of the pings.
    Pinged(Vec<Reading<Echoes>>),
}

/// A part of a host's state, or why it is not known.
pub type Reading<T> = Result<T, Unknown>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unknown {
    /// An ordinary user cannot learn it, on a healthy host either.
    OutOfReach(String),
    /// It should have answered.
    Failed(String),
    /// A fault that has a finding of its own is in the way.
    Blocked(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub system: Reading<System>,
    pub shm: Reading<Shm>,
    pub memory: Reading<Memory>,
    pub links: Reading<BTreeMap<String, NetDevice>>,
    /// What the host's own name resolves to.
    pub own_addresses: Reading<Vec<IpAddr>>,
    /// `MASTER_ADDR`, and what it resolves to.
    pub master: Reading<Option<(String, Vec<IpAddr>)>>,
    pub ports: Reading<Ports>,
    pub nccl_conf: Reading<Vec<ConfLine>>,
    pub pci: Reading<Vec<PciFunction>>,
    pub rdma: Reading<Vec<RdmaPort>>,
    /// How many devices libibverbs lists, or why it will not load.
    pub verbs: Reading<Result<usize, String>>,
    pub nvidia: Reading<Nvidia>,
    /// The major and minor version of CUDA that the loaded NCCL was built for.
    pub nccl_cuda: Reading<(u32, u32)>,
    pub nvml: Reading<Result<Nvml, String>>,
    pub fabric_manager: Reading<String>,
    pub xids: Reading<Vec<Xid>>,
    /// The file that most hosts loaded, if this host has it too.
    pub usual_library: Reading<Option<String>>,
    pub ascend: Reading<Ascend>,
    pub rank_tables: Reading<RankTables>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RankTables {
    /// `RANK_TABLE_FILE`, if it is set.
    pub file: Option<String>,
    /// Of that file, if it is JSON.
    pub checksum: Option<u32>,
    pub faults: Vec<TableFault>,
}

/// What would stop HCCL on this host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableFault {
    pub what: String,
    pub evidence: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct System {
    pub hostname: String,
    pub boot_id: String,
    pub kernel: String,
    pub distribution: String,
    pub architecture: String,
    pub in_container: bool,
    pub in_vm: bool,
    pub has_mpi: bool,
    /// In bytes. `None` is no limit, or a right to ignore it.
    pub memlock: Option<u64>,
    /// The hard limit.
    pub open_files: u64,
    pub cpus_online: usize,
    pub cpus_allowed: BTreeSet<usize>,
    /// How many CPUs' worth of time the cgroup may use.
    pub cpu_quota: Option<f64>,
    /// The NUMA nodes that have CPUs but no memory.
    pub memoryless_nodes: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shm {
    pub size: u64,
    pub free: u64,
    pub is_writable: bool,
    /// The bytes in files called `nccl-*`.
    pub nccl_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub total: u64,
    pub available: u64,
    /// The limit and the room left, of the cgroup that has the least room.
    pub cgroup: Option<(u64, u64)>,
    /// Since boot.
    pub oom_kills: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NetDevice {
    pub mtu: Option<u32>,
    /// Each address, with the length of its prefix.
    pub addresses: Vec<(IpAddr, u8)>,
    pub is_infiniband: bool,
    /// It answers ARP only for its own addresses.
    pub guards_arp: bool,
    /// A routing rule goes by one of its addresses.
    pub has_source_route: bool,
    /// An IPv4 route of the main table leads through it to a router.
    pub has_gateway: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ports {
    pub master_port: Option<String>,
    /// Of the ports that HCCL or a launcher would want.
    pub held: Vec<HeldPort>,
    pub ephemeral: Vec<u16>,
    /// As `net.ipv4.ip_local_reserved_ports` spells them.
    pub reserved: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldPort {
    pub port: u16,
    pub is_listening: bool,
    pub holder: String,
}

/// A line of one of NCCL's files that names a variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConfLine {
    /// `file:line`.
    pub place: String,
    pub name: String,
    /// NCCL ignores a line that has more than the name before its `=`.
    pub is_understood: bool,
    /// `None` where it could be a secret.
    pub value: Option<String>,
}

/// An accelerator or an RDMA NIC.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PciFunction {
    pub address: String,
    /// The RDMA device, if it is a NIC.
    pub nic: Option<String>,
    /// Vendor and device id.
    pub model: String,
    pub lanes: Option<Trained>,
    /// In MT/s.
    pub speed: Option<Trained>,
    pub uplink: Option<String>,
    pub local_cpus: BTreeSet<usize>,
    /// The type of its IOMMU group, such as `DMA` or `identity`.
    pub iommu: Option<String>,
    /// The bridges above it on which ACS redirects. `None` if some cannot be read.
    pub acs_bridges: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trained {
    pub now: u32,
    /// The most that both ends of the link can do.
    pub possible: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RdmaPort {
    pub adapter: String,
    pub number: String,
    /// The adapter's name, and the number too where it has several ports.
    pub name: String,
    /// Such as `ACTIVE`, `INIT` or `DOWN`.
    pub state: String,
    /// Such as `LinkUp`, `Polling` or `Disabled`.
    pub physical_state: String,
    pub is_roce: bool,
    pub megabits_per_second: Option<u64>,
    pub board: String,
    pub firmware: String,
    /// Why its file in /dev/infiniband cannot be used, if it cannot.
    pub denied: Option<String>,
    /// The entries that are in use, on RoCE.
    pub gids: Vec<Gid>,
}

impl RdmaPort {
    pub fn is_active(&self) -> bool {
        self.state == "ACTIVE"
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gid {
    pub index: usize,
    pub address: IpAddr,
    pub is_v2: bool,
    pub interface: String,
}

/// What the kernel says of NVIDIA's driver and hardware.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nvidia {
    /// The first line of /proc/driver/nvidia/version.
    pub module: String,
    pub has_peer_memory: bool,
    pub has_nvswitch: bool,
    /// The topology file that NCCL would read, and whether it can.
    pub topology_file: Option<(String, bool)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nvml {
    pub driver: Option<String>,
    /// The newest version of CUDA that the driver supports.
    pub cuda: Option<(u32, u32)>,
    pub gpus: Vec<GpuHealth>,
}

/// A figure is `None` where the model does not have it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GpuHealth {
    pub address: String,
    pub index: Option<usize>,
    pub serial: Option<String>,
    pub vbios: Option<String>,
    /// It is off the bus, or needs a reset.
    pub lost: Option<String>,
    /// The queries that failed, though the model has them.
    pub failures: Vec<String>,
    /// Since the driver was loaded.
    pub uncorrected_errors: Option<u64>,
    pub repair_is_pending: bool,
    pub repair_failed: bool,
    pub active_nvlinks: Option<usize>,
    pub free_memory: Option<u64>,
    /// What keeps it out of the NVSwitch fabric.
    pub fabric_problem: Option<String>,
}

/// A GPU's or an NVSwitch's error in the kernel log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Xid {
    pub number: u32,
    pub is_switch: bool,
    /// Without its function: `0000:1b:00`.
    pub address: String,
    pub age: Option<Duration>,
    pub line: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub to: SocketAddr,
    pub token: u64,
    /// The interface to leave by, for a link-local address.
    pub from: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialled {
    Answered,
    /// A small message crossed, but full-sized packets did not.
    OnlySmall,
    Refused,
    NoRoute,
    Failed(String),
    /// The caller could not even try.
    NotTried(String),
}

/// The port that PyTorch's launchers use unless told otherwise.
pub const USUAL_MASTER_PORT: u16 = 29500;

/// Reads `60000,60050-60100`.
pub fn port_list(list: &str) -> Option<BTreeSet<u16>> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse::<u16>().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
    };
    Some(list.split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The host ports that HCCL would listen on. None, if it leaves the choice to the kernel.
pub fn hccl_ports(range: Option<&str>, base: Option<&str>) -> BTreeSet<u16> {
    let base: u16 = base.and_then(|base| base.parse().ok()).unwrap_or(60000);
    match range {
        Some(range) => port_list(range).unwrap_or_default(),
        None => (base..=base.saturating_add(31)).collect(),
    }
}

/// Whether a value of `NCCL_IB_HCA` lets a port through. A leading `^` excludes and a leading `=`
/// asks for whole names; an entry may end in `:port`.
pub fn hca_selects(filter: &str, adapter: &str, port: &str) -> bool {
    let (excludes, filter) = filter.strip_prefix('^').map_or((false, filter), |rest| (true, rest));
    let (is_exact, filter) = filter.strip_prefix('=').map_or((false, filter), |rest| (true, rest));
    let matches = |entry: &str| {
        let mut parts = entry.split(':');
        let name = parts.next().unwrap_or_default();
        let has_name = if is_exact { adapter == name } else { adapter.starts_with(name) };
        !name.is_empty()
            && has_name
            && parts.next().is_none_or(|only| only.is_empty() || only == port)
    };
    filter.is_empty() || filter.split(',').any(matches) != excludes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_follows_nccl() {
        let passes = |filter| hca_selects(filter, "mlx5_10", "1");
        assert!(["", "mlx5_1", "=mlx5_10:1", "^=mlx5_1", "x,mlx5"].into_iter().all(passes));
        assert!(!["=mlx5_1", "^mlx5", "mlx5_10:2", "x,"].into_iter().any(passes));
    }
}
