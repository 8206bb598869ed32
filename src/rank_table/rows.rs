//! A table as one row for each rank. It may have faults.

use serde::Serialize;

use super::dialect::Dialect;
use super::json::Node;
use super::key::Key;
use super::layout::{Device, Layout, Server};

#[derive(Serialize)]
pub struct Row {
    rank: Option<u32>,
    /// In version 2.0, the `net_instance_id` of the lowest layer.
    server: Option<String>,
    host_ip: Option<String>,
    device: Option<u32>,
    address: Option<String>,
    super_pod: Option<String>,
    sdid: Option<String>,
    role: Option<&'static str>,
}

impl Row {
    pub const HEADINGS: [&str; 8] =
        [">Rank", "Server", "Host IP", ">Device", "Address", "Pod", ">SDID", "Role"];

    pub fn cells(self) -> Vec<Option<String>> {
        let Self { rank, server, host_ip, device, address, super_pod, sdid, role } = self;
        let number = |number: Option<u32>| number.map(|it| it.to_string());
        vec![
            number(rank),
            server,
            host_ip,
            number(device),
            address,
            super_pod,
            sdid,
            role.map(String::from),
        ]
    }

    /// In rank order.
    pub fn all_of(layout: &Layout) -> Vec<Self> {
        let prefill = layout.root.get(Key::PrefillDeviceList).map(|list| list.span().range());
        let row = |server: &Server, device: &Device| {
            let text = |node: Node, key| node.text_of(key).map(String::from);
            let level = device.node.objects(Key::LevelList).next();
            let first_address = || text(level?.objects(Key::RankAddrList).next()?, Key::Addr);
            let is_prefill =
                prefill.as_ref().is_some_and(|it| it.contains(&device.node.span().range().start));
            let role = if is_prefill { "prefill" } else { "decode" };
            Self {
                rank: device.rank,
                server: server
                    .id
                    .map(|_| server.name().into())
                    .or_else(|| text(level?, Key::NetInstanceId)),
                host_ip: server.host_ip().filter(|it| *it != server.name()).map(String::from),
                device: device.id,
                address: device.address_text().map(String::from).or_else(first_address),
                super_pod: server.pod.as_deref().map(String::from),
                sdid: text(device.node, Key::SuperDeviceId)
                    .or_else(|| text(device.node, Key::Sdid)),
                role: (layout.dialect == Dialect::PrefillDecode).then_some(role),
            }
        };
        let rows = layout
            .servers
            .iter()
            .flat_map(|it| it.devices.iter().map(move |device| row(it, device)));
        let mut rows: Vec<Self> = rows.collect();
        rows.sort_by_key(|row| (row.rank.is_none(), row.rank));
        rows
    }
}
