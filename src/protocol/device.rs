//! What a vendor's library says about itself and about a host's accelerators.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Library {
    /// The file that was loaded, with links resolved.
    pub path: String,
    pub version: String,
}

impl Library {
    pub const NO_VERSION: &str = "unknown";

    pub fn has_version(&self) -> bool {
        self.version != Self::NO_VERSION
    }
}

/// Gathered without opening any device, so that it cannot disturb a running job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inventory {
    /// The devices that a rank can see, in the library's own order.
    pub devices: Vec<Accelerator>,
    /// `paths[a][b]`, by position in `devices`. `None` where the two cannot form a communicator.
    pub paths: Vec<Vec<Option<PathKind>>>,
    /// Each pair has a link of its own, so a ring would miss most of them.
    pub has_own_link_per_pair: bool,
    /// The numbers of this host's devices that may join one communicator. Empty means any.
    pub group_sizes: Vec<usize>,
    pub reaches_other_hosts: bool,
    /// Hosts in one super pod talk over HCCS rather than through their NICs.
    pub super_pod: Option<String>,
    /// The variable that hides some devices from the ranks, such as `CUDA_VISIBLE_DEVICES=0,1`.
    pub hidden_by: Option<String>,
    /// Why it is not known whether the devices are in use, if it is not.
    pub use_unknown: Option<String>,
}

/// How many different devices an assignment such as `CUDA_VISIBLE_DEVICES=0,1` lists.
pub fn devices_listed(assignment: &str) -> usize {
    let entries = assignment.split(['=', ',']).skip(1).map(str::trim);
    entries.filter(|entry| !entry.is_empty()).collect::<std::collections::HashSet<_>>().len()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accelerator {
    /// What opens it. A device that is left out keeps its index, so this may exceed the position.
    pub index: usize,
    /// The number that nvidia-smi, hccn_tool and rank tables use.
    pub physical: usize,
    /// The value of the backend's visible-devices variable that shows this device alone.
    pub selector: String,
    pub model: String,
    /// As sysfs spells it: `0000:1b:00.0`.
    pub pci_address: Option<String>,
    /// The serial number, else the UUID.
    pub serial: Option<String>,
    pub pcie: Option<PcieWidth>,
    /// Devices with the same uplink share their way to the CPU, and so their bandwidth over PCIe.
    pub uplink: Option<String>,
    /// The RDMA NIC that the library would use for it. `None` means the host's sockets.
    pub nic: Option<Nic>,
    /// Other processes that hold it, such as `python (pid 4242, alice)`.
    pub users: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nic {
    /// Unique within the host, such as `mlx5_0`, or `npu3` for an NPU's own port.
    pub name: String,
    pub is_up: bool,
    /// What the port negotiated.
    pub megabits_per_second: Option<u64>,
    pub pcie: Option<PcieWidth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PcieWidth {
    pub lanes: u32,
    pub most_lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PathKind {
    Nvlink,
    Sio,
    Hccs,
    PcieSwitch,
    /// Through one CPU's root complex.
    Pcie,
    AcrossSockets,
    /// Over PCIe, on a host whose sysfs does not show the devices.
    Uncharted,
    /// Two ranks on one GPU, which NCCL takes for two hosts.
    SameDevice,
}

/// How a link's data travelled, by the library's own log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transport {
    pub medium: Medium,
    /// The NIC at this end, such as `mlx5_0` or `eth0`.
    pub nic: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Medium {
    P2p,
    Shm,
    Ib {
        gdrdma: bool,
    },
    Socket,
    Hccs,
    Roce,
    /// A network plugin's own name.
    Other(String),
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match &self.medium {
            Medium::P2p => "P2P",
            Medium::Shm => "SHM",
            Medium::Ib { gdrdma: true } => "IB/GDRDMA",
            Medium::Ib { gdrdma: false } => "IB",
            Medium::Socket => "Socket",
            Medium::Hccs => "HCCS",
            Medium::Roce => "RoCE",
            Medium::Other(name) => name,
        })?;
        self.nic.iter().try_for_each(|nic| write!(f, " {nic}"))
    }
}
