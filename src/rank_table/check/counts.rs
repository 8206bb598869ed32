//! Counts that must agree with their lists, and names that must differ.

use itertools::Itertools;

use super::Checker;
use crate::protocol::npus::Chip;
use crate::rank_table::dialect::Dialect;
use crate::rank_table::fault::{Chips, Fault, is_placeholder};
use crate::rank_table::json::{Kind, Node};
use crate::rank_table::key::Key;
use crate::rank_table::layout::Layout;
use crate::rank_table::rule::Rule;

pub const REPEAT: (Rule, &str) = (Rule::Repeat, "{key} is repeated");

impl<'a> Checker<'a> {
    pub(super) fn counts(&mut self, layout: &Layout<'a>) {
        let root = layout.root;
        match layout.dialect {
            Dialect::V10 | Dialect::V12 => self.length_of(root, Key::ServerCount, Key::ServerList),
            Dialect::V20 => self.length_of(root, Key::RankCount, Key::RankList),
            Dialect::V11 => {}
            Dialect::PrefillDecode => {
                self.count(Rule::Doubtful, root, Key::ServerCount, layout.servers.len());
                if layout.servers.is_empty() {
                    self.add(Fault::new(Rule::Length, "the table lists no device", root));
                }
            }
            Dialect::Global => root.objects(Key::ServerGroupList).for_each(|group| {
                let servers = group.objects(Key::ServerList).count();
                self.count(Rule::Doubtful, group, Key::ServerCount, servers)
            }),
            Dialect::Cloud | Dialect::Lab => {
                self.length_of(root, Key::GroupCount, Key::GroupList);
                root.objects(Key::GroupList).for_each(|group| self.group(group, layout.dialect));
            }
        }
    }

    fn group(&mut self, group: Node<'a>, dialect: Dialect) {
        if self.is_skipped(group) {
            return;
        }
        self.length_of(group, Key::InstanceCount, Key::InstanceList);
        let instances = group.objects(Key::InstanceList);
        let devices = instances.clone().flat_map(|it| it.objects(Key::Devices)).count();
        let key = if dialect == Dialect::Lab { Key::DeviceNum } else { Key::DeviceCount };
        self.count(Rule::Count, group, key, devices);
        if dialect != Dialect::Lab {
            return;
        }
        for list in instances.clone().filter_map(|it| it.array(Key::Devices)) {
            if list.children().count() > 1 {
                self.add(Fault::new(Rule::LabShape, "an instance has several devices", list));
            }
        }
        let servers = instances.filter_map(|it| it.text_of(Key::ServerId)).unique().count();
        self.count(Rule::Doubtful, group, Key::ServerNum, servers);
        if let Some(node) = group.get(Key::ServerNum)
            && let Some(servers @ 1..) = node.number()
            && devices > 0
            && ![1, 2, 4, 8, 16].iter().any(|each| each * servers as usize == devices)
        {
            let title = "the devices do not divide into 1, 2, 4, 8 or 16 for each server";
            let fault =
                Fault::new(Rule::LabShape, title, node).label(format!("for {devices} devices"));
            self.add(fault.only_on(Chips::ALL.without(Chips::of(&[Chip::Ascend310P]))));
        }
    }

    fn length_of(&mut self, object: Node, count: Key, list: Key) {
        let length = object.array(list).map_or(0, |list| list.children().count());
        self.count(Rule::Count, object, count, length);
    }

    /// A list that is empty or missing has its own fault.
    fn count(&mut self, rule: Rule, object: Node, key: Key, actual: usize) {
        if let Some(node) = object.get(key)
            && node.number().is_some_and(|stated| stated as usize != actual && actual > 0)
        {
            let fault = Fault::new(rule, "{key} disagrees with the list", node)
                .label(format!("the list has {actual}"));
            self.add(match key {
                Key::RankCount => fault.replace_with(actual),
                _ => fault.replace_with(actual.to_string()),
            });
        }
    }

    pub(super) fn names(&mut self, layout: &Layout<'a>) {
        let ids = layout.servers.iter().filter_map(|server| server.id);
        if layout.dialect.has_server_list() || layout.dialect == Dialect::V11 {
            self.unique(REPEAT, ids.clone(), Node::text);
        }
        for id in ids.filter(|id| id.kind() == Kind::String && id.key() == Key::ServerId) {
            let is_odd = id.text().is_some_and(|it| it.len() > 2 && is_placeholder(&it));
            if is_odd && layout.dialect.is_for_hccl() {
                self.add(Fault::new(Rule::OddLabel, "{key} looks like a placeholder", id));
            }
        }
        if matches!(layout.dialect, Dialect::Cloud | Dialect::Lab) {
            let groups = layout.root.objects(Key::GroupList);
            self.unique(REPEAT, groups.clone().filter_map(|it| it.get(Key::GroupName)), Node::text);
            let pods = groups.flat_map(|group| group.objects(Key::InstanceList));
            let pods = pods.filter(|_| layout.dialect == Dialect::Cloud);
            self.unique(REPEAT, pods.filter_map(|pod| pod.get(Key::PodName)), Node::text);
        }
    }
}
