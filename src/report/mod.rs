//! The report that every test yields, and its renderers.

mod finding;
pub mod json;
pub mod table;

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Serialize;

pub use finding::*;

use crate::protocol::{BackendKind, Library, Medium, Phase, Setting};
use crate::units::{Bandwidth, Rank, Seconds};

pub const SCHEMA: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    pub command: &'static str,
    pub backend: BackendKind,
    pub verdict: Verdict,
    /// What the verdict does and does not cover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<&'static str>,
    pub interrupted: bool,
    pub version: &'static str,
    pub started_at: String,
    pub seconds: Seconds,
    pub findings: Vec<Finding>,
    /// Those whose hardware is at fault.
    pub drain_hosts: Vec<String>,
    /// Those that passed, and are named in no error.
    pub good_hosts: Vec<String>,
    pub hosts: Vec<HostReport>,
    pub ranks: Vec<RankReport>,
    pub communicators: Vec<CommunicatorReport>,
    pub links: Vec<LinkReport>,
    /// Part of the format for every command, though only a size sweep has any.
    pub results: [(); 0],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// No fault, but something that was asked for went untested.
    Incomplete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Failed,
    Slow,
    /// Healthy as far as it got, but held up by another's fault.
    Waited,
    Untested,
    Ok,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Slow => "slow",
            Self::Waited => "waited",
            Self::Untested => "untested",
            Self::Ok => "ok",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct HostReport {
    pub name: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<Bootstrap>,
    pub environment: Vec<Setting>,
}

/// Where a host's library chose to listen for its peers.
#[derive(Debug, Serialize)]
pub struct Bootstrap {
    pub interface: Option<String>,
    pub address: IpAddr,
}

#[derive(Debug, Serialize)]
pub struct RankReport {
    pub rank: Rank,
    pub host: String,
    pub status: Status,
    /// Where it stopped.
    pub phase: Phase,
    #[serde(flatten)]
    pub part: Part,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<Library>,
    pub phase_seconds: BTreeMap<Phase, Seconds>,
}

/// One that was formed, and that moved verified data.
#[derive(Debug, Serialize)]
pub struct CommunicatorReport {
    pub name: String,
    pub rendezvous: String,
    pub root: Rank,
    pub ranks: Vec<Rank>,
}

/// What a repair ticket needs to know about a rank's hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Part {
    /// The physical number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pci_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nic: Option<String>,
    #[serde(rename = "nic_bytes_per_second", skip_serializing_if = "Option::is_none")]
    pub nic_speed: Option<Bandwidth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<IpAddr>,
}

#[derive(Debug, Serialize)]
pub struct LinkEnd {
    pub host: String,
    pub rank: Rank,
    #[serde(flatten)]
    pub part: Part,
    /// As the library logged it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    #[serde(skip)]
    pub medium: Option<Medium>,
}

#[derive(Debug, Serialize)]
pub struct LinkReport {
    pub from: LinkEnd,
    pub to: LinkEnd,
    pub status: Status,
    /// Links are compared only within their class.
    pub class: String,
    /// Not part of the plan, but measured to locate a fault.
    pub extra: bool,
    pub bytes_per_second: Option<Bandwidth>,
    /// Of the slower of the two ports' negotiated speeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share_of_nic_speed: Option<f64>,
    /// The fraction lost at a gentle pace, where that was tested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packet_loss: Option<f64>,
    /// One way: half the median round trip.
    pub latency_seconds: Option<Seconds>,
    pub noisy: bool,
    pub cpu_limited: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
