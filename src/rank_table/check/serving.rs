//! The dialects that inference servers read, and HCCL does not.

use super::counts::REPEAT;
use super::shape::is_digits;
use super::{Checker, schema};
use crate::rank_table::fault::Fault;
use crate::rank_table::json::{Kind, Node};
use crate::rank_table::key::Key;
use crate::rank_table::layout::Layout;
use crate::rank_table::rule::Rule;

const COORDINATORS: u32 = 0;
/// Group 1 is the controller, which does not read its own entry.
const FIRST_INSTANCE: u32 = 2;

impl<'a> Checker<'a> {
    /// vllm-ascend turns `cluster_id` into an integer, and needs only that they differ.
    pub(super) fn workers(&mut self, layout: &Layout<'a>) {
        let ids = layout.devices().filter_map(|device| device.node.get(Key::ClusterId));
        let is_whole = |id: &Node| id.text().is_some_and(|text| is_digits(text.trim_ascii()));
        for id in ids.clone().filter(|id| id.kind() != Kind::Broken && !is_whole(id)) {
            self.add(Fault::refused(Rule::ClusterIds, "{key} is not a whole number", id, ""));
        }
        self.unique((Rule::ClusterIds, REPEAT.1), ids, Node::number);

        let lists = [Key::PrefillDeviceList, Key::DecodeDeviceList];
        let lists = lists.into_iter().filter_map(|key| layout.root.array(key));
        for list in lists.filter(|list| list.children().next().is_none()) {
            self.add(Fault::new(Rule::Roles, "{key} is empty", list));
        }
    }

    /// What MindIE Motor asks of a group goes by its number.
    pub(super) fn server_groups(&mut self, root: Node<'a>) {
        let Some(list) = root.array(Key::ServerGroupList) else { return };
        let (mut has_coordinators, mut has_instance) = (false, false);
        for group in root.objects(Key::ServerGroupList) {
            match group.number_of(Key::GroupId) {
                Some(COORDINATORS) => {
                    has_coordinators = true;
                    self.object(group, schema::COORDINATOR_GROUP);
                }
                Some(FIRST_INSTANCE..) => {
                    has_instance = true;
                    self.object(group, schema::INSTANCE_GROUP);
                }
                _ => {}
            }
        }
        if !has_instance {
            self.add(Fault::new(Rule::Missing, "there is no group_id of 2 or more", list));
        }
        // Only a warning: ClusterD's documented tables have none.
        if !has_coordinators {
            self.add(Fault::new(Rule::Coordinators, "there is no group 0", list));
        }
    }
}
