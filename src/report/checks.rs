//! Which of preflight's checks ran, and which interface each library would choose.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Part;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckReport {
    pub name: String,
    /// The worst of `outcomes`.
    pub status: CheckStatus,
    /// Each host is in one of these. The worst comes first.
    pub outcomes: Vec<CheckOutcome>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckOutcome {
    pub status: CheckStatus,
    pub hosts: Vec<String>,
    /// Why it did not run or does not apply, or the code of its finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    Failed,
    Warned,
    NotRun,
    Passed,
    NotApplicable,
}

/// Where one library would listen on one host.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SocketChoice {
    /// `NCCL`, `HCCL`, `Gloo`, or `TCP` for the tcp backend's own.
    pub library: String,
    pub host: String,
    pub interface: Option<String>,
    pub address: Option<IpAddr>,
    /// The setting or rule that decided.
    pub rule: String,
    /// Whether most of the peers that tried got through. `None` with no peer.
    pub is_reached: Option<bool>,
    /// An assignment that selects an interface which the peers did reach.
    pub working_setting: Option<String>,
}

/// An NPU's RoCE port, and where its cable leads.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NpuPort {
    pub host: String,
    pub is_up: bool,
    #[serde(flatten)]
    pub part: Part,
}
