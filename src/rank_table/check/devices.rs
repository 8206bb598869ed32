//! Rank numbers, and the devices of each server.

use itertools::Itertools;

use super::{Checker, schema};
use crate::protocol::npus::Chip::{self, A2, A3, Ascend310P, Ascend910};
use crate::rank_table::dialect::Dialect;
use crate::rank_table::fault::{Chips, Fault};
use crate::rank_table::json::{Node, Span};
use crate::rank_table::key::Key;
use crate::rank_table::layout::{Device, Layout, Server};
use crate::rank_table::rule::Rule;
use crate::text::{count, number_ranges};

/// The ids from which these chips refuse a device, largest first.
const TOO_HIGH: [(u32, &[Chip], &str); 3] = [
    (32, &[Ascend910, A2, A3, Ascend310P], "no chip goes beyond 31"),
    (16, &[Ascend910, A2, A3], "910 ends at 7, A2 and A3 at 15"),
    (8, &[Ascend910], "910 ends at 7"),
];
const FOURS_OF_910: [[u32; 4]; 8] = [
    [0, 1, 2, 3],
    [4, 5, 6, 7],
    [0, 1, 4, 5],
    [0, 2, 4, 6],
    [0, 3, 4, 7],
    [1, 2, 5, 6],
    [1, 3, 5, 7],
    [2, 3, 6, 7],
];

impl<'a> Checker<'a> {
    pub(super) fn ranks(&mut self, layout: &Layout<'a>) {
        let mut holders: Vec<Option<Span>> = vec![None; layout.devices().count()];
        let mut wrong = Vec::new();
        for device in layout.devices() {
            let Some((rank, node)) = device.rank.zip(device.rank_node) else { continue };
            match holders.get_mut(rank as usize) {
                Some(free @ None) => *free = Some(node.span()),
                // The devices of one lab instance share its rank, which is another fault.
                Some(Some(holder)) if *holder == node.span() => {}
                holder => wrong.push((node, holder.and_then(|holder| *holder))),
            }
        }
        // Where part of the list is unreadable, how far the ranks may go is not known.
        let is_whole = layout.servers.iter().all(|server| !server.devices.is_empty());
        let unused = holders.iter().positions(Option::is_none);
        let more = if unused.clone().nth(4).is_some() { ",..." } else { "" };
        let unused = format!("unused: {}{more}", number_ranges(unused.take(4), 0));
        for (node, holder) in wrong.iter().copied() {
            let fault = match holder {
                Some(holder) => {
                    Fault::new(Rule::Ranks, "{key} is repeated", node).also(holder, "first here")
                }
                None if is_whole => {
                    Fault::new(Rule::Ranks, "{key} leaves a gap in the numbering", node)
                }
                None => continue,
            };
            self.add(fault.label(&unused));
        }
        if wrong.is_empty() && layout.dialect.is_hccl_1x() {
            for server in layout.servers.iter().filter(|it| !are_adjacent(it.devices.iter())) {
                let title = "a server's ranks are interleaved with another's";
                self.add(Fault::new(Rule::RankOrder, title, server.place()));
            }
        }
    }

    pub(super) fn devices(&mut self, layout: &Layout<'a>) {
        let mut ids = Vec::new();
        for server in &layout.servers {
            ids.clear();
            ids.extend(server.devices.iter().filter_map(|device| device.id));
            ids.sort_unstable();
            if ids.windows(2).any(|pair| pair[0] == pair[1]) {
                let nodes = server.devices.iter().map(Device::place);
                self.unique((Rule::Repeat, "{key} is repeated in a server"), nodes, Node::number);
            } else if ids.len() == server.devices.len() && layout.dialect.is_hccl_1x() {
                self.module(server, &ids, layout);
            }
        }
        match layout.dialect {
            Dialect::V11 => {
                let has_sub_version = layout.root.get(Key::SubVersion).is_some();
                layout.devices().for_each(|device| self.node_rank(device.node, has_sub_version));
            }
            Dialect::V10 | Dialect::V12 | Dialect::Lab => {
                layout.devices().for_each(|device| self.device_range(device))
            }
            _ => {}
        }
        if layout.dialect.is_hccl_1x() && layout.dialect != Dialect::V11 {
            let chips = Chips::of(&[Ascend910, Ascend310P]);
            self.on(chips, |this| this.even_servers(Rule::UnevenServers, layout));
        }
    }

    fn device_range(&mut self, device: &Device) {
        if let Some((_, chips, label)) = TOO_HIGH.iter().find(|it| device.id >= Some(it.0)) {
            let fault = Fault::new(Rule::DeviceRange, "{key} is too high", device.place());
            self.add(fault.label(*label).only_on(Chips::of(chips)));
        }
    }

    /// Blames the servers that differ from most.
    pub(super) fn even_servers(&mut self, rule: Rule, layout: &Layout) {
        let servers = layout.servers.iter().filter(|server| !server.devices.is_empty());
        let usual = commonest(servers.clone().map(|server| server.devices.len())).unwrap_or(0);
        for server in servers.filter(|server| server.devices.len() != usual) {
            let label =
                format!("{}, where others have {usual}", count(server.devices.len(), "device"));
            let title = "servers have different numbers of devices";
            self.add(Fault::new(rule, title, server.place()).label(label));
        }
    }

    /// The sets of devices that a server's wiring allows. `ids` are sorted.
    fn module(&mut self, server: &Server, ids: &[u32], layout: &Layout) {
        let (low, high) = ids.split_at(ids.partition_point(|&id| id < 8));
        let fits_910 = match ids.len() {
            4 => FOURS_OF_910.iter().any(|four| four == ids),
            length => [0, 1, 2, 8].contains(&length),
        };
        let is_mirrored = low.iter().map(|id| id + 8).eq(high.iter().copied());
        let (rule, title, chip) = match (low, high) {
            (_, []) if !fits_910 && layout.dialect != Dialect::V11 => (
                Rule::Shape910,
                "a server's devices are not a set that a module is wired for",
                Ascend910,
            ),
            ([_, ..], [_, ..]) if !is_mirrored && layout.servers.len() == 1 => {
                (Rule::Mirror, "the devices from 8 up do not mirror those below", A2)
            }
            _ => return,
        };
        let label =
            format!("devices {}", number_ranges(ids.iter().map(|&id| id as usize).take(32), 0));
        self.add(Fault::new(rule, title, server.place()).label(label).only_on(Chips::of(&[chip])));
    }

    fn node_rank(&mut self, node: Node<'a>, has_sub_version: bool) {
        let id = node.get(Key::DeviceId);
        let is_cpu = id.is_none_or(|id| id.raw() == "\"-1\"");
        if let Some(id) = id.filter(|id| !is_cpu && id.raw().starts_with('"')) {
            self.value(id, Key::DeviceId, schema::Shape::Digits(0, schema::ANY));
        }
        if has_sub_version {
            let needed = [Key::DeviceId, Key::Port, Key::RankIp, Key::Sdid].into_iter();
            for key in needed.chain(is_cpu.then_some(Key::BindDeviceId)) {
                if node.get(key).is_none() {
                    let fault = Fault::missing(Rule::Missing, node, key);
                    self.add(fault.label("heterog_sub_version needs it"));
                }
            }
        }
    }

    pub(super) fn ports(&mut self, layout: &Layout<'a>) {
        let mut host_ports = Vec::new();
        for server in &layout.servers {
            for Device { node, .. } in &server.devices {
                let (device, host) = (node.get(Key::DevicePort), node.get(Key::HostPort));
                let vnic = device.and_then(|_| node.get(Key::DeviceVnicPort));
                vnic.into_iter().for_each(|port| self.value(port, port.key(), schema::PORT));
                for port in [device, host, vnic].into_iter().flatten() {
                    if port.number().is_some_and(|number| (1..1024).contains(&number)) {
                        self.add(Fault::new(Rule::Port, "{key} is a reserved port", port));
                    }
                }
                host_ports.extend(host);
            }
            if !host_ports.is_empty() {
                let repeat = (Rule::Port, "{key} is repeated in a server");
                self.unique(repeat, host_ports.drain(..), Node::number);
            }
        }
    }
}

/// Whether no other rank lies between theirs. With a rank unknown, it is taken to be so.
pub fn are_adjacent<'d, 'a: 'd>(devices: impl Iterator<Item = &'d Device<'a>> + Clone) -> bool {
    match devices.clone().map(|device| device.rank).minmax().into_option() {
        Some((Some(low), Some(high))) => ((high - low) as usize) < devices.count(),
        _ => true,
    }
}

/// In a tie, the one that comes first.
pub fn commonest<T: Copy + Eq + std::hash::Hash>(
    values: impl Iterator<Item = T> + Clone,
) -> Option<T> {
    if let Ok(only) = values.clone().all_equal_value() {
        return Some(only);
    }
    let counts = values.clone().counts();
    values.min_by_key(|value| std::cmp::Reverse(counts[value]))
}
