//! Where one check writes what it found. A host that it says nothing about has passed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::{Cluster, Host};
use crate::diagnose::trouble::{HostTrouble, Trouble};
use crate::protocol::audit::{Reading, State, Unknown};
use crate::report::{
    CheckOutcome, CheckReport, CheckStatus, Code, Drift, Part, Severity, SharedValue,
};
use crate::text::excerpt;
use crate::units::HostId;

#[derive(Default)]
pub struct Sheet {
    pub troubles: Vec<HostTrouble>,
    pub unknown: BTreeMap<HostId, Unknown>,
    pub drift: Vec<Drift>,
    exempt: HashMap<HostId, &'static str>,
    worst: HashMap<HostId, (Severity, Code)>,
}

impl Sheet {
    /// Without the reading, the check has not run on this host.
    pub fn read<'r, T>(&mut self, host: &Host, reading: &'r Reading<T>) -> Option<&'r T> {
        reading.as_ref().map_err(|why| self.cannot(host, why.clone())).ok()
    }

    /// Each host that has this part of its state.
    pub fn each<'c, 'a, T>(
        &mut self,
        cluster: &'c Cluster<'a>,
        part: impl Fn(&'a State) -> &'a Reading<T>,
    ) -> Vec<(&'c Host<'a>, &'a T)> {
        let hosts = cluster.hosts.iter();
        hosts.filter_map(|host| Some((host, self.read(host, part(host.state))?))).collect()
    }

    pub fn cannot(&mut self, host: &Host, why: Unknown) {
        let known = self.unknown.entry(host.id).or_insert(why.clone());
        if matches!(known, Unknown::OutOfReach(_)) {
            *known = why;
        }
    }

    /// If `is_exempt`, the check cannot matter to this host, for this reason.
    pub fn exempts(&mut self, host: &Host, is_exempt: bool, why: &'static str) -> bool {
        if is_exempt {
            self.exempt.entry(host.id).or_insert(why);
        }
        is_exempt
    }

    /// For a check that compares hosts, or needs a peer.
    pub fn lacks_peers(&mut self, cluster: &Cluster) -> bool {
        if let [host] = &cluster.hosts[..]
            && !self.exempts(host, cluster.is_one_host(), "there is only one host")
        {
            self.cannot(host, Unknown::Blocked("no other host was audited".to_owned()));
        }
        cluster.hosts.len() < 2
    }

    pub fn flag(
        &mut self,
        host: &Host,
        trouble: Trouble,
        evidence: impl IntoIterator<Item = String>,
    ) {
        self.add(trouble.on(host.id, evidence.into_iter().collect()));
    }

    pub fn flag_part(
        &mut self,
        host: &Host,
        part: Part,
        trouble: Trouble,
        evidence: impl IntoIterator<Item = String>,
    ) {
        self.add(trouble.on(host.id, evidence.into_iter().collect()).about_part(part));
    }

    pub fn add(&mut self, trouble: HostTrouble) {
        self.mark(trouble.host(), trouble.severity(), trouble.code());
        self.troubles.push(trouble);
    }

    /// For a fault that has its finding already.
    pub fn mark(&mut self, host: HostId, severity: Severity, code: Code) {
        let worst = self.worst.entry(host).or_insert((severity, code));
        *worst = (*worst).min((severity, code));
    }

    /// Puts the values in the drift table. Gives the hosts of each, the commonest first.
    pub fn tabulate<'c, 'a>(
        &mut self,
        what: &str,
        values: impl IntoIterator<Item = (&'c Host<'a>, String)>,
    ) -> Vec<(String, Vec<&'c Host<'a>>)> {
        let groups = values.into_iter().map(|(host, value)| (value, host)).into_group_map();
        let groups = groups
            .into_iter()
            .sorted_by_key(|(_, hosts)| (Reverse(hosts.len()), hosts[0].id))
            .collect_vec();
        let shared = |(value, hosts): &(String, Vec<&Host>)| SharedValue {
            value: value.clone(),
            hosts: hosts.iter().map(|host| host.name.to_owned()).collect(),
        };
        if !groups.is_empty() {
            self.drift
                .push(Drift { what: what.to_owned(), values: groups.iter().map(shared).collect() });
        }
        groups
    }

    /// Flags the hosts whose value is not the commonest; in a tie, nobody is blamed. `trouble`
    /// gets the message, and the usual value if there is one.
    pub fn compare<'c, 'a: 'c>(
        &mut self,
        what: &str,
        values: impl IntoIterator<Item = (&'c Host<'a>, String)>,
        trouble: impl Fn(String, Option<&str>) -> Trouble,
    ) {
        let groups = self.tabulate(what, values);
        let [(usual, most), (_, next), ..] = &groups[..] else { return };
        let (is_tie, shown) = (most.len() == next.len(), |value| excerpt(value, 80));
        for (value, hosts) in &groups[usize::from(!is_tie)..] {
            for host in hosts {
                let quoted = host.quote(what);
                if is_tie {
                    let trouble = trouble(format!("{{who}} disagree on {what}"), None).blameless();
                    self.flag(host, trouble, [quoted.unwrap_or_else(|| shown(value))]);
                } else {
                    let (others, own, theirs) = (most.len(), shown(value), shown(usual));
                    let message = format!(
                        "{{who}} differs from the other {others}: {what} is {own}, not {theirs}"
                    );
                    self.flag(host, trouble(message, Some(usual)), quoted);
                }
            }
        }
    }

    pub fn report(&self, name: &str, cluster: &Cluster) -> CheckReport {
        let outcome = |id: HostId| match (self.worst.get(&id), self.unknown.get(&id)) {
            (Some((Severity::Error, code)), _) => (CheckStatus::Failed, Some(code.name())),
            (Some((Severity::Warning, code)), _) => (CheckStatus::Warned, Some(code.name())),
            _ if cluster.hosts.binary_search_by_key(&id, |host| host.id).is_err() => {
                (CheckStatus::NotRun, Some("a finding says why".to_owned()))
            }
            (_, Some(Unknown::OutOfReach(why) | Unknown::Failed(why) | Unknown::Blocked(why))) => {
                (CheckStatus::NotRun, Some(why.clone()))
            }
            _ => match self.exempt.get(&id) {
                Some(why) => (CheckStatus::NotApplicable, Some((*why).to_owned())),
                None => (CheckStatus::Passed, None),
            },
        };
        let ids = (0..cluster.record.hosts.len()).map(HostId);
        let hosts =
            ids.map(|id| (outcome(id), cluster.record.name(id).to_owned())).into_group_map();
        let outcomes = hosts.into_iter().sorted();
        let outcomes = outcomes
            .map(|((status, why), hosts)| CheckOutcome { status, hosts, why })
            .collect_vec();
        let status = outcomes.first().map_or(CheckStatus::NotRun, |worst| worst.status);
        CheckReport { name: name.to_owned(), status, outcomes }
    }
}

/// The commonest figure for each key. Of two that are as common, the greater counts.
pub fn usual<K: Eq + std::hash::Hash>(
    figures: impl IntoIterator<Item = (K, u64)>,
) -> HashMap<K, u64> {
    let groups = figures.into_iter().into_group_map().into_iter();
    groups.filter_map(|(key, all)| Some((key, crate::units::mode(all)?))).collect()
}
