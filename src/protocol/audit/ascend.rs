//! What npu-smi and hccn_tool say of a host's NPUs.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::Reading;
use crate::protocol::npus::Census;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ascend {
    pub census: Census,
    /// In the order of the census.
    pub states: Vec<NpuState>,
    pub has_hccn_conf: bool,
    pub driver: Option<String>,
    /// The firmware that the driver is made for, such as `[7.0.0,7.7.99]`.
    pub suitable_firmware: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NpuState {
    pub health: Reading<Health>,
    pub free_memory: Option<u64>,
    pub firmware: Option<String>,
    /// `None` on a product that has no RoCE port.
    pub port: Reading<Option<Port>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Health {
    /// `OK`, `Warning`, `Alarm`, `Critical` or `UNKNOWN`.
    pub level: String,
    /// In hexadecimal, with spaces between them.
    pub codes: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Port {
    pub is_up: bool,
    pub megabits_per_second: Reading<u64>,
    pub mtu: Reading<u64>,
    pub tls: Reading<Tls>,
    pub optic: Reading<Option<Optic>>,
    /// Since the device started.
    pub counters: Reading<BTreeMap<String, u64>>,
    pub drops: Reading<u64>,
    pub netmask: Option<String>,
    pub gateway: Option<String>,
    /// How its own probe of its `netdetect` address fares, such as `Success`.
    pub net_health: Option<String>,
    /// The switch and its port, from LLDP.
    pub switch_port: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    pub is_on: bool,
    /// The name and the end of each certificate that has expired by the host's clock.
    pub expired: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optic {
    pub serial: Option<String>,
    /// None on a copper cable.
    pub gauges: Vec<Gauge>,
}

/// A figure of an optic, with the limits that the optic itself gives for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    /// Such as `Rx Power2`.
    pub name: String,
    pub unit: String,
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fabric {
    Roce,
    /// Between the hosts of an A3 super pod.
    Hccs,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ping {
    pub fabric: Fabric,
    /// A physical id.
    pub from: usize,
    pub to: IpAddr,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Echoes {
    pub sent: u32,
    pub received: u32,
}

impl Echoes {
    pub fn are_all(self) -> bool {
        self.received >= self.sent
    }
}
