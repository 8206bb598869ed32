//! Error counters that rose during the test, as evidence and as proof of a flap.

use std::collections::HashMap;

use itertools::Itertools;

use super::Record;
use super::trouble::{self, Trouble};
use crate::report::{Action, BlameKind, Code, Finding, Severity};
use crate::units::HostId;

/// These count a link going down.
const FLAPS: [&str; 2] = ["carrier_changes", "link_downed"];

struct Rise<'a> {
    nic: &'a str,
    counter: &'a str,
    by: u64,
}

/// Only for the NICs under test.
fn rises(record: &Record, id: HostId) -> Vec<Rise<'_>> {
    let host = &record.hosts[id.0];
    let (Some(Ok(facts)), Some(after)) = (&host.facts, &host.counters_after) else {
        return Vec::new();
    };
    let nics = record
        .ranks_on(id)
        .filter_map(|rank| record.topology.seats.get(&rank)?.part.nic.as_deref());
    let counters = nics
        .filter_map(|nic| after.get_key_value(nic.split(':').next()?))
        .unique_by(|(nic, _)| *nic);
    let counters = counters.flat_map(|(nic, counters)| {
        counters.iter().map(move |(counter, &count)| (nic.as_str(), counter.as_str(), count))
    });
    let rise = |(nic, counter, count): (_, _, u64)| {
        let before = facts
            .counters
            .get(nic)
            .and_then(|counters| counters.get(counter))
            .copied()
            .unwrap_or(0);
        (count > before).then(|| Rise { nic, counter, by: count - before })
    };
    counters.filter_map(rise).collect()
}

pub fn add_to(findings: &mut Vec<Finding>, record: &Record) {
    let hosts = (0..record.hosts.len()).map(HostId);
    let risen: HashMap<&str, (HostId, Vec<Rise>)> =
        hosts.map(|id| (record.name(id), (id, rises(record, id)))).collect();
    let is_flap = |rise: &&Rise| FLAPS.contains(&rise.counter);
    let say = |host: &str, rise: &Rise| {
        format!("{host}: {} {} rose by {}", rise.nic, rise.counter, rise.by)
    };

    let mut flapped = Vec::new();
    for (&host, (id, rises)) in risen.iter().sorted_by_key(|(_, (id, _))| *id) {
        let Some(flap) = rises.iter().find(is_flap) else { continue };
        let blames_host = |it: &&mut Finding| {
            it.blame.hosts == [host]
                && matches!(it.code, Code::Unreachable | Code::LinkFlap)
                && it.severity == Severity::Error
        };
        match findings.iter_mut().find(blames_host) {
            Some(finding) => finding.action = Action::Drain,
            None => {
                // Whatever its links showed of the outage is the same fault.
                findings.retain(|it| {
                    let is_about_host = it.blame.kind == BlameKind::Unknown
                        || it.blame.hosts.iter().any(|it| it == host);
                    it.code != Code::LinkFlap || !is_about_host
                });
                let what = format!("{} lost its link during the test", flap.nic);
                flapped.push(
                    Trouble::new(
                        Code::LinkFlap,
                        Action::Drain,
                        what,
                        "Reseat or replace its cable and optic, and read its switch port's log.",
                    )
                    .on(*id, Vec::new()),
                );
            }
        }
    }
    findings.extend(trouble::findings(record, flapped));
    for finding in
        findings.iter_mut().filter(|it| it.severity != Severity::Note && it.blame.hosts.len() <= 2)
    {
        // A blamed host may never have been part of the run.
        let rises = |host: &str| risen.get(host).into_iter().flat_map(|(_, rises)| rises);
        let lines = finding
            .blame
            .hosts
            .iter()
            .unique()
            .flat_map(|host| rises(host).map(|rise| say(host, rise)));
        finding.evidence.extend(lines.take(4));
    }
}
