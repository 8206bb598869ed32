//! What only version 2.0 has: network layers, typed addresses and the spare device.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use itertools::Itertools;

use super::{Checker, schema};
use crate::rank_table::fault::Fault;
use crate::rank_table::json::Node;
use crate::rank_table::key::Key;
use crate::rank_table::layout::Layout;
use crate::rank_table::rule::Rule;

const SPARE: u32 = 64;

impl<'a> Checker<'a> {
    pub(super) fn levels(&mut self, layout: &Layout<'a>) {
        let ranks = layout.devices().map(|device| device.node);
        let (mut sizes, mut addresses) = (HashMap::new(), Vec::new());
        for rank in ranks.clone() {
            let levels = rank.objects(Key::LevelList);
            self.layers(rank);
            rank.get(Key::ControlPlane).into_iter().for_each(|plane| self.typed_address(plane));
            for level in levels {
                let entries = level.objects(Key::RankAddrList);
                entries.clone().for_each(|entry| self.typed_address(entry));
                let layer = level.number_of(Key::NetLayer);
                addresses.extend(entries.clone().filter_map(|it| it.get(Key::Addr)));
                let Some(network) = layer.zip(level.text_of(Key::NetInstanceId)) else { continue };
                let (size, at) = (entries.count(), level.get(Key::RankAddrList).unwrap_or(level));
                let (usual, first) = *sizes.entry(network).or_insert((size, at.span()));
                if size != usual {
                    let title = "ranks of one network have different numbers of addresses";
                    let fault = Fault::new(Rule::Layers, title, at).also(first, "the first rank's");
                    self.add(fault.label(format!("{size}, where the first has {usual}")));
                }
            }
        }
        self.unique((Rule::Doubtful, "{key} is repeated"), addresses.into_iter(), Node::text);
        self.spare(ranks);
    }

    fn layers(&mut self, rank: Node<'a>) {
        let layers = rank.objects(Key::LevelList).filter_map(|level| level.get(Key::NetLayer));
        let layers = layers.filter_map(|node| Some((node.number()?, node)));
        for ((below, _), (layer, node)) in layers.clone().tuple_windows() {
            if layer <= below {
                let fault = Fault::new(Rule::Layers, "{key} does not rise", node);
                self.add(fault.label(format!("it follows {below}")));
            }
        }
        if let Some(list) = rank.array(Key::LevelList)
            && layers.clone().count() == list.children().count()
            && layers.clone().all(|(layer, _)| layer != 0)
        {
            self.add(Fault::new(Rule::Doubtful, "a rank has no layer 0", list));
        }
    }

    fn typed_address(&mut self, entry: Node<'a>) {
        let items = |key| entry.array(key).into_iter().flat_map(Node::children);
        if items(Key::Ports).nth(1).is_some() {
            self.unique(
                (Rule::Repeat, "a port is repeated in ports"),
                items(Key::Ports),
                Node::text,
            );
        }
        let (fits, label): (fn(&str) -> bool, _) = match entry.text_of(Key::AddrType).as_deref() {
            Some("IPV4") => (|it| it.parse::<Ipv4Addr>().is_ok(), "expected IPv4"),
            Some("IPV6") => (|it| it.parse::<Ipv6Addr>().is_ok(), "expected IPv6"),
            Some("EID") => (
                |it| it.len() == 32 && it.bytes().all(|byte| byte.is_ascii_hexdigit()),
                "expected 32 hex digits",
            ),
            _ => return,
        };
        let backups = items(Key::BackupAddr).map(|node| (Key::BackupAddr, node));
        for (key, node) in entry.get(Key::Addr).map(|it| (Key::Addr, it)).into_iter().chain(backups)
        {
            if node.text().is_some_and(|text| !fits(&text)) {
                let title = "{key} is not of its addr_type";
                self.add(Fault::refused(Rule::Address, title, node, label).about(key));
            }
        }
    }

    fn spare(&mut self, ranks: impl Iterator<Item = Node<'a>> + Clone) {
        let ids = ranks.filter_map(|rank| Some((rank, rank.get(Key::LocalId)?)));
        let mut spares = ids.clone().filter(|(_, id)| id.number() == Some(SPARE));
        let Some((spare, first)) = spares.next() else { return };
        for (_, id) in spares {
            let fault = Fault::new(Rule::Spare, "there is more than one spare", id);
            self.add(fault.also(first.span(), "first here"));
        }
        let Some(replaced) = spare.get(Key::ReplacedLocalId) else {
            return self.add(Fault::missing(Rule::Spare, spare, Key::ReplacedLocalId));
        };
        self.value(replaced, replaced.key(), schema::REPLACED_LOCAL_ID);
        let is_replaced = |id: &Node| id.number().is_some_and(|id| replaced.number() == Some(id));
        if let Some(user) = ids.map(|(_, id)| id).find(is_replaced) {
            let fault = Fault::new(Rule::Spare, "the spare replaces a device in use", replaced);
            self.add(fault.also(user.span(), "used here"));
        }
    }
}
