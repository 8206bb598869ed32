//! Everything that a run has observed so far. A report can be made from it at any moment.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use super::Inquiry;
use super::topology::Topology;
use super::trouble::HostTrouble;
use crate::cluster::hostlist::compress;
use crate::cluster::{HostFailure, Target};
use crate::protocol::{BackendKind, Exit, Facts, Fault, Phase, ScriptFailure};
use crate::report::Part;
use crate::text::number_ranges;
use crate::units::{HostId, Rank};

pub struct Record {
    pub backend: BackendKind,
    pub hosts: Vec<HostRecord>,
    pub ranks: Vec<RankRecord>,
    pub topology: Topology,
    /// Found while placing the ranks.
    pub troubles: Vec<HostTrouble>,
    /// Ranks with nobody to exchange data with.
    pub peerless: Vec<Rank>,
    pub breakdowns: Vec<Breakdown>,
    pub inquiries: Vec<Inquiry>,
}

pub struct HostRecord {
    pub target: Target,
    pub launcher: Option<&'static str>,
    pub connected_in: Option<Duration>,
    pub facts: Option<Result<Facts, ScriptFailure>>,
    pub failure: Option<HostFailure>,
}

impl HostRecord {
    /// The facts of a host that can take part.
    pub fn usable(&self) -> Option<&Facts> {
        self.facts.as_ref()?.as_ref().ok().filter(|_| self.failure.is_none())
    }
}

pub struct RankRecord {
    pub host: HostId,
    /// The phase that it is in, or last was.
    pub phase: Phase,
    pub times: BTreeMap<Phase, Duration>,
    pub fault: Option<RankFault>,
    /// The ranks that this one's fault, or its host's, held up.
    pub held_up: Vec<Rank>,
    /// Its last steps were cut short by a fault that was not its own.
    pub waited: bool,
    pub caveat: Option<String>,
}

impl RankRecord {
    pub fn new(host: HostId, phase: Phase) -> Self {
        let (times, held_up) = (BTreeMap::new(), Vec::new());
        Self { host, phase, times, fault: None, held_up, waited: false, caveat: None }
    }
}

/// A fault that is the rank's own, whatever its peers did.
pub enum RankFault {
    Died {
        exit: Exit,
        output: Vec<String>,
    },
    Frozen,
    /// It still ran, and had no peer to wait for.
    Overdue(Duration),
    Failed(Fault),
}

/// A handshake that failed although every rank was alive.
pub struct Breakdown {
    pub phase: Phase,
    pub members: Vec<Rank>,
    pub faults: Vec<(Rank, Fault)>,
    /// The links were tested next, and showed the cause.
    pub explained: bool,
}

impl Record {
    pub fn new(targets: &[Target]) -> Self {
        let host = |target: &Target| HostRecord {
            target: target.clone(),
            launcher: None,
            connected_in: None,
            facts: None,
            failure: None,
        };
        Self {
            backend: BackendKind::Tcp,
            hosts: targets.iter().map(host).collect(),
            ranks: Vec::new(),
            topology: Topology::default(),
            troubles: Vec::new(),
            peerless: Vec::new(),
            breakdowns: Vec::new(),
            inquiries: Vec::new(),
        }
    }

    /// Whether the rank has a device, and neither it nor its host has failed.
    pub fn is_fit(&self, rank: Rank) -> bool {
        let record = &self.ranks[rank.0];
        record.fault.is_none()
            && self.hosts[record.host.0].failure.is_none()
            && self.topology.seats.contains_key(&rank)
    }

    pub fn fit_ranks(&self) -> Vec<Rank> {
        self.topology.seats.keys().copied().filter(|&rank| self.is_fit(rank)).collect()
    }

    /// Ranks are numbered host by host.
    pub fn ranks_on(&self, host: HostId) -> impl Iterator<Item = Rank> + Clone + use<> {
        let after = |host: usize| self.ranks.partition_point(|rank| rank.host.0 < host);
        (after(host.0)..after(host.0 + 1)).map(Rank)
    }

    pub fn name(&self, host: HostId) -> &str {
        &self.hosts[host.0].target.host.name
    }

    pub fn host_of(&self, rank: Rank) -> &str {
        self.name(self.ranks[rank.0].host)
    }

    /// The host's name, with the rank's number where the host has several.
    pub fn label(&self, rank: Rank) -> String {
        match self.ranks_on(self.ranks[rank.0].host).count() {
            1 => self.host_of(rank).to_owned(),
            _ => format!("{} #{rank}", self.host_of(rank)),
        }
    }

    /// `ranks 0-2,4 (node[01-03,05])`.
    pub fn describe(&self, ranks: impl IntoIterator<Item = Rank>) -> String {
        let ranks = ranks.into_iter().sorted().dedup().collect_vec();
        let numbers = number_ranges(ranks.iter().map(|rank| rank.0), 0);
        let hosts = compress(ranks.iter().map(|&rank| self.host_of(rank)).dedup());
        format!("{} {numbers} ({hosts})", if ranks.len() == 1 { "rank" } else { "ranks" })
    }

    pub fn part(&self, rank: Rank) -> Part {
        self.topology.seats.get(&rank).map(|seat| seat.part.clone()).unwrap_or_default()
    }
}
