//! Super pods, and the backup links between them. Only A3 reads these.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::counts::REPEAT;
use super::devices::are_adjacent;
use super::{Checker, parse_address, schema};
use crate::rank_table::dialect::Dialect;
use crate::rank_table::fault::{Chips, Fault};
use crate::rank_table::json::Node;
use crate::rank_table::key::Key;
use crate::rank_table::layout::{Layout, Server, pod_members};
use crate::rank_table::rule::Rule;

impl<'a> Checker<'a> {
    pub(super) fn pods(&mut self, layout: &Layout<'a>) {
        let list = layout.root.get(Key::SuperPodList);
        let mut sdids = layout.devices().filter_map(|device| device.node.get(Key::SuperDeviceId));
        self.on(Chips::A3, |this| this.backups(layout));
        if layout.dialect == Dialect::V10 {
            if let Some(node) = list.or_else(|| sdids.next()) {
                self.add(Fault::new(Rule::PodsIgnored, "version 1.0 has no {key}", node));
            }
            return;
        }
        sdids.for_each(|sdid| self.value(sdid, sdid.key(), schema::SUPER_DEVICE_ID));
        if let Some(list) = list {
            let fault = Fault::new(Rule::PodsIgnored, "this chip has no super pods", list);
            self.add(fault.only_on(Chips::ALL.without(Chips::A3)));
            self.on(Chips::A3, |this| {
                this.value(list, list.key(), schema::SUPER_PODS);
                this.membership(layout);
                this.members(layout);
            });
        }
    }

    fn membership(&mut self, layout: &Layout<'a>) {
        let pods = layout.root.objects(Key::SuperPodList);
        self.unique(REPEAT, pods.filter_map(|pod| pod.get(Key::SuperPodId)), Node::text);
        let members = || pod_members(layout.root).map(|(_, member)| member);
        self.unique(
            (Rule::TwoPods, "a server is listed twice in super pods"),
            members(),
            Node::text,
        );

        let known: HashSet<_> = layout.servers.iter().map(Server::name).collect();
        for member in members().filter(|it| it.text().is_some_and(|id| !known.contains(&id))) {
            self.add(Fault::new(Rule::Pods, "a super pod lists an unknown server", member));
        }
        let listed: HashSet<_> = members().filter_map(Node::text).collect();
        for server in layout.servers.iter().filter(|it| !listed.contains(&it.name())) {
            if !listed.is_empty() && server.id.is_some() {
                self.add(Fault::new(Rule::Pods, "a server is in no super pod", server.place()));
            }
        }
    }

    fn members(&mut self, layout: &Layout<'a>) {
        for device in layout.devices().filter(|it| it.node.get(Key::SuperDeviceId).is_none()) {
            self.add(Fault::missing(Rule::PodMembers, device.node, Key::SuperDeviceId));
        }
        let in_pods = layout.servers.iter().filter_map(|it| Some((it.pod.as_ref()?, it)));
        let pods = in_pods.into_group_map();
        for servers in pods.values() {
            let devices = servers.iter().flat_map(|server| &server.devices);
            let sdids = devices.clone().filter_map(|device| device.node.get(Key::SuperDeviceId));
            self.unique(
                (Rule::PodMembers, "{key} is repeated in a super pod"),
                sdids,
                Node::number,
            );
            if !are_adjacent(devices) && servers.iter().all(|it| are_adjacent(it.devices.iter())) {
                let title = "a super pod's ranks are interleaved with another's";
                self.add(Fault::new(Rule::PodOrder, title, servers[0].place()));
            }
        }
        for server in layout.servers.iter().filter(|it| pods.len() > 1 && it.host_ip().is_none()) {
            self.add(Fault::new(Rule::NoRetry, "a server has no host_ip", server.place()));
        }
    }

    /// The two dies of a card, 2n and 2n+1, lend each other their NICs.
    fn backups(&mut self, layout: &Layout<'a>) {
        let backup = |node: Node<'a>| node.get(Key::BackupDeviceIp).filter(|it| it.raw() != "\"\"");
        let backups = layout.devices().filter_map(|device| backup(device.node)).collect_vec();
        if backups.is_empty() {
            return;
        }
        let address = |node: Node| parse_address(&node.text()?).filter(|it| !it.is_unspecified());
        self.unique((Rule::Backup, "{key} is repeated"), backups.into_iter(), address);
        let in_use: HashSet<_> = layout.devices().filter_map(|it| address(it.address?)).collect();
        for server in &layout.servers {
            let by_id: HashMap<_, _> = server.devices.iter().map(|it| (it.id, it)).collect();
            for device in &server.devices {
                let Some(node) = backup(device.node) else { continue };
                let twin = device.id.and_then(|id| by_id.get(&Some(id ^ 1)));
                match (address(node), twin.and_then(|twin| address(twin.address?))) {
                    (None, _) => self.add(Fault::refused(
                        Rule::Backup,
                        "{key} is not an IP address",
                        node,
                        "",
                    )),
                    (Some(given), right)
                        if right.map_or(in_use.contains(&given), |it| it != given) =>
                    {
                        let label =
                            right.map(|it| format!("that die has {it}")).unwrap_or_default();
                        let title = "{key} is not the address of the card's other die";
                        self.add(Fault::new(Rule::Backup, title, node).label(label));
                    }
                    _ => {}
                }
                let Some(port) = device.node.get(Key::BackupDevicePort) else { continue };
                self.value(port, port.key(), schema::PORT);
                if let Some(taken) = twin.and_then(|twin| twin.node.get(Key::DevicePort))
                    && port.number().is_some_and(|port| taken.number() == Some(port))
                {
                    let fault = Fault::new(Rule::Backup, "{key} is the other die's own port", port);
                    self.add(fault.also(taken.span(), "used here"));
                }
            }
        }
    }
}
