//! One host as the user described it, and the ordered list of them.

use std::collections::{HashMap, HashSet};
use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use serde::Serialize;

use crate::text::excerpt;

pub const MAX_HOSTS: usize = 16_384;
pub const MAX_RANKS_PER_HOST: usize = 512;
pub const MAX_NAME_LENGTH: usize = 253;
/// With repeats. A short line can name thousands of hosts, so the size of a file is no bound.
const MAX_EXCLUSIONS: usize = 16 * MAX_HOSTS;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Host {
    /// Spelt as the user gave it. It holds no character that a shell or ssh would act on.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<usize>,
}

impl Host {
    pub fn named(name: &str) -> Result<Self, String> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let (address, zone) = name.split_once('%').unwrap_or((name, ""));
        let is_ipv6 = address.parse::<Ipv6Addr>().is_ok() && zone.chars().all(plain);
        let refuse = |why: &str| Err(format!("'{}' is not a host name: {why}", excerpt(name, 60)));
        match name.chars().find(|&c| !plain(c)) {
            _ if name.len() > MAX_NAME_LENGTH => refuse("it is too long"),
            Some(c) if !is_ipv6 => refuse(&format!("it contains {c:?}")),
            _ if name.is_empty() => Err("a host name is missing".to_owned()),
            _ if name.starts_with(['-', '.']) => refuse("it must start with a letter or digit"),
            _ => Ok(Self { name: name.to_owned(), user: None, port: None, ranks: None }),
        }
    }

    pub fn localhost() -> Self {
        Self { name: "localhost".to_owned(), user: None, port: None, ranks: None }
    }

    /// Whether this is the machine that commdiag runs on, reached without logging in.
    pub fn is_local(&self) -> bool {
        self.key() == "localhost" && self.user.is_none() && self.port.is_none()
    }

    /// Host names are the same in any case.
    pub fn key(&self) -> String {
        self.name.to_ascii_lowercase()
    }
}

pub fn check_user(user: &str) -> Result<String, String> {
    let plain = user.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
    match plain && (1..=MAX_NAME_LENGTH).contains(&user.len()) && !user.starts_with('-') {
        true => Ok(user.to_owned()),
        false => Err(format!("'{}' is not a user name", excerpt(user, 60))),
    }
}

pub fn parse_port(text: &str) -> Result<u16, String> {
    let port = text.parse::<NonZeroU16>().map(NonZeroU16::get);
    port.map_err(|_| format!("'{}' is not a port from 1 to 65535", excerpt(text, 60)))
}

pub fn parse_ranks(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|ranks| (1..=MAX_RANKS_PER_HOST).contains(ranks)).ok_or_else(|| {
        format!("'{}' is not a number of ranks from 1 to {MAX_RANKS_PER_HOST}", excerpt(text, 60))
    })
}

/// Hosts in the order first seen. A host that is listed again gains ranks, as in a PBS node file.
#[derive(Clone, Debug, Default)]
pub struct HostList {
    hosts: Vec<Host>,
    positions: HashMap<String, usize>,
    excluded: HashSet<String>,
    exclusions: usize,
    counts_by_repeating: bool,
}

impl HostList {
    pub fn add(&mut self, host: Host) -> Result<(), String> {
        let Some(&position) = self.positions.get(&host.key()) else {
            if self.hosts.len() == MAX_HOSTS {
                return Err(format!("more than the limit of {MAX_HOSTS} hosts"));
            }
            self.positions.insert(host.key(), self.hosts.len());
            self.hosts.push(host);
            return Ok(());
        };
        let first = &mut self.hosts[position];
        if (&first.user, first.port) != (&host.user, host.port) {
            return Err(format!("{} is listed twice, with different users or ports", host.name));
        }
        let ranks = first.ranks.unwrap_or(1) + host.ranks.unwrap_or(1);
        if ranks > MAX_RANKS_PER_HOST {
            return Err(format!("{} has more than {MAX_RANKS_PER_HOST} ranks", host.name));
        }
        first.ranks = Some(ranks);
        self.counts_by_repeating |= host.ranks.is_none();
        Ok(())
    }

    pub fn exclude(&mut self, hosts: &[Host]) -> Result<(), String> {
        self.exclusions += hosts.len();
        if self.exclusions > MAX_EXCLUSIONS {
            return Err(format!("more than the limit of {MAX_EXCLUSIONS} hosts are left out"));
        }
        self.excluded.extend(hosts.iter().map(Host::key));
        Ok(())
    }

    pub fn contains(&self, host: &Host) -> bool {
        self.positions.contains_key(&host.key())
    }

    pub fn into_hosts(mut self) -> Vec<Host> {
        self.hosts.retain(|host| !self.excluded.contains(&host.key()));
        if self.counts_by_repeating {
            self.hosts.iter_mut().for_each(|host| host.ranks = host.ranks.or(Some(1)));
        }
        self.hosts
    }
}
