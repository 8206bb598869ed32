//! Gives each rank an accelerator that is there, free, and able to reach its peers.

use std::sync::Arc;

use itertools::Itertools;

use crate::cluster::{Request, Target};
use crate::diagnose::topology::Seat;
use crate::diagnose::trouble::Trouble;
use crate::diagnose::variables::asks_for_sockets;
use crate::diagnose::{RankRecord, Record};
use crate::protocol::{Accelerator, BackendKind, DeviceChoice, Inventory, PathKind, Phase};
use crate::report::{Action, Code, Part, Severity};
use crate::text::count;
use crate::units::{Bandwidth, HostId, Rank, mode};

const RANKS_ON_A_SHARED_DEVICE: usize = 2;

pub fn place(record: &mut Record, request: &Request) {
    let inventories = record.hosts.iter().filter_map(|host| host.survey.inventory.as_ref());
    let usual = mode(inventories.map(|it| it.devices.len())).unwrap_or(1).max(1);
    for id in (0..record.hosts.len()).map(HostId) {
        let host = &record.hosts[id.0];
        let Some(mut inventory) = host.usable().and(host.survey.inventory.clone()) else {
            let ranks = host
                .target
                .host
                .ranks
                .or(host.target.devices.as_ref().map(Vec::len))
                .unwrap_or(usual);
            let phase = host.surveyed_to.unwrap_or(if host.connected_in.is_some() {
                Phase::Start
            } else {
                Phase::Connect
            });
            record.ranks.extend((0..ranks).map(|_| RankRecord::new(id, phase)));
            continue;
        };
        if record.backend == BackendKind::Nccl && host.usable().is_some_and(asks_for_sockets) {
            Arc::make_mut(&mut inventory).devices.iter_mut().for_each(|device| device.nic = None);
        }
        let mut wanted = wanted(&host.target, &inventory);
        if request.share_device {
            wanted = vec![wanted[0]; host.target.host.ranks.unwrap_or(RANKS_ON_A_SHARED_DEVICE)];
            let paths = &mut Arc::make_mut(&mut inventory).paths;
            paths.iter_mut().enumerate().for_each(|(at, row)| row[at] = Some(PathKind::SameDevice));
        }
        for wanted in wanted {
            let rank = Rank(record.ranks.len());
            record.ranks.push(RankRecord::new(id, Phase::Device));
            match seat(record, request, id, &inventory, wanted) {
                Ok(seat) => drop(record.topology.seats.insert(rank, seat)),
                Err((trouble, evidence, part)) => {
                    record.ranks[rank.0].unseated = Some(part);
                    record.troubles.push(trouble.on(id, evidence).about(rank));
                }
            }
        }
    }
    number_rails(record);
}

/// A physical number for each rank, or `None` for a rank beyond the devices.
fn wanted(target: &Target, inventory: &Inventory) -> Vec<Option<usize>> {
    let all = inventory.devices.iter().map(|device| device.physical).collect();
    let devices: Vec<usize> = target.devices.clone().unwrap_or(all);
    let ranks =
        target.host.ranks.filter(|&ranks| target.devices.is_none() || ranks < devices.len());
    (0..ranks.unwrap_or(devices.len()).max(1)).map(|local| devices.get(local).copied()).collect()
}

pub fn part(device: &Accelerator) -> Part {
    Part {
        device: Some(device.physical),
        model: Some(device.model.clone()),
        pci_address: device.pci_address.clone(),
        serial: device.serial.clone(),
        nic: device.nic.as_ref().map(|nic| nic.name.clone()),
        nic_speed: device
            .nic
            .as_ref()
            .and_then(|nic| nic.megabits_per_second)
            .map(Bandwidth::of_megabits),
        ..Part::default()
    }
}

type Refusal = (Trouble, Vec<String>, Box<Part>);

fn seat(
    record: &Record,
    request: &Request,
    host: HostId,
    inventory: &Arc<Inventory>,
    wanted: Option<usize>,
) -> Result<Seat, Refusal> {
    let (backend, noun, devices) =
        (record.backend, record.backend.device_noun(), &inventory.devices);
    let Some((index, device)) =
        devices.iter().find_position(|device| Some(device.physical) == wanted)
    else {
        let trouble = match wanted {
            Some(number) => Trouble::new(
                Code::NoDevice,
                Action::Inspect,
                format!("it has no {noun} {number}"),
                "Check the number. If it is right, read the kernel log (dmesg) of {host}.",
            ),
            None => {
                let what =
                    format!("more ranks were asked for than its {}", count(devices.len(), noun));
                Trouble::new(
                    Code::NotTested,
                    Action::Configure,
                    what,
                    "Ask for one rank for each device, with --ranks-per-host.",
                )
                .severity(Severity::Warning)
            }
        };
        let visible =
            format!("it shows: {}", devices.iter().map(|device| device.physical).join(", "));
        let hidden =
            inventory.hidden_by.iter().map(|variable| format!("{variable} hides the others"));
        return Err((trouble, std::iter::once(visible).chain(hidden).collect(), Box::default()));
    };
    let refuse = |trouble, evidence| Err((trouble, evidence, Box::new(part(device))));
    let left_alone = |what: &str| {
        let fix = "Wait for the job, or end what is left of it. --allow-busy tests anyway, which can disturb it.";
        Trouble::new(
            Code::StaleProcessHoldsDevice,
            Action::Inspect,
            format!("{noun}s were left alone, as {what}"),
            fix,
        )
        .severity(Severity::Warning)
    };
    if !request.allow_busy && !device.users.is_empty() {
        let users = device.users.iter().map(|user| format!("{noun} {}: {user}", device.physical));
        return refuse(left_alone("they are in use"), users.collect());
    }
    if let Some(why) = inventory.use_unknown.as_ref().filter(|_| !request.allow_busy) {
        return refuse(left_alone("nothing tells whether they are in use"), vec![why.clone()]);
    }
    // In a super pod the devices do not need their ports.
    let needs_nic =
        record.hosts.len() > 1 && inventory.reaches_other_hosts && inventory.super_pod.is_none();
    if let Some(nic) = device.nic.as_ref().filter(|nic| needs_nic && !nic.is_up) {
        let code =
            if backend == BackendKind::Hccl { Code::NpuNetworkDown } else { Code::Unreachable };
        let trouble = Trouble::new(
            code,
            Action::Drain,
            format!("the port {} is down", nic.name),
            "Check its optic, its cable and its switch port.",
        );
        return refuse(
            trouble,
            vec![format!("{noun} {} needs it to reach other hosts", device.physical)],
        );
    }
    let nic_of = |device: &Accelerator| device.nic.as_ref().map(|nic| nic.name.clone());
    Ok(Seat {
        host,
        rail: device.physical,
        nic: devices.iter().position(|other| nic_of(other) == nic_of(device)).unwrap_or(index),
        backend,
        device: DeviceChoice::Accelerator {
            index: if request.isolate_devices { 0 } else { device.index },
        },
        accelerator: Some((Arc::clone(inventory), index)),
        part: part(device),
    })
}

/// Rails go by physical number, so that a missing device shifts nothing. Where some host has no
/// number in common with the others, they go by position instead.
fn number_rails(record: &mut Record) {
    let seats = &mut record.topology.seats;
    let hosts_with = seats.values().counts_by(|seat| seat.rail);
    let by_host = seats.values().into_group_map_by(|seat| seat.host);
    if by_host.len() > 1
        && by_host.values().any(|own| own.iter().all(|seat| hosts_with[&seat.rail] == 1))
    {
        for (_, own) in &seats.values_mut().chunk_by(|seat| seat.host) {
            own.enumerate().for_each(|(position, seat)| seat.rail = position);
        }
    }
}
