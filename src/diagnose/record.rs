//! Everything that a run has observed so far. A report can be made from it at any moment.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::LinkResults;
use super::bench::Timings;
use super::preflight::Audit;
use super::topology::Topology;
use super::trouble::HostTrouble;
use crate::cluster::{HostFailure, Target};
use crate::protocol::{
    BackendKind, Counters, Exit, Facts, Fault, FaultKind, Interface, Inventory, Library, Phase,
    ScriptFailure,
};
use crate::report::{CommunicatorReport, Finding, Part, Severity};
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
    pub links: LinkResults,
    pub audit: Audit,
    /// What the audit found, where tests follow it.
    pub audited: Vec<Finding>,
    /// Ranks that an earlier stage has blamed.
    pub set_aside: BTreeSet<Rank>,
    /// For a bundle. Those with no rank are of the processes that described a host.
    pub logs: BTreeMap<(HostId, Option<Rank>), String>,
    pub timings: Timings,
    pub communicators: Vec<CommunicatorReport>,
    /// From the test of the addresses that the library chose for its bootstrap.
    pub bootstrap_findings: Vec<Finding>,
    /// About processes that someone else started.
    pub crew_findings: Vec<Finding>,
    /// What was asked for and could not be done, each with the way to do it.
    pub undone: Vec<(String, &'static str)>,
    /// The checks that the library or chip cannot run, each with the reason.
    pub skipped: BTreeSet<String>,
}

pub struct HostRecord {
    pub target: Target,
    pub launcher: Option<&'static str>,
    pub connected_in: Option<Duration>,
    pub facts: Option<Result<Facts, ScriptFailure>>,
    pub failure: Option<HostFailure>,
    pub survey: Survey,
    /// The phase in which the survey failed.
    pub surveyed_to: Option<Phase>,
    /// A finding says why.
    pub left_out: bool,
    pub counters_after: Option<Counters>,
}

/// What the vendor's library says about a host, as far as it got.
#[derive(Default)]
pub struct Survey {
    pub library: Option<Library>,
    /// Where it would listen for its peers.
    pub bootstrap: Option<IpAddr>,
    pub inventory: Option<Arc<Inventory>>,
}

impl HostRecord {
    /// The facts of a host that can take part.
    pub fn usable(&self) -> Option<&Facts> {
        self.facts.as_ref()?.as_ref().ok().filter(|_| self.failure.is_none() && !self.left_out)
    }

    pub fn interface_with(&self, address: IpAddr) -> Option<&Interface> {
        let facts = self.facts.as_ref()?.as_ref().ok()?;
        facts.interfaces.iter().find(|it| it.addresses.contains(&address))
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
    /// The device that it would have had.
    pub unseated: Option<Box<Part>>,
}

impl RankRecord {
    pub fn new(host: HostId, phase: Phase) -> Self {
        let (times, held_up) = (BTreeMap::new(), Vec::new());
        Self {
            host,
            phase,
            times,
            fault: None,
            held_up,
            waited: false,
            caveat: None,
            unseated: None,
        }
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
    /// A later attempt passed.
    pub recovered: bool,
}

impl Record {
    pub fn new(targets: &[Target]) -> Self {
        let host = |target: &Target| HostRecord {
            target: target.clone(),
            launcher: None,
            connected_in: None,
            facts: None,
            failure: None,
            survey: Survey::default(),
            surveyed_to: None,
            left_out: false,
            counters_after: None,
        };
        Self {
            backend: BackendKind::Tcp,
            hosts: targets.iter().map(host).collect(),
            ranks: Vec::new(),
            topology: Topology::default(),
            troubles: Vec::new(),
            peerless: Vec::new(),
            breakdowns: Vec::new(),
            links: LinkResults::default(),
            audit: Audit::default(),
            audited: Vec::new(),
            set_aside: BTreeSet::new(),
            logs: BTreeMap::new(),
            timings: Timings::default(),
            communicators: Vec::new(),
            bootstrap_findings: Vec::new(),
            crew_findings: Vec::new(),
            undone: Vec::new(),
            skipped: BTreeSet::new(),
        }
    }

    pub fn met_only_held_devices(&self) -> bool {
        let is_held = |fault: &RankFault| {
            matches!(fault, RankFault::Failed(Fault { kind: FaultKind::DeviceHeld, .. }))
        };
        let faults = self.ranks.iter().filter_map(|rank| rank.fault.as_ref());
        faults.map(is_held).all_equal_value() == Ok(true)
            && self.breakdowns.iter().all(|breakdown| !breakdown.is_corrupt())
            && self.links.findings(self).iter().all(|it| it.severity != Severity::Error)
    }

    /// Back to where the ranks had just been placed.
    pub fn forget_test(&mut self) {
        let Self { backend, hosts, mut ranks, topology, troubles, audit, audited, logs, .. } =
            std::mem::replace(self, Self::new(&[]));
        for rank in topology.seats.keys() {
            ranks[rank.0] = RankRecord::new(ranks[rank.0].host, Phase::Device);
        }
        *self = Self {
            backend,
            hosts,
            ranks,
            topology,
            troubles,
            audit,
            audited,
            logs,
            ..Self::new(&[])
        };
    }

    /// Whether neither the rank nor its host has failed.
    pub fn is_alive(&self, rank: Rank) -> bool {
        let record = &self.ranks[rank.0];
        record.fault.is_none() && self.hosts[record.host.0].failure.is_none()
    }

    /// Whether the rank is alive, has a device, and is still in the run.
    pub fn is_fit(&self, rank: Rank) -> bool {
        self.is_alive(rank)
            && self.topology.seats.contains_key(&rank)
            && !self.set_aside.contains(&rank)
    }

    pub fn fit_ranks(&self) -> Vec<Rank> {
        self.topology.seats.keys().copied().filter(|&rank| self.is_fit(rank)).collect()
    }

    /// Ranks are numbered host by host.
    pub fn ranks_on(&self, host: HostId) -> impl Iterator<Item = Rank> + Clone + use<> {
        let after = |host: usize| self.ranks.partition_point(|rank| rank.host.0 < host);
        (after(host.0)..after(host.0 + 1)).map(Rank)
    }
}
