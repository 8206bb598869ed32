//! Any dialect as servers with devices, so that each rule is written once. What cannot be read is
//! `None`, and the schema's check says why.

use std::borrow::Cow;
use std::collections::HashMap;

use clap::ValueEnum;
use indexmap::IndexMap;
use itertools::Itertools;

use super::check::parse_address;
use super::dialect::Dialect;
use super::json::Node;
use super::key::Key;

/// The cloud form has no rank ids, and its two readers count differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum CloudOrder {
    /// By server_id as text, then by device_id
    #[default]
    Hccl,
    /// By the number that ends pod_name, then as in the file
    Modelarts,
}

pub struct Layout<'a> {
    pub dialect: Dialect,
    pub root: Node<'a>,
    /// As in the file. Version 2.0 has none, so all its ranks are in one without an id.
    pub servers: Vec<Server<'a>>,
    /// How ranks were numbered.
    pub order: &'static str,
}

pub struct Server<'a> {
    /// Its first entry, where a dialect has one for each pod or device.
    pub node: Node<'a>,
    pub id: Option<Node<'a>>,
    pub pod: Option<Cow<'a, str>>,
    pub devices: Vec<Device<'a>>,
}

pub struct Device<'a> {
    pub node: Node<'a>,
    pub id: Option<u32>,
    pub rank: Option<u32>,
    /// `None` where the dialect gives no rank.
    pub rank_node: Option<Node<'a>>,
    /// `device_ip`, or what stands for it.
    pub address: Option<Node<'a>>,
}

impl<'a> Device<'a> {
    fn new(node: Node<'a>, rank_node: Option<Node<'a>>) -> Self {
        let address = node.get(Key::DeviceIp).or_else(|| node.get(Key::RankIp));
        let rank = rank_node.and_then(Node::number);
        Self { node, id: node.number_of(Key::DeviceId), rank, rank_node, address }
    }

    fn ranked(node: Node<'a>) -> Self {
        Self::new(node, node.get(Key::RankId))
    }

    /// `None` if it is empty, too.
    pub fn address_text(&self) -> Option<Cow<'a, str>> {
        self.address?.text().filter(|text| !text.is_empty())
    }

    /// Its `device_id`, or else the whole entry.
    pub fn place(&self) -> Node<'a> {
        self.node.get(Key::DeviceId).unwrap_or(self.node)
    }
}

impl<'a> Server<'a> {
    pub fn name(&self) -> Cow<'a, str> {
        self.id.and_then(Node::text).unwrap_or_default()
    }

    pub fn place(&self) -> Node<'a> {
        self.id.unwrap_or(self.node)
    }

    /// `0.0.0.0` counts as none.
    pub fn host_ip(&self) -> Option<Cow<'a, str>> {
        let is_set = |text: &Cow<str>| parse_address(text).is_some_and(|it| !it.is_unspecified());
        self.node.text_of(Key::HostIp).filter(is_set)
    }

    /// Where to log in. `server_id` is only a label, though most tables use a name or an address.
    pub fn host(&self) -> Cow<'a, str> {
        self.host_ip().unwrap_or_else(|| self.name())
    }

    pub fn first_rank(&self) -> Option<u32> {
        self.devices.iter().filter_map(|device| device.rank).min()
    }
}

impl<'a> Layout<'a> {
    pub fn of(root: Node<'a>, dialect: Dialect, cloud_order: CloudOrder) -> Self {
        let server = |node: Node<'a>, id, list| Server {
            node,
            id: node.get(id),
            pod: None,
            devices: node.objects(list).map(Device::ranked).collect(),
        };
        let listed = |node: Node<'a>| {
            node.objects(Key::ServerList).map(move |it| server(it, Key::ServerId, Key::Device))
        };
        let instances = root.objects(Key::GroupList).flat_map(|it| it.objects(Key::InstanceList));
        let mut order = "the table's own rank_id";
        let mut servers: Vec<Server> = match dialect {
            Dialect::V10 | Dialect::V12 => listed(root).collect(),
            Dialect::V11 => root
                .objects(Key::NodeList)
                .map(|it| server(it, Key::NodeAddr, Key::Ranks))
                .collect(),
            Dialect::V20 => vec![Server { id: None, ..server(root, Key::None, Key::RankList) }],
            Dialect::Lab => by_server(instances.flat_map(|instance| {
                let rank = instance.get(Key::RankId);
                instance.objects(Key::Devices).map(move |it| (instance, Device::new(it, rank)))
            })),
            Dialect::Cloud => {
                let mut devices = instances
                    .flat_map(|pod| {
                        pod.objects(Key::Devices).map(move |it| (pod, Device::new(it, None)))
                    })
                    .collect_vec();
                order = sort_cloud(&mut devices, cloud_order);
                devices.iter_mut().zip(0..).for_each(|((_, it), rank)| it.rank = Some(rank));
                by_server(devices)
            }
            Dialect::PrefillDecode => {
                order = "that of cluster_id";
                let lists = [Key::PrefillDeviceList, Key::DecodeDeviceList];
                let workers = lists.into_iter().flat_map(|list| root.objects(list));
                let workers = workers.sorted_by_cached_key(|it| it.number_of(Key::ClusterId));
                by_server(workers.zip(0..).map(|(node, rank)| {
                    (node, Device { rank: Some(rank), ..Device::new(node, None) })
                }))
            }
            Dialect::Global => {
                order = "the order in the file, since rank_id starts again in each instance";
                let servers = root.objects(Key::ServerGroupList).flat_map(listed);
                let mut servers = servers.filter(|it| !it.devices.is_empty()).collect_vec();
                for (device, rank) in servers.iter_mut().flat_map(|it| &mut it.devices).zip(0..) {
                    (device.rank, device.rank_node) = (Some(rank), None);
                }
                servers
            }
        };
        // In the global form, each group has its own list.
        let groups = root.objects(Key::ServerGroupList).filter(|_| dialect == Dialect::Global);
        let pods: HashMap<_, _> = (pod_members(root).chain(groups.flat_map(pod_members)))
            .filter_map(|(pod, member)| Some((member.text()?, pod.text_of(Key::SuperPodId)?)))
            .collect();
        for server in &mut servers {
            let own = || server.node.text_of(Key::SuperPodId).filter(|_| !dialect.is_for_hccl());
            server.pod = pods.get(&server.name()).cloned().or_else(own);
        }
        Self { dialect, root, servers, order }
    }

    pub fn devices(&self) -> impl Iterator<Item = &Device<'a>> + Clone {
        self.servers.iter().flat_map(|server| &server.devices)
    }

    /// Which makes it a table for A3.
    pub fn has_super_pods(&self) -> bool {
        self.dialect == Dialect::V12 && self.root.get(Key::SuperPodList).is_some()
    }

    pub fn to_value(&self) -> serde_json::Value {
        self.root.to_value(&Default::default())
    }

    pub fn servers_by_rank(&self) -> Vec<&Server<'a>> {
        self.servers.iter().sorted_by_cached_key(|server| server.first_rank()).collect()
    }
}

/// Each super pod, with each `server_id` that it lists.
pub fn pod_members<'a>(root: Node<'a>) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
    root.objects(Key::SuperPodList).flat_map(|pod| {
        pod.objects(Key::ServerList).filter_map(move |it| Some((pod, it.get(Key::ServerId)?)))
    })
}

fn sort_cloud(devices: &mut [(Node, Device)], order: CloudOrder) -> &'static str {
    match order {
        CloudOrder::Hccl => {
            devices.sort_by_cached_key(|(pod, device)| (pod.text_of(Key::ServerId), device.id));
            "HCCL's, by server_id as text and then device_id (ModelArts counts by pod_name: --order modelarts)"
        }
        CloudOrder::Modelarts => {
            devices.sort_by_cached_key(|(pod, _)| {
                pod.text_of(Key::PodName)?.rsplit('-').next()?.parse::<u32>().ok()
            });
            "the ModelArts launcher's, by the number that ends pod_name and then as in the file"
        }
    }
}

/// Each device comes with the entry that names its server.
fn by_server<'a>(devices: impl IntoIterator<Item = (Node<'a>, Device<'a>)>) -> Vec<Server<'a>> {
    let mut servers = IndexMap::new();
    for (node, device) in devices {
        let id = node.get(Key::ServerId);
        // Entries without a name are not known to share a server.
        let name = id.and_then(Node::text).ok_or(node.span().start);
        let new = || Server { node, id, pod: None, devices: Vec::new() };
        servers.entry(name).or_insert_with(new).devices.push(device);
    }
    servers.into_values().collect()
}
