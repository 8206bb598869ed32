//! Ascend rank tables of versions 1.0 and 1.2, read as a list of hosts and devices.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;

use crate::cluster::{InputError, read_text};

/// With room for its quoting, it must fit one message to an agent.
const MAX_BYTES: usize = 3 << 20;

#[derive(Debug)]
pub struct RankTable {
    pub path: PathBuf,
    /// As HCCL is to read it.
    pub text: String,
    /// In rank order.
    pub servers: Vec<Server>,
}

#[derive(Debug)]
pub struct Server {
    pub host: String,
    /// Physical numbers, in rank order.
    pub devices: Vec<usize>,
}

#[derive(Deserialize)]
struct Table {
    server_list: Vec<ServerEntry>,
}

#[derive(Deserialize)]
struct ServerEntry {
    server_id: String,
    host_ip: Option<String>,
    device: Vec<DeviceEntry>,
}

#[derive(Deserialize)]
struct DeviceEntry {
    device_id: Number,
    rank_id: Number,
}

/// HCCL takes numbers only as strings.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Number(usize);

impl TryFrom<String> for Number {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
            .map(Self)
            .map_err(|_| format!("'{}' is not a number", crate::text::excerpt(&text, 40)))
    }
}

impl RankTable {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let text = read_text(path)?;
        let refuse = |cause: String| InputError::new(path.display(), cause);
        if text.len() > MAX_BYTES {
            return Err(refuse(format!("larger than the limit of {} MiB", MAX_BYTES >> 20)));
        }
        let mut table: Table = serde_json::from_str(&text).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            InputError::at_line(
                path,
                error.line() as u64,
                format!("not a rank table of version 1.0 or 1.2: {cause}"),
            )
        })?;
        table
            .server_list
            .iter_mut()
            .for_each(|server| server.device.sort_by_key(|device| device.rank_id.0));
        table
            .server_list
            .sort_by_key(|server| server.device.first().map(|device| device.rank_id.0));

        let ranks = table
            .server_list
            .iter()
            .flat_map(|server| &server.device)
            .map(|device| device.rank_id.0);
        if let Some((expected, found)) =
            ranks.enumerate().find(|(expected, found)| expected != found)
        {
            let rule = "ranks must run from 0 without a gap or repeat, server by server";
            return Err(refuse(format!("rank_id {found} stands where {expected} belongs: {rule}")));
        }
        let server = |entry: ServerEntry| {
            let devices = entry.device.iter().map(|device| device.device_id.0).collect_vec();
            if devices.is_empty() || !devices.iter().all_unique() {
                return Err(refuse(format!(
                    "server {} lists no device, or one twice",
                    entry.server_id
                )));
            }
            // server_id is only a label, though most tables use the host's address or name.
            let host = entry.host_ip.filter(|address| address.parse::<IpAddr>().is_ok());
            Ok(Server { host: host.unwrap_or(entry.server_id), devices })
        };
        let servers: Vec<Server> = table.server_list.into_iter().map(server).try_collect()?;
        // A bare number would be taken for an IPv4 address.
        let is_label = |server: &&Server| server.host.bytes().all(|byte| byte.is_ascii_digit());
        if let Some(server) =
            servers.iter().find(is_label).or(servers.iter().duplicates_by(|it| &it.host).next())
        {
            return Err(refuse(format!(
                "'{}' does not name one host; give each server its own host_ip",
                server.host
            )));
        }
        Ok(Self { path: path.to_owned(), text, servers })
    }
}
