//! The report that every test yields, and its renderers.

mod checks;
mod comparison;
pub mod csv;
mod drift;
mod finding;
mod grid;
pub mod html;
pub mod json;
pub mod nccl_tests;
pub mod prometheus;
mod results;
pub mod saved;
pub mod table;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::SystemTime;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use checks::*;
pub use comparison::*;
pub use drift::*;
pub use finding::*;
pub use results::*;

use crate::protocol::{BackendKind, Library, Medium, Phase, Setting};
use crate::units::{Bandwidth, Rank, Seconds};

pub const SCHEMA: u32 = 1;

/// What one run of commdiag found. Later versions may add fields.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[schemars(extend("const" = SCHEMA))]
    pub schema: u32,
    pub command: String,
    /// `None` for a command that only reads files.
    pub backend: Option<BackendKind>,
    pub verdict: Verdict,
    /// What the verdict does and does not cover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    pub interrupted: bool,
    pub version: String,
    pub started_at: String,
    pub seconds: Seconds,
    pub findings: Vec<Finding>,
    /// Those whose hardware is at fault.
    pub drain_hosts: Vec<String>,
    /// Those that passed, and are named in no error.
    pub good_hosts: Vec<String>,
    /// What to do now, in a triage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
    pub hosts: Vec<HostReport>,
    pub ranks: Vec<RankReport>,
    pub communicators: Vec<CommunicatorReport>,
    pub links: Vec<LinkReport>,
    /// Part of the format for every command, though only a size sweep has any.
    pub results: Vec<SizeResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    pub drift: Vec<Drift>,
    /// TCP streams for each link, where links were measured over TCP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streams: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
    /// The lines that a command printed, if they quote files that the report does not hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub table: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sockets: Vec<SocketChoice>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub npu_ports: Vec<NpuPort>,
}

impl Report {
    /// For a command that reads files and contacts no host.
    pub fn of_findings(
        command: &str,
        began: SystemTime,
        verdict: Verdict,
        findings: Vec<Finding>,
    ) -> Self {
        Self {
            schema: SCHEMA,
            command: command.to_owned(),
            backend: None,
            verdict,
            scope: None,
            interrupted: false,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started_at: humantime::format_rfc3339_seconds(began).to_string(),
            seconds: began.elapsed().unwrap_or_default().into(),
            findings,
            drain_hosts: Vec::new(),
            good_hosts: Vec::new(),
            next_step: None,
            hosts: Vec::new(),
            ranks: Vec::new(),
            communicators: Vec::new(),
            links: Vec::new(),
            results: Vec::new(),
            sweep: None,
            drift: Vec::new(),
            streams: None,
            baseline: None,
            table: Vec::new(),
            checks: Vec::new(),
            sockets: Vec::new(),
            npu_ports: Vec::new(),
        }
    }

    /// Without those that were tried only to locate a fault.
    pub fn planned_links(&self) -> impl Iterator<Item = &LinkReport> + Clone {
        self.links.iter().filter(|link| !link.extra)
    }

    /// Names a link's end: `node03/2` by its device, else `node03 #18` by its rank, or `node03`.
    pub fn end_namer(&self) -> impl Fn(&LinkEnd) -> String + use<> {
        let several_on_a_host = self.ranks.len() > self.hosts.len();
        let devices_tell_apart =
            self.ranks.iter().filter_map(|it| Some((&it.host, it.part.device?))).all_unique();
        move |end| match end.part.device.filter(|_| devices_tell_apart) {
            Some(device) => format!("{}/{device}", end.host),
            None if several_on_a_host => format!("{} #{}", end.host, end.rank),
            None => end.host.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// No fault, but something that was asked for went untested.
    Incomplete,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Incomplete => "incomplete",
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostReport {
    pub name: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<Bootstrap>,
    pub environment: Vec<Setting>,
}

/// Where a host's library chose to listen for its peers.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Bootstrap {
    pub interface: Option<String>,
    pub address: IpAddr,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommunicatorReport {
    pub name: String,
    pub rendezvous: String,
    pub root: Rank,
    pub ranks: Vec<Rank>,
}

/// What a repair ticket needs to know about a rank's hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// The switch and its port, from LLDP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub switch_port: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LinkEnd {
    pub host: String,
    pub rank: Rank,
    #[serde(flatten)]
    pub part: Part,
    /// As the library logged it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// For the diagnosis only. It is not saved, so no renderer may use it.
    #[serde(skip)]
    pub medium: Option<Medium>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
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

/// As JSON spells it.
fn phase_name(phase: Phase) -> String {
    phase.to_string().replace(' ', "-")
}
