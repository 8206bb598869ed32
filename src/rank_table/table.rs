//! A table as it is to be written: servers and devices, with whatever else their entries held.

use std::net::IpAddr;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::dialect::Dialect;
use super::json::{Node, Repairs};
use super::key::Key;
use super::layout::{self, Layout};
use crate::text::excerpt;

pub type Fields = Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    V10,
    V12,
    Mindie,
    /// With this many prefill devices.
    PrefillDecode(usize),
}

#[derive(Default)]
pub struct Table {
    pub fields: Fields,
    /// In rank order.
    pub servers: Vec<Server>,
    /// The other keys of each super pod, by its id.
    pub pod_fields: IndexMap<String, Fields>,
    /// The other keys of each server's entry in its super pod, by the server's id.
    pub member_fields: IndexMap<String, Fields>,
    /// Made from version 1.2, whose SDIDs count even without super pods.
    pub was_v12: bool,
    /// What the user should know about how it was made.
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Server {
    pub id: String,
    pub pod: Option<String>,
    pub fields: Fields,
    /// In rank order.
    pub devices: Vec<Device>,
}

pub struct Device {
    pub id: u32,
    pub rank: u32,
    pub fields: Fields,
}

/// Leaves out what is `None`.
pub fn fields<const N: usize>(pairs: [(Key, Option<String>); N]) -> Fields {
    pairs
        .into_iter()
        .filter_map(|(key, text)| Some((key.name().to_owned(), text?.into())))
        .collect()
}

fn fields_but(object: Node, known: &[Key]) -> Fields {
    let others = object.children().filter(|member| !known.contains(&member.key()));
    others.map(|it| (it.name().into_owned(), it.to_value(&Repairs::new()))).collect()
}

fn joined(parts: impl IntoIterator<Item = Value>) -> Value {
    let objects = parts.into_iter().filter_map(|part| match part {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(objects.flatten().collect())
}

/// What a table without a `server_list` says in some way once it has one.
const CARRIED: &[Key] = {
    use Key::*;
    &[
        None,
        Version,
        Status,
        ServerCount,
        ServerList,
        ServerId,
        ServerIp,
        Device,
        DeviceId,
        DeviceIp,
        RankId,
        SuperDeviceId,
        SuperPodId,
        SuperPodList,
        GroupCount,
        GroupList,
        DeviceCount,
        InstanceCount,
        InstanceList,
        Devices,
        DeviceNum,
        ServerNum,
        NodeList,
        NodeAddr,
        Ranks,
        RankIp,
        Sdid,
        PrefillDeviceList,
        DecodeDeviceList,
        ClusterId,
        ServerGroupList,
    ]
};

fn find_left_out(node: Node, found: &mut IndexSet<String>) {
    for child in node.children() {
        match CARRIED.contains(&child.key()) {
            true => find_left_out(child, found),
            false => drop(found.insert(child.name().into_owned())),
        }
    }
}

/// A rank of version 1.1 may use its host's NIC, and a worker on A3 has its virtual NIC's address.
/// As a `device_ip`, either would make the device's links fail.
fn has_other_nic(device: &layout::Device, server: &layout::Server, dialect: Dialect) -> bool {
    match dialect {
        Dialect::V11 => device.address_text().is_some_and(|address| address == server.name()),
        Dialect::PrefillDecode => device.node.get(Key::SuperDeviceId).is_some(),
        _ => false,
    }
}

pub fn pretty(table: &Value) -> String {
    crate::report::json::render(table).unwrap_or_default()
}

impl Table {
    /// The layout has passed the rules, unless for its rank numbers.
    pub fn of(layout: &Layout) -> Result<Self, String> {
        if layout.dialect == Dialect::V20 {
            return Err(
                "a version 2.0 table names no servers, and Ascend 950 reads no other".into()
            );
        }
        let servers = layout.servers_by_rank().into_iter().map(|it| Server::of(it, layout.dialect));
        let mut table = Self { servers: servers.try_collect()?, ..Self::default() };
        if layout.dialect.has_server_list() {
            let own =
                [Key::Version, Key::Status, Key::ServerCount, Key::ServerList, Key::SuperPodList];
            table.fields = fields_but(layout.root, &own);
            let pod = |pod: Node| {
                let id = pod.text_of(Key::SuperPodId)?.into_owned();
                Some((id, fields_but(pod, &[Key::SuperPodId, Key::ServerList])))
            };
            table.pod_fields = layout.root.objects(Key::SuperPodList).filter_map(pod).collect();
            let member = |member: Node| {
                let id = member.text_of(Key::ServerId)?.into_owned();
                Some((id, fields_but(member, &[Key::ServerId])))
            };
            let pods = layout.root.objects(Key::SuperPodList);
            let members = pods.flat_map(|pod| pod.objects(Key::ServerList));
            table.member_fields = members.filter_map(member).collect();
            table.was_v12 = layout.dialect == Dialect::V12;
        } else {
            let mut keys = IndexSet::new();
            find_left_out(layout.root, &mut keys);
            let keys = excerpt(&keys.iter().join(", "), 300);
            table.notes.extend((!keys.is_empty()).then(|| format!("left out: {keys}")));
        }
        let loses_address = |server: &layout::Server| {
            server.devices.iter().any(|device| has_other_nic(device, server, layout.dialect))
        };
        if layout.servers.iter().any(loses_address) {
            let note = "addresses that are not those of the devices' own ports are left out; \
                        commdiag rank-table generate reads the right ones";
            table.notes.push(note.into());
        }
        Ok(table)
    }

    /// The simplest that keeps all the data.
    pub fn plain_form(&self) -> Form {
        if self.has_pods() || self.was_v12 { Form::V12 } else { Form::V10 }
    }

    fn has_pods(&self) -> bool {
        self.servers.iter().any(|server| server.pod.is_some())
    }

    /// Server by server, with the servers of each super pod together, as HCCL needs them.
    pub fn renumber(&mut self) {
        let pods: IndexSet<_> = self.servers.iter().map(|it| it.pod.clone()).collect();
        let position = |server: &Server| pods.get_index_of(&server.pod);
        if !self.servers.is_sorted_by_key(position) {
            self.servers.sort_by_key(position);
            self.notes.push("servers were moved, to keep each super pod's ranks together".into());
        }
        let devices = self.servers.iter_mut().flat_map(|server| &mut server.devices);
        devices.zip(0..).for_each(|(device, rank)| device.rank = rank);
    }

    pub fn write(&mut self, form: Form) -> Result<Value, String> {
        let mut version = if self.plain_form() == Form::V12 { "1.2" } else { "1.0" };
        match form {
            Form::PrefillDecode(prefill) => return self.write_workers(prefill),
            Form::Mindie => self.add_container_ips()?,
            Form::V12 => version = "1.2",
            Form::V10 => version = "1.0",
        }
        if version == "1.0" {
            self.drop_pods();
        } else if !self.has_pods() {
            self.notes.push("no super pod is known, so HCCL will treat it like 1.0".into());
        }
        let server = |server: &Server| {
            let device = |Device { id, rank, fields }: &Device| {
                let (id, rank) = (id.to_string(), rank.to_string());
                joined([json!({ "device_id": id }), json!(fields), json!({ "rank_id": rank })])
            };
            let devices = server.devices.iter().map(device).collect_vec();
            joined([
                json!({ "server_id": server.id }),
                json!(server.fields),
                json!({ "device": devices }),
            ])
        };
        let mut table = self.heading(version);
        table["server_list"] = self.servers.iter().map(server).collect();
        if self.has_pods() {
            table["super_pod_list"] = self.pod_list();
        }
        Ok(joined([table, json!(self.fields)]))
    }

    fn heading(&self, version: &str) -> Value {
        let servers = self.servers.len().to_string();
        json!({ "version": version, "status": "completed", "server_count": servers })
    }

    fn pod_list(&self) -> Value {
        let mut members: IndexMap<&String, Vec<Value>> = IndexMap::new();
        for server in &self.servers {
            let fields = self.member_fields.get(&server.id);
            let member = || joined([json!({ "server_id": server.id }), json!(fields)]);
            server.pod.iter().for_each(|pod| members.entry(pod).or_default().push(member()));
        }
        let pod = |(id, members): (&String, Vec<Value>)| {
            joined([
                json!({ "super_pod_id": id, "server_list": members }),
                json!(self.pod_fields.get(id)),
            ])
        };
        members.into_iter().map(pod).collect()
    }

    fn drop_pods(&mut self) {
        let mut loses = self.has_pods();
        for server in &mut self.servers {
            server.pod = None;
            for device in &mut server.devices {
                loses |= device.fields.shift_remove(Key::SuperDeviceId.name()).is_some();
            }
        }
        let note = "version 1.0 has no super pods or SDIDs, so they are left out";
        self.notes.extend(loses.then(|| note.to_owned()));
    }

    fn add_container_ips(&mut self) -> Result<(), String> {
        let (key, mut is_guessed) = (Key::ContainerIp.name(), false);
        for server in self.servers.iter_mut().filter(|server| !server.fields.contains_key(key)) {
            let address = server.address().ok_or_else(|| server.lacks_address("MindIE"))?;
            server.fields.insert(key.to_owned(), address.into());
            is_guessed = true;
        }
        let note =
            "container_ip is the host's address, which suits containers on the host's network";
        self.notes.extend(is_guessed.then(|| note.to_owned()));
        Ok(())
    }

    fn write_workers(&self, prefill: usize) -> Result<Value, String> {
        let mut workers = Vec::new();
        for server in &self.servers {
            let address = server.address().ok_or_else(|| server.lacks_address("vllm-ascend"))?;
            workers.extend(server.devices.iter().map(|device| {
                let place = json!({ "server_id": address, "device_id": device.id.to_string() });
                let more = [
                    (Key::SuperPodId, server.pod.clone()),
                    (Key::ClusterId, Some((device.rank + 1).to_string())),
                ];
                joined([place, json!(device.fields), json!(fields(more))])
            }));
        }
        if !(1..workers.len()).contains(&prefill) {
            let all = workers.len();
            return Err(format!(
                "--prefill {prefill} leaves no device for one of the roles: there are {all}"
            ));
        }
        let decode = workers.split_off(prefill);
        let lists = json!({ "prefill_device_list": workers, "decode_device_list": decode });
        Ok(joined([self.heading("1.2"), lists]))
    }
}

impl Server {
    fn of(server: &layout::Server, dialect: Dialect) -> Result<Self, String> {
        let id = server.name().into_owned();
        let text =
            |node: Node, key| node.text_of(key).map(String::from).filter(|it| !it.is_empty());
        let device = |device: &layout::Device| {
            let node = device.node;
            let address = device.address_text().filter(|_| !has_other_nic(device, server, dialect));
            let fields = match dialect.has_server_list() {
                true => fields_but(node, &[Key::DeviceId, Key::RankId]),
                false => fields([
                    (Key::DeviceIp, address.map(String::from)),
                    (Key::SuperDeviceId, text(node, Key::SuperDeviceId).or(text(node, Key::Sdid))),
                ]),
            };
            let on_cpu =
                || format!("a rank of {id} runs on the CPU, which only version 1.1 can say");
            Ok::<_, String>(Device {
                id: device.id.ok_or_else(on_cpu)?,
                rank: device.rank.unwrap_or(0),
                fields,
            })
        };
        let devices =
            server.devices.iter().sorted_by_key(|it| it.rank).map(device).try_collect()?;
        let fields = match dialect.has_server_list() {
            true => fields_but(server.node, &[Key::ServerId, Key::Device]),
            false => fields([
                (Key::HostIp, text(server.node, Key::NodeAddr)),
                (Key::ContainerIp, text(server.node, Key::ServerIp)),
            ]),
        };
        Ok(Self { id, pod: server.pod.as_deref().map(String::from), fields, devices })
    }

    fn address(&self) -> Option<String> {
        let host_ip = self.fields.get(Key::HostIp.name()).and_then(Value::as_str);
        let is_address = |it: &&str| it.parse().is_ok_and(|it: IpAddr| !it.is_unspecified());
        host_ip.into_iter().chain([&*self.id]).find(is_address).map(String::from)
    }

    fn lacks_address(&self, reader: &str) -> String {
        format!("{reader} needs the address of the server '{}'; give it a host_ip", self.id)
    }
}
