//! Faults that a link's rate can hide: a part that trained below its peers, or a slower transport.

use std::collections::HashMap;

use itertools::Itertools;

use super::Record;
use super::topology::{Plane, Seat};
use super::trouble::{HostTrouble, Trouble};
use crate::diagnose::variables::RDMA_OFF;
use crate::protocol::{Medium, PathKind};
use crate::report::{Action, Code, LinkEnd, Severity};
use crate::units::{Link, Rank, mode};

/// A figure of a rank's hardware, and the words for one that is under the usual.
type Gauge = (fn(&Seat) -> Option<u64>, fn(u64, u64) -> String);

const GAUGES: [Gauge; 4] = [
    (
        |seat| Some(seat.accelerator()?.pcie?.lanes.into()),
        |own, usual| format!("has a PCIe link of {own} lanes, where its peers have {usual}"),
    ),
    (
        |seat| Some(seat.accelerator()?.nic.as_ref()?.pcie?.lanes.into()),
        |own, usual| {
            format!("has a NIC with a PCIe link of {own} lanes, where its peers have {usual}")
        },
    ),
    (
        |seat| {
            Some(seat.accelerator()?.nic.as_ref()?.megabits_per_second? / 1000).filter(|&it| it > 0)
        },
        |own, usual| {
            format!("has a port that negotiated {own} Gbit/s, where its peers have {usual}")
        },
    ),
    // Its links would pass as healthy PCIe links. With no NVLink in the host, NVML may be missing.
    (
        |seat| {
            let (inventory, index) = seat.accelerator.as_ref()?;
            let has_nvlink = |paths: &Vec<_>| paths.contains(&Some(PathKind::Nvlink));
            let own = has_nvlink(inventory.paths.get(*index)?);
            inventory.paths.iter().any(has_nvlink).then_some(own.into())
        },
        |_, _| "has no working NVLink, unlike its peers".to_owned(),
    ),
];

/// Send/Recv can read too low on a healthy link to show one that runs at half its rate.
pub fn degraded_parts(record: &Record) -> Vec<HostTrouble> {
    let seats = record
        .topology
        .seats
        .iter()
        .filter_map(|(&rank, seat)| Some((rank, seat, seat.accelerator()?)));
    let mut troubles = Vec::new();
    for (gauge, words) in GAUGES {
        let readings = seats
            .clone()
            .filter_map(|(rank, seat, device)| Some((rank, seat, device, gauge(seat)?)));
        // Slots differ by design, so the same slot in other hosts counts first.
        let of_slot = readings
            .clone()
            .map(|(_, _, it, value)| ((&it.model, it.physical), value))
            .into_group_map();
        let of_model =
            readings.clone().map(|(_, _, it, value)| (&it.model, value)).into_group_map();
        let of_slot: HashMap<_, _> = of_slot
            .into_iter()
            .filter(|(_, all)| all.len() > 1)
            .map(|(key, all)| (key, mode(all)))
            .collect();
        let of_model: HashMap<_, _> =
            of_model.into_iter().map(|(key, all)| (key, mode(all))).collect();
        for (rank, seat, device, value) in readings {
            let same_slot = of_slot.get(&(&device.model, device.physical));
            let Some(usual) =
                same_slot.unwrap_or(&of_model[&device.model]).filter(|&usual| value < usual)
            else {
                continue;
            };
            let noun = record.backend.device_noun();
            let what = format!("{noun} {} {}", device.physical, words(value, usual));
            let fix = "Take {host} out of service, and reseat or replace the card, riser or cable.";
            let mut trouble = Trouble::new(Code::DegradedLinkSlowNode, Action::Drain, what, fix);
            if same_slot.is_none() {
                let fix = "With no other host to compare, this may be how the slot is built. If not, reseat or replace the card, riser or cable.";
                trouble =
                    Trouble::new(Code::DegradedLinkSlowNode, Action::Inspect, trouble.what(), fix)
                        .severity(Severity::Warning);
            }
            troubles.push(trouble.on(seat.host, Vec::new()).about(rank));
        }
    }
    troubles
}

/// Hosts with links that could be compared only with the same two devices' elsewhere.
pub fn uncharted_paths(record: &Record) -> impl Iterator<Item = HostTrouble> {
    let links = record.links.links.iter().map(|it| Link { from: it.from.rank, to: it.to.rank });
    let hosts = links.filter_map(|link| match record.topology.plane(link)? {
        Plane::Inside(host, Some(PathKind::Uncharted)) => Some(host),
        _ => None,
    });
    hosts.unique().map(|host| {
        let what = "sysfs does not show the PCI tree, so a PCIe link is compared only with those between the same two devices";
        let fix = "Give the rate that you expect with --min-bandwidth.";
        let trouble = Trouble::new(Code::MeasurementLimited, Action::Configure, what, fix);
        trouble.severity(Severity::Note).blameless().on(host, Vec::new())
    })
}

/// Ranks that have an RDMA NIC, but whose library does not use it in full.
pub fn slower_transports(record: &Record) -> Vec<HostTrouble> {
    let across = record.links.links.iter().filter(|link| link.from.host != link.to.host);
    let medium = |end: &LinkEnd| Some((end.rank, end.medium.clone()?));
    let media: Vec<(Rank, Medium)> =
        across.flat_map(|link| [&link.from, &link.to]).filter_map(medium).unique().collect();
    let some_have_gdrdma = media.iter().any(|(_, medium)| *medium == Medium::Ib { gdrdma: true });
    let trouble = |(rank, medium): &(Rank, Medium)| {
        let seat = record.topology.seats.get(rank)?;
        let nic = seat.accelerator()?.nic.as_ref().filter(|nic| nic.is_up)?;
        let settings = RDMA_OFF.map(|(name, _)| record.hosts[seat.host.0].usable()?.setting(name));
        let settings = settings
            .into_iter()
            .flatten()
            .filter(|it| it.value.value.as_deref() != Some("0"))
            .collect_vec();
        let trouble = match medium {
            Medium::Socket => {
                let fix = "Give the job /dev/infiniband and libibverbs with its providers, and unset NCCL_IB_DISABLE. NCCL_NET=IB makes this an error.";
                Trouble::new(
                    Code::RdmaUnusableTcpFallback,
                    Action::Configure,
                    "NCCL fell back to TCP although there is an active RDMA port",
                    fix,
                )
            }
            Medium::Ib { gdrdma: false } if some_have_gdrdma => {
                let what = "NCCL stages data in host memory, while other ranks use GPUDirect RDMA";
                Trouble::new(
                    Code::GpudirectRdmaOff,
                    Action::Configure,
                    what,
                    "Load nvidia-peermem on {host}, and at every boot.",
                )
                .severity(Severity::Warning)
            }
            _ => return None,
        };
        let settings = settings.iter().map(|it| {
            format!(
                "{}={} from {}",
                it.name,
                it.value.value.as_deref().unwrap_or_default(),
                it.value.source
            )
        });
        Some(
            trouble
                .on(seat.host, settings.chain([format!("{} is active", nic.name)]).collect())
                .about(*rank),
        )
    };
    media.iter().filter_map(trouble).collect()
}
