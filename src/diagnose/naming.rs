//! How findings and reports name hosts, ranks and their hardware.

use itertools::Itertools;

use super::Record;
use crate::hostlist::compress;
use crate::protocol::Transport;
use crate::report::{Blame, BlameKind, LinkEnd, Part};
use crate::text::number_ranges;
use crate::units::{HostId, Link, Rank};

impl Record {
    pub fn name(&self, host: HostId) -> &str {
        &self.hosts[host.0].target.host.name
    }

    pub fn host_of(&self, rank: Rank) -> &str {
        self.name(self.ranks[rank.0].host)
    }

    /// `node[01-03,05]`, for ranks in order.
    pub fn hosts_of(&self, ranks: &[Rank]) -> String {
        compress(ranks.iter().map(|&rank| self.host_of(rank)).dedup())
    }

    pub fn part(&self, rank: Rank) -> Part {
        let seated = self.topology.seats.get(&rank).map(|seat| &seat.part);
        seated.or(self.ranks[rank.0].unseated.as_deref()).cloned().unwrap_or_default()
    }

    /// The host's name, and which of its ranks where it has several.
    pub fn label(&self, rank: Rank) -> String {
        let host = self.host_of(rank);
        match self.part(rank).device {
            Some(device) => format!("{host} {} {device}", self.backend.device_noun()),
            None if self.ranks_on(self.ranks[rank.0].host).count() == 1 => host.to_owned(),
            None => format!("{host} #{rank}"),
        }
    }

    /// `ranks 0-2,4 (node[01-03,05])`, or `rank 3 (node01 GPU 3)`.
    pub fn describe(&self, ranks: impl IntoIterator<Item = Rank>) -> String {
        match ranks.into_iter().sorted().dedup().collect_vec().as_slice() {
            &[rank] if self.part(rank).device.is_some() => {
                format!("rank {rank} ({})", self.label(rank))
            }
            &[rank] => format!("rank {rank} ({})", self.host_of(rank)),
            ranks => format!(
                "ranks {} ({})",
                number_ranges(ranks.iter().map(|rank| rank.0), 0),
                self.hosts_of(ranks)
            ),
        }
    }

    /// Some ranks of one host, by their hardware: `node03 on data0`, or `node03 GPU 2 (rank 18)`.
    pub fn describe_parts(&self, ranks: &[Rank]) -> String {
        let (host, parts) =
            (self.host_of(ranks[0]), ranks.iter().map(|&rank| self.part(rank)).collect_vec());
        match (parts[0].device, ranks) {
            (Some(_), [rank]) => format!("{} (rank {rank})", self.label(*rank)),
            (Some(_), _) => {
                let devices = number_ranges(parts.iter().filter_map(|part| part.device), 0);
                format!("{host} {}s {devices}", self.backend.device_noun())
            }
            (None, _) => format!(
                "{host} on {}",
                parts.iter().filter_map(|part| part.nic.as_ref()).unique().join(", ")
            ),
        }
    }

    /// Blames the accelerators of `ranks` where those are only some of one host's, else the hosts.
    pub fn blame(&self, ranks: &[Rank]) -> Blame {
        let hosts = ranks.iter().map(|&rank| self.host_of(rank).to_owned()).unique().collect_vec();
        let is_some_devices = |&first: &Rank| {
            hosts.len() == 1
                && self.part(first).device.is_some()
                && (ranks.len() == 1
                    || ranks.len() < self.ranks_on(self.ranks[first.0].host).count())
        };
        Blame {
            place: None,
            kind: if ranks.first().is_some_and(is_some_devices) {
                BlameKind::Device
            } else {
                BlameKind::Host
            },
            direction: None,
            ranks: ranks.to_vec(),
            part: ranks.iter().map(|&rank| self.part(rank)).all_equal_value().unwrap_or_default(),
            hosts,
        }
    }

    pub fn blame_link(&self, link: Link) -> Blame {
        let ranks = vec![link.from, link.to];
        let hosts = ranks.iter().map(|&rank| self.host_of(rank).to_owned()).collect();
        Blame { kind: BlameKind::Link, hosts, ranks, ..Blame::default() }
    }

    pub fn link_end(&self, rank: Rank, transport: Option<Transport>) -> LinkEnd {
        LinkEnd {
            host: self.host_of(rank).to_owned(),
            rank,
            part: self.part(rank),
            transport: transport.as_ref().map(Transport::to_string),
            medium: transport.map(|transport| transport.medium),
        }
    }
}
