//! A table of any dialect as a list of hosts and devices.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::layout::{self, Layout};
use super::{Dialect, Options, Review, Source, Table, review};
use crate::hostlist::Host;
use crate::input::InputError;
use crate::protocol::npus::Parcel;
use crate::text::excerpt;

#[derive(Debug)]
pub struct RankTable {
    pub path: PathBuf,
    /// As HCCL is to read it: in version 1.0 or 1.2, whatever the file's dialect.
    pub parcel: Parcel,
    /// In rank order.
    pub servers: Vec<Server>,
}

#[derive(Debug)]
pub struct Server {
    pub host: String,
    /// Physical numbers, in rank order.
    pub devices: Vec<usize>,
}

impl RankTable {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let source = Source::read(path)?;
        let read = |layout: &Layout, review: &Review| {
            (!review.has_errors()).then(|| Self::of(path, layout))
        };
        let (review, table) = review(&source, &Options::default(), read);
        if let Some(table) = table.flatten() {
            return table.map_err(|cause| InputError::new(path.display(), cause));
        }
        let (line, title) = review.first_error().unwrap_or_default();
        let cause = format!("{title}; commdiag rank-table validate shows every fault");
        Err(match line {
            Some(line) => InputError::at_line(path, line as u64, cause),
            None => InputError::new(path.display(), cause),
        })
    }

    fn of(path: &Path, layout: &Layout) -> Result<Self, String> {
        let servers = Server::all_of(layout)?;
        let text = match layout.dialect.has_server_list() {
            true => layout.root.raw().to_owned(),
            false => {
                let mut table = Table::of(layout)?;
                table.write(table.plain_form())?.to_string()
            }
        };
        let parcel = Parcel::pack(&text).map_err(|error| error.to_string())?;
        Ok(Self { path: path.to_owned(), parcel, servers })
    }
}

impl Server {
    /// Of a table without errors.
    pub fn all_of(layout: &Layout) -> Result<Vec<Self>, String> {
        let server = |(host, server): (String, &layout::Server)| {
            let devices = server.devices.iter().sorted_by_key(|device| device.rank).collect_vec();
            if devices.iter().tuple_windows().any(|(a, b)| a.rank.map(|it| it + 1) != b.rank) {
                return Err(format!("the ranks of {host} are interleaved with another server's"));
            }
            let ids = devices.iter().map(|device| device.id.map(|id| id as usize));
            match ids.collect() {
                Some(devices) => Ok(Self { host, devices }),
                None => Err(format!("a rank of {host} runs on the CPU, with no device")),
            }
        };
        hosts_of(layout)?.into_iter().zip(layout.servers_by_rank()).map(server).collect()
    }
}

/// Where to log in to each server, in rank order. The table may have faults.
pub fn hosts_of(layout: &Layout) -> Result<Vec<String>, String> {
    if layout.dialect == Dialect::V20 || layout.servers.is_empty() {
        return Err(format!("this {} table names no hosts", layout.dialect));
    }
    let hosts = layout.servers_by_rank().iter().map(|it| it.host().into_owned()).collect_vec();
    // A bare number would be taken for an IPv4 address, and 0.0.0.0 for this machine.
    let is_label = |host: &&String| {
        let is_number = host.bytes().all(|byte| byte.is_ascii_digit());
        is_number || ["0.0.0.0", "::"].contains(&host.as_str()) || Host::named(host).is_err()
    };
    let repeat = || hosts.iter().duplicates_by(|host| host.to_ascii_lowercase()).next();
    match hosts.iter().find(is_label).or_else(repeat) {
        Some(host) => Err(format!(
            "'{}' does not name one host; give each server its own host_ip",
            excerpt(host, 60)
        )),
        None => Ok(hosts),
    }
}
