//! The addresses of devices and hosts.

use std::borrow::Cow;
use std::collections::HashMap;
use std::net::IpAddr;

use itertools::{Either, Itertools};

use super::devices::commonest;
use super::{Checker, parse_address, schema};
use crate::protocol::npus::Chip::{A2, Ascend310P, Ascend910};
use crate::rank_table::dialect::Dialect;
use crate::rank_table::fault::{Chips, Fault};
use crate::rank_table::json::{Kind, Node, Span};
use crate::rank_table::key::Key;
use crate::rank_table::layout::{Device, Layout, Server};
use crate::rank_table::rule::Rule;

/// The addresses met so far. HCCL compares text, and only IPv6 has several spellings.
#[derive(Default)]
struct Seen<'a> {
    plain: HashMap<u32, Span>,
    by_text: HashMap<String, Span>,
    by_value: HashMap<IpAddr, Span>,
    is_ipv4: Vec<(bool, Node<'a>)>,
}

impl<'a> Checker<'a> {
    pub(super) fn addresses(&mut self, layout: &Layout<'a>) {
        let read = match layout.dialect {
            Dialect::Cloud => Either::Left(self.cloud_addresses(layout.root).into_iter()),
            Dialect::PrefillDecode => return self.worker_addresses(layout),
            Dialect::Global => return,
            _ => Either::Right(layout.devices().filter_map(|device| device.address)),
        };
        let (mut seen, mut most) = (Seen::default(), 0);
        seen.plain.reserve(layout.devices().count());
        for node in read.filter(|node| node.kind() == Kind::String) {
            let text = node.text().unwrap_or_default();
            let parts = text.split(',').filter(|_| !text.is_empty());
            let count = parts.map(|part| self.address(node, part, &mut seen)).count();
            most = most.max(count);
        }
        if layout.dialect.has_server_list() && most > 1 {
            self.address_counts(layout);
        }
        if layout.servers.len() > 1 {
            self.one_family(&seen.is_ipv4);
            let host = |server: &Server<'a>| {
                let node = server.node.get(Key::HostIp).or(server.node.get(Key::NodeAddr))?;
                let address = parse_address(&node.text()?).filter(|it| !it.is_unspecified())?;
                Some((address.is_ipv4(), node))
            };
            self.one_family(&layout.servers.iter().filter_map(host).collect_vec());
            match layout.dialect {
                Dialect::V10 | Dialect::V12 => self.unaddressed(layout),
                Dialect::Cloud | Dialect::Lab => {
                    let addresses = layout.devices().filter_map(|device| device.address);
                    for node in addresses.filter(|node| node.raw() == "\"\"") {
                        self.add(Fault::new(Rule::NoAddress, "a device has no device_ip", node));
                    }
                }
                _ => {}
            }
        }
    }

    /// Each pair of workers becomes a table for HCCL. On A3 these are the addresses of virtual
    /// NICs, which mean something only within a super pod.
    fn worker_addresses(&mut self, layout: &Layout<'a>) {
        let mut pods = HashMap::<_, Seen>::new();
        for device in layout.devices() {
            let Some(node) = device.address.filter(|it| it.kind() == Kind::String) else {
                continue;
            };
            let seen = pods.entry(device.node.text_of(Key::SuperPodId)).or_default();
            self.address(node, &node.text().unwrap_or_default(), seen);
        }
    }

    /// HCCL reads them only in a group of several instances.
    fn cloud_addresses(&mut self, root: Node<'a>) -> Vec<Node<'a>> {
        let mut read = Vec::new();
        for group in root.objects(Key::GroupList) {
            let instances = group.objects(Key::InstanceList);
            let is_read = instances.clone().count() > 1;
            for device in instances.flat_map(|instance| instance.objects(Key::Devices)) {
                let is_odd = |text: Cow<str>| !text.is_empty() && parse_address(&text).is_none();
                match device.get(Key::DeviceIp) {
                    Some(address) if is_read => {
                        self.value(address, Key::DeviceIp, schema::TEXT);
                        read.push(address);
                    }
                    Some(address) if address.text().is_some_and(is_odd) => {
                        self.add(Fault::new(Rule::Doubtful, "{key} is not an IP address", address))
                    }
                    None if is_read => {
                        self.add(Fault::missing(Rule::Missing, device, Key::DeviceIp))
                    }
                    _ => {}
                }
            }
        }
        read
    }

    fn address(&mut self, node: Node<'a>, text: &str, seen: &mut Seen<'a>) {
        let Some(address) = parse_address(text).filter(|address| !address.is_unspecified()) else {
            let label = if text == "-1" { "the device plugin could not read it" } else { "" };
            return self.add(Fault::refused(
                Rule::Address,
                "{key} is not an IP address",
                node,
                label,
            ));
        };
        seen.is_ipv4.push((address.is_ipv4(), node));
        // The ranks of a version 1.1 node may share its address.
        if node.key() == Key::RankIp {
            return;
        }
        if address.is_loopback() || address.is_multicast() {
            self.add(Fault::new(Rule::OddAddress, "{key} cannot be a NIC's address", node));
        }
        let span = node.span();
        let (same_text, same_value) = match address {
            IpAddr::V4(plain) if !text.contains('%') => {
                (remember(&mut seen.plain, plain.to_bits(), span), None)
            }
            _ => (
                remember(&mut seen.by_text, text.to_owned(), span),
                remember(&mut seen.by_value, address, span),
            ),
        };
        let (rule, title, first) = match (same_text, same_value) {
            (Some(first), _) => (Rule::Repeat, "{key} is repeated", first),
            (_, Some(first)) => (Rule::Respelt, "{key} is repeated in another spelling", first),
            _ => return,
        };
        self.add(Fault::new(rule, title, node).also(first, "first here"));
    }

    fn address_counts(&mut self, layout: &Layout) {
        let count = |device: &Device| device.address_text().map_or(1, |it| it.split(',').count());
        let usual = commonest(layout.devices().map(count)).unwrap_or(1);
        for device in layout.devices().filter(|device| count(device) != usual) {
            let title = "devices have different numbers of addresses";
            let fault =
                Fault::new(Rule::AddressCount, title, device.address.unwrap_or(device.node));
            self.add(fault.label(format!("{}, where others have {usual}", count(device))));
        }
    }

    fn one_family(&mut self, is_ipv4: &[(bool, Node)]) {
        let usual = commonest(is_ipv4.iter().map(|(is_ipv4, _)| *is_ipv4));
        for &(is_ipv4, node) in is_ipv4.iter().filter(|(is_ipv4, _)| Some(*is_ipv4) != usual) {
            let label = if is_ipv4 { "the others are IPv6" } else { "the others are IPv4" };
            self.add(Fault::new(Rule::Family, "{key} mixes IPv4 and IPv6", node).label(label));
        }
    }

    /// Devices without an address, in a table of several servers.
    fn unaddressed(&mut self, layout: &Layout<'a>) {
        let lacks = |device: &&Device| device.address.is_none_or(|it| it.raw() == "\"\"");
        let first = &layout.servers[0];
        let uses_host_nics =
            first.host_ip().is_some() && first.devices.first().filter(lacks).is_some();
        let is_one_pod = first.pod.is_some() && layout.servers.iter().all(|it| it.pod == first.pod);
        for server in &layout.servers {
            let has_host_ip = server.host_ip().is_some();
            if uses_host_nics && !has_host_ip {
                self.add(Fault::missing(Rule::HostNics, server.node, Key::HostIp));
            }
            for device in server.devices.iter().filter(lacks) {
                let refusing = match device.address.is_some() || has_host_ip {
                    true => Chips::of(&[A2]),
                    false => Chips::of(&[A2, Ascend910, Ascend310P]),
                };
                let at = device.address.unwrap_or(device.node);
                let fault =
                    |rule| Fault::new(rule, "a device has no device_ip", at).about(Key::DeviceIp);
                self.add(fault(Rule::NeedsAddress).only_on(refusing));
                if !uses_host_nics && !is_one_pod {
                    self.add(fault(Rule::NoAddress).only_on(Chips::ALL.without(refusing)));
                }
            }
        }
        if layout.servers.iter().all(|server| server.devices.len() == 8) {
            let pattern = |server: &Server| {
                let ids = server.devices.iter().filter(lacks).filter_map(|device| device.id);
                ids.fold(0u32, |set, id| set | 1 << (id % 32))
            };
            let usual = commonest(layout.servers.iter().map(pattern));
            for server in layout.servers.iter().filter(|server| Some(pattern(server)) != usual) {
                let title = "servers differ in which devices have addresses";
                self.add(Fault::new(Rule::NicPattern, title, server.place()));
            }
        }
    }
}

/// Gives the place of an earlier one, if there is one.
fn remember<T: Eq + std::hash::Hash>(
    seen: &mut HashMap<T, Span>,
    value: T,
    span: Span,
) -> Option<Span> {
    let before = seen.len();
    let first = *seen.entry(value).or_insert(span);
    (seen.len() == before).then_some(first)
}
