//! What an agent is told about its ranks' environment, and what it says about its host.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::BackendKind;
use crate::units::Bandwidth;

/// Error counts, by interface or RDMA device, and then by name.
pub type Counters = BTreeMap<String, BTreeMap<String, u64>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preparation {
    /// `None` leaves it to the devices.
    pub backend: Option<BackendKind>,
    pub script: Option<String>,
    /// Weakest first: a later assignment overrides an earlier one.
    pub assignments: Vec<Assignment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub name: String,
    pub value: super::Bytes,
    pub source: Source,
}

/// Where a variable's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Host,
    Script,
    Caller,
    Config,
    Flag,
    /// What a test needs, where the user has not said otherwise.
    Commdiag,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host",
            Self::Script => "script",
            Self::Caller => "caller",
            Self::Config => "config",
            Self::Flag => "--env",
            Self::Commdiag => "commdiag",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    pub name: String,
    #[serde(flatten)]
    pub value: Value,
    /// Strongest first.
    pub overrode: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Value {
    /// `None` where it could be a secret: those never leave the host.
    pub value: Option<String>,
    pub source: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptFailure {
    pub script: String,
    pub problem: String,
    pub output: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// Equal for two agents only if they share one network stack.
    pub network_stack: String,
    /// The host's own address on the connection that started the agent.
    pub reached_at: Option<IpAddr>,
    /// In the kernel's order, which NCCL's choice depends on.
    pub interfaces: Vec<Interface>,
    pub accelerators: Vec<PciDevice>,
    pub counters: Counters,
    pub environment: Vec<Setting>,
    /// The script ran to its end, but returned a failure.
    pub script_complaint: Option<ScriptFailure>,
}

impl Facts {
    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.environment.iter().find(|setting| setting.name == name)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.setting(name)?.value.value.as_deref()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interface {
    pub name: String,
    pub up: bool,
    pub carrier: bool,
    /// What the port negotiated.
    pub speed: Option<Bandwidth>,
    pub addresses: Vec<IpAddr>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PciDevice {
    pub vendor: Vendor,
    pub address: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Vendor {
    Nvidia,
    Ascend,
}

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Nvidia, Self::Ascend];

    /// Its id, and the start of its accelerators' class: display controllers, or processing
    /// accelerators.
    pub fn pci_ids(self) -> (&'static str, &'static str) {
        match self {
            Self::Nvidia => ("0x10de", "0x03"),
            Self::Ascend => ("0x19e5", "0x12"),
        }
    }

    pub fn backend(self) -> BackendKind {
        match self {
            Self::Nvidia => BackendKind::Nccl,
            Self::Ascend => BackendKind::Hccl,
        }
    }
}
