//! What is different on the hosts that both runs reached.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;

use super::links::seats;
use super::{Outcome, host_names, shortfall};
use crate::diagnose::trouble::Trouble;
use crate::hostlist::compress;
use crate::protocol::Source;
use crate::report::{Action, Blame, Code, Finding, HostReport, Report, Severity, Status};
use crate::text::{count, excerpt};

const MOST_LISTED: usize = 8;
const UNSET: &str = "unset";
/// A scheduler sets these afresh for each job, and the devices themselves are compared.
const PER_JOB: [&str; 2] = ["VISIBLE_DEVICES", "_COMM_ID"];

/// By host, and then by what each is about.
type Facts<'a> = HashMap<&'a str, BTreeMap<String, String>>;

fn is_reached(host: &&HostReport) -> bool {
    host.launcher.is_some() || host.status == Status::Ok
}

/// For a command that measures nothing: whether there are hosts to compare.
pub fn coverage(now: &Report, old: &Report) -> Result<Outcome, String> {
    let known: BTreeSet<_> = old.hosts.iter().filter(is_reached).map(|host| &host.name).collect();
    let reached = now.hosts.iter().filter(is_reached);
    match reached.clone().filter(|host| known.contains(&host.name)).count() {
        0 => Err("no host was reached in both runs".to_owned()),
        both => {
            let findings = Vec::from_iter(shortfall(both, reached.count(), "hosts"));
            Ok(Outcome { findings, ..Outcome::default() })
        }
    }
}

/// What a run may or may not have come to know, so that its absence is no change.
fn observed(report: &Report) -> Facts<'_> {
    let mut facts = Facts::new();
    let mut add = |host, what: String, value: Option<String>| {
        facts.entry(host).or_default().extend(value.map(|value| (what, value)));
    };
    for drift in &report.drift {
        for shared in &drift.values {
            shared.hosts.iter().for_each(|host| {
                add(host.as_str(), drift.what.clone(), Some(shared.value.clone()))
            });
        }
    }
    for host in &report.hosts {
        let interface = host.bootstrap.as_ref().and_then(|it| it.interface.clone());
        add(&host.name, "bootstrap interface".to_owned(), interface);
    }
    let Some(backend) = report.backend else { return facts };
    for (host, ranks) in
        report.ranks.iter().filter(|it| it.part != Default::default()).counts_by(|it| &it.host)
    {
        add(host, "number of ranks".to_owned(), Some(ranks.to_string()));
    }
    let name = |(_, device, nic, _): (_, Option<usize>, Option<&str>, _)| match device {
        Some(device) => format!("{} {device}", backend.device_noun()),
        None => nic.unwrap_or("the interface").to_owned(),
    };
    let names = seats(report).into_iter().map(name).collect_vec();
    for (rank, name) in report.ranks.iter().zip(&names) {
        let (host, part) = (rank.host.as_str(), &rank.part);
        add(
            host,
            format!("{} version", backend.prefix()),
            rank.library.as_ref().map(|it| it.version.clone()),
        );
        add(host, format!("model of {name}"), part.model.clone());
        add(host, format!("serial of {name}"), part.serial.clone());
        add(host, format!("NIC of {name}"), part.nic.clone());
        add(host, format!("port speed of {name}"), part.nic_speed.map(|speed| speed.to_string()));
    }
    let across = report.planned_links().filter(|link| link.from.host != link.to.host);
    let transports =
        across.filter_map(|link| Some((link.from.rank, link.from.transport.as_ref()?)));
    for (rank, used) in transports.unique().sorted().into_group_map() {
        let what = format!("transport of {}", names[rank.0]);
        add(&report.ranks[rank.0].host, what, Some(used.iter().join(" and ")));
    }
    facts
}

/// Without commdiag's own settings, and those whose value is hidden.
fn variables(host: &HostReport) -> BTreeMap<&String, &str> {
    let lasting = host.environment.iter().filter(|it| {
        it.value.source != Source::Commdiag && !PER_JOB.iter().any(|end| it.name.ends_with(end))
    });
    lasting.filter_map(|it| Some((&it.name, it.value.value.as_deref()?))).collect()
}

/// Each change once, with the hosts that have it.
pub fn list(now: &Report, old: &Report) -> Vec<String> {
    let (facts, old_facts) = (observed(now), observed(old));
    let old_hosts: HashMap<_, _> =
        old.hosts.iter().filter(is_reached).map(|host| (&host.name, host)).collect();
    let mut changes = IndexMap::<_, Vec<&str>>::new();
    for host in now.hosts.iter().filter(is_reached) {
        let Some(earlier) = old_hosts.get(&host.name) else { continue };
        let name = host.name.as_str();
        let known = facts[name].iter().filter_map(|(what, value)| {
            Some((what, old_facts[name].get(what)?.as_str(), value.as_str()))
        });
        let (set, old_set) = (variables(host), variables(earlier));
        let names = set.keys().merge(old_set.keys()).dedup();
        let variables = names
            .map(|&it| (it, *old_set.get(it).unwrap_or(&UNSET), *set.get(it).unwrap_or(&UNSET)));
        // A variable can be among the drift too.
        for change in variables.chain(known).filter(|(_, a, b)| a != b).unique_by(|it| it.0) {
            changes.entry(change).or_default().push(name);
        }
    }
    let sentence = |((what, before, after), hosts): ((_, _, _), Vec<&str>)| {
        format!(
            "{what} is {}, was {}, on {}",
            excerpt(after, 80),
            excerpt(before, 80),
            compress(hosts)
        )
    };
    let mut lines = changes.into_iter().map(sentence).collect_vec();
    let present = host_names(now);
    let gone = old.hosts.iter().map(|host| &host.name).filter(|name| !present.contains(name));
    let gone = compress(gone.map(String::as_str));
    if !gone.is_empty() {
        lines.insert(0, format!("this run leaves out {gone}"));
    }
    if lines.len() > MOST_LISTED + 1 {
        let more = lines.split_off(MOST_LISTED).len();
        lines.push(count(more, "more change"));
    }
    lines
}

pub fn finding(changes: Vec<String>) -> Option<Finding> {
    let what = "the cluster has changed since the baseline";
    let fix = "If that was meant, save a new baseline.";
    let trouble =
        Trouble::new(Code::Regression, Action::Inspect, what, fix).severity(Severity::Warning);
    let finding = trouble.finding(Blame::default(), Vec::new());
    (!changes.is_empty()).then_some(Finding { evidence: changes, ..finding })
}
