//! The report that every test yields, and its renderers.

mod finding;
pub mod json;
pub mod table;

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Serialize;

pub use finding::*;

use crate::protocol::{BackendKind, Phase, Setting};
use crate::units::{Bandwidth, Rank, Seconds};

pub const SCHEMA: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    pub command: &'static str,
    pub backend: BackendKind,
    pub verdict: Verdict,
    /// What the verdict does and does not cover.
    pub scope: &'static str,
    pub interrupted: bool,
    pub version: &'static str,
    pub started_at: String,
    pub seconds: Seconds,
    pub findings: Vec<Finding>,
    pub hosts: Vec<HostReport>,
    pub ranks: Vec<RankReport>,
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
    pub environment: Vec<Setting>,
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
    pub phase_seconds: BTreeMap<Phase, Seconds>,
}

/// What a repair ticket needs to know about a rank's hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<IpAddr>,
}

#[derive(Debug, Serialize)]
pub struct LinkEnd {
    pub host: String,
    pub rank: Rank,
    #[serde(flatten)]
    pub part: Part,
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
    /// One way: half the median round trip.
    pub latency_seconds: Option<Seconds>,
    pub noisy: bool,
    pub cpu_limited: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
