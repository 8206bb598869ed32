//! A cluster that is described in YAML, for a table made without contacting it.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::key::Key;
use super::table::{Device, Server, Table, fields};
use crate::input::{InputError, read_yaml};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    servers: Vec<ServerEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ServerEntry {
    #[serde(alias = "server_id", alias = "name")]
    id: String,
    host_ip: Option<String>,
    container_ip: Option<String>,
    #[serde(alias = "super_pod_id")]
    super_pod: Option<String>,
    /// Of devices 0, 1 and so on.
    #[serde(default)]
    device_ips: Vec<String>,
    #[serde(default, alias = "device")]
    devices: Vec<DeviceEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceEntry {
    #[serde(alias = "device_id")]
    id: u32,
    #[serde(alias = "device_ip")]
    ip: Option<String>,
    #[serde(alias = "super_device_id")]
    sdid: Option<String>,
}

/// Whether the file has `servers`. Any other is the config that all commands take.
pub fn is_one(path: &Path) -> Result<bool, InputError> {
    #[derive(Default, Deserialize)]
    struct Keys {
        servers: Option<IgnoredAny>,
    }
    read_yaml(path).map(|keys: Keys| keys.servers.is_some())
}

/// `wanted` picks the same devices of every server, in that order.
pub fn read(path: &Path, wanted: Option<&[usize]>) -> Result<Table, InputError> {
    let Description { servers } = read_yaml(path)?;
    let servers: Result<_, _> = servers.into_iter().map(|entry| entry.server(wanted)).collect();
    let servers = servers.map_err(|cause| InputError::new(path.display(), cause))?;
    let mut table = Table { servers, ..Table::default() };
    table.renumber();
    Ok(table)
}

impl ServerEntry {
    fn server(self, wanted: Option<&[usize]>) -> Result<Server, String> {
        let Self { id, host_ip, container_ip, super_pod, device_ips, mut devices } = self;
        if device_ips.is_empty() == devices.is_empty() {
            return Err(format!("the server '{id}' needs either devices or device_ips"));
        }
        devices.extend((0..).zip(device_ips).map(|(id, ip)| DeviceEntry {
            id,
            ip: Some(ip),
            sdid: None,
        }));
        let find = |&number: &usize| {
            let found = devices.iter().find(|device| device.id as usize == number);
            found.ok_or_else(|| format!("the server '{id}' has no device {number}"))
        };
        let chosen: Vec<_> = match wanted {
            Some(wanted) => wanted.iter().map(find).try_collect()?,
            None => devices.iter().collect(),
        };
        let device = |DeviceEntry { id, ip, sdid }: &DeviceEntry| {
            let fields = fields([(Key::DeviceIp, ip.clone()), (Key::SuperDeviceId, sdid.clone())]);
            Device { id: *id, rank: 0, fields }
        };
        let fields = fields([(Key::HostIp, host_ip), (Key::ContainerIp, container_ip)]);
        Ok(Server { id, pod: super_pod, fields, devices: chosen.into_iter().map(device).collect() })
    }
}
