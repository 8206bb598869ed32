//! The NPUs as the checks see them, and how a finding names one.

pub mod addresses;
pub mod health;
pub mod links;
pub mod pings;
pub mod pods;
pub mod reach;
pub mod tls;

use std::cmp::Reverse;
use std::hash::Hash;
use std::net::IpAddr;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Cluster, Host, Sheet};
use crate::diagnose::placement::accelerator_part;
use crate::diagnose::trouble::Trouble;
use crate::protocol::audit::Unknown;
use crate::protocol::audit::ascend::{Ascend, NpuState, Port};
use crate::protocol::npus::{self, Chip, Live};
use crate::report::{NpuPort, Part, Severity};
use crate::units::HostId;

const NO_PORT: &str = "its NPUs have no RoCE port";
const NO_LINK: &str = "no NPU port has a link";

#[derive(Clone, Copy)]
pub struct Npu<'c> {
    host: &'c Host<'c>,
    /// Physical.
    id: usize,
    chip: Chip,
    listed: &'c npus::Npu,
    state: &'c NpuState,
}

impl<'c> Npu<'c> {
    fn port(&self) -> Option<&'c Port> {
        self.state.port.as_ref().ok()?.as_ref()
    }

    /// The one that HCCL would use.
    fn address(&self) -> Option<IpAddr> {
        first(&self.listed.port)
    }

    fn part(&self) -> Part {
        let device = self.host.accelerators().into_iter().find(|it| it.physical == self.id);
        Part {
            device: Some(self.id),
            address: self.address(),
            switch_port: self.port().and_then(|port| port.switch_port.clone()),
            ..device.map(accelerator_part).unwrap_or_default()
        }
    }
}

fn first(live: &Live) -> Option<IpAddr> {
    if let Live::Has(addresses) = live { addresses.first().copied() } else { None }
}

/// The hosts whose NPUs could be listed.
fn hosts<'c>(cluster: &'c Cluster, sheet: &mut Sheet) -> Vec<(&'c Host<'c>, &'c Ascend)> {
    let listed = cluster.hosts.iter().filter_map(|host| {
        let why = |why: &Unknown| match host.survey.inventory {
            Some(_) => why.clone(),
            None => super::devices::not_listed(),
        };
        Some((host, host.state.ascend.as_ref().map_err(|it| sheet.cannot(host, why(it))).ok()?))
    });
    listed.collect()
}

/// Those that a job would use, host by host.
fn npus<'c>(cluster: &'c Cluster, sheet: &mut Sheet) -> Vec<Npu<'c>> {
    let mut npus = Vec::new();
    for (host, ascend) in hosts(cluster, sheet) {
        let wanted = match &host.survey.inventory {
            Some(_) => Some(host.accelerators().iter().map(|it| it.physical).collect_vec()),
            None => host.target.devices.clone(),
        };
        let all = ascend.census.npus.iter().zip(&ascend.states).map(|(listed, state)| Npu {
            host,
            id: listed.physical,
            chip: ascend.census.chip,
            listed,
            state,
        });
        let before = npus.len();
        npus.extend(all.filter(|npu| wanted.as_ref().is_none_or(|it| it.contains(&npu.id))));
        if npus.len() == before {
            let why = "npu-smi shows none of the NPUs that a job would use";
            sheet.cannot(host, Unknown::Failed(why.to_owned()));
        }
    }
    npus
}

/// Those whose RoCE port could be read.
fn ports<'c>(cluster: &'c Cluster, sheet: &mut Sheet) -> Vec<(Npu<'c>, &'c Port)> {
    let all = npus(cluster, sheet);
    let read = |npu: Npu<'c>| {
        // Without npu-smi, only the library knows the chip.
        let has_none = npu.host.survey.inventory.iter().any(|it| !it.reaches_other_hosts);
        let port = if has_none { &None } else { sheet.read(npu.host, &npu.state.port)? };
        sheet.exempts(npu.host, port.is_none(), NO_PORT);
        Some((npu, port.as_ref()?))
    };
    all.into_iter().filter_map(read).collect()
}

/// Those with a link. A port that is down has its own finding, or is not in use.
fn linked<'c>(cluster: &'c Cluster, sheet: &mut Sheet) -> Vec<(Npu<'c>, &'c Port)> {
    let mut ports = ports(cluster, sheet);
    for own in ports.chunk_by(|a, b| a.0.host.id == b.0.host.id) {
        sheet.exempts(own[0].0.host, own.iter().all(|(_, port)| !port.is_up), NO_LINK);
    }
    ports.retain(|(_, port)| port.is_up);
    ports
}

/// How much a job on these hosts depends on the RoCE ports.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Always,
    /// HCCL stays on HCCS within a super pod, but other transfers may use them.
    OnePod,
    OneHost,
}

impl Need {
    fn of(cluster: &Cluster) -> Self {
        let inside = |host: &Host| host.variable("HCCL_INTRA_ROCE_ENABLE") == Some("1");
        let mut pods = cluster.hosts.iter().filter(|it| it.state.ascend.is_ok()).map(pods::of);
        if cluster.hosts.iter().any(inside) {
            Self::Always
        } else if cluster.is_one_host() {
            Self::OneHost
        } else if matches!(pods.all_equal_value(), Ok(Some(_))) {
            Self::OnePod
        } else {
            Self::Always
        }
    }

    /// For a port that is worse off than its peers.
    fn if_odd(self, severity: Severity) -> Severity {
        if self == Self::Always { severity } else { severity.max(Severity::Warning) }
    }

    /// For what most ports have in common, and so may be meant.
    fn if_common(self, severity: Severity) -> Severity {
        if self == Self::Always { severity } else { Severity::Note }
    }
}

/// Findings on NPUs. What all of a host's NPUs have is one finding, on the host.
#[derive(Default)]
struct Flags<'c>(IndexMap<(HostId, Trouble), Vec<Flag<'c>>>);

/// With its evidence.
type Flag<'c> = (Npu<'c>, Trouble, Vec<String>);

impl<'c> Flags<'c> {
    /// `trouble` gets the id for its commands. `{who}` in its message stands for the NPU.
    fn add(
        &mut self,
        npu: Npu<'c>,
        trouble: impl Fn(&str) -> Trouble,
        evidence: impl IntoIterator<Item = String>,
    ) {
        let own = (npu, trouble(&npu.id.to_string()), evidence.into_iter().collect());
        self.0.entry((npu.host.id, trouble("N"))).or_default().push(own);
    }

    fn raise(self, cluster: &Cluster, sheet: &mut Sheet) {
        let totals = npus(cluster, &mut Sheet::default()).iter().counts_by(|npu| npu.host.id);
        let cabling = |npu: &Npu| Some(format!("its switch port is {}", npu.part().switch_port?));
        for ((host, shared), own) in self.0 {
            if own.len() > 1 && Some(&own.len()) == totals.get(&host) {
                let lines = own.into_iter().map(|(npu, _, evidence)| {
                    let facts = evidence.into_iter().chain(cabling(&npu)).join("; ");
                    format!("NPU {}: {facts}", npu.id)
                });
                sheet.add(shared.said_of("every NPU").on(host, lines.collect()));
                continue;
            }
            for (npu, trouble, evidence) in own {
                let trouble = trouble.said_of(&format!("NPU {}", npu.id));
                let evidence = evidence.into_iter().chain(cabling(&npu));
                sheet.flag_part(npu.host, npu.part(), trouble, evidence);
            }
        }
    }
}

/// Flags the NPUs whose value is not the commonest; in a tie, nobody is blamed. `trouble` gets the
/// message, and the id and the usual value for its commands.
fn compare<'c, T: Eq + Hash + ToString>(
    cluster: &Cluster,
    sheet: &mut Sheet,
    what: &str,
    values: Vec<(Npu<'c>, T)>,
    trouble: impl Fn(String, &str, Option<&T>) -> Trouble,
) {
    let by_host = values.chunk_by(|a, b| a.0.host.id == b.0.host.id).map(|own| {
        (own[0].0.host, own.iter().map(|(_, it)| it.to_string()).sorted().dedup().join(", "))
    });
    sheet.tabulate(&format!("the NPUs' {what}"), by_host);
    let counts = values.iter().counts_by(|(_, value)| value);
    let counts = counts.into_iter().sorted_by_key(|&(_, count)| Reverse(count)).collect_vec();
    let [(usual, most), (_, next), ..] = counts[..] else { return };
    let mut flags = Flags::default();
    for (npu, value) in values.iter().filter(|(_, value)| most == next || value != usual) {
        let own = value.to_string();
        if most == next {
            let trouble = trouble(format!("the NPUs disagree on their {what}"), "N", None);
            let evidence = format!("NPU {}: {own}", npu.id);
            sheet.flag(npu.host, trouble.blameless(), [evidence]);
        } else {
            let message = format!(
                "{{who}} differs from {most} others: its {what} is {own}, not {}",
                usual.to_string()
            );
            flags.add(
                *npu,
                |id| trouble(message.clone(), id, Some(usual)),
                [format!("it has {own}")],
            );
        }
    }
    flags.raise(cluster, sheet);
}

pub fn report(cluster: &Cluster) -> Vec<NpuPort> {
    let row = |(npu, port): (Npu, &Port)| NpuPort {
        host: npu.host.name.to_owned(),
        is_up: port.is_up,
        part: npu.part(),
    };
    ports(cluster, &mut Sheet::default()).into_iter().map(row).collect()
}
