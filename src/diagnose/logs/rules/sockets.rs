//! NCCL's bootstrap: the addresses that hosts chose, and the connections that failed.

use std::collections::HashSet;
use std::net::Ipv4Addr;

use itertools::Itertools;

use super::{direct, drift};
use crate::catalogue::{Code, Role};
use crate::diagnose::logs::case::{Case, Line, Split, printers};
use crate::diagnose::logs::cause::Cause;
use crate::diagnose::logs::clues::Fact;
use crate::diagnose::logs::names::{Who, interface_and_address};
use crate::diagnose::logs::speaker::is_address;

/// Interfaces that do not lead to other hosts.
const LOCAL_ONLY: [&str; 10] =
    ["docker", "br-", "virbr", "cni", "veth", "usb", "lo", "lxcbr", "idrac", "tun"];

fn chosen(line: &Line) -> Option<(&str, &str)> {
    interface_and_address(line.field("value")?)
}

/// The first `bytes` of an IPv4 address.
fn network(address: &str, bytes: usize) -> Option<String> {
    Some(address.parse::<Ipv4Addr>().ok()?.octets()[..bytes].iter().join("."))
}

/// NCCL 2.27 carries on without an interface, and trips over the empty address.
pub fn unmatched_interface_name(case: &Case) -> Option<Cause<'_>> {
    let hosts = |lines: Vec<&Line>| -> HashSet<String> {
        lines.iter().filter_map(|line| line.who.host.clone()).collect()
    };
    let mut named = case.facts(Fact::Setting);
    named.retain(|it| drift::setting(it).is_some_and(|(name, _)| name == "NCCL_SOCKET_IFNAME"));
    let (told, found) = (hosts(named.clone()), hosts(case.facts(Fact::Bootstrap)));
    let mut lines = case.signs(Code::IfnameNotFound, Role::Likely);
    lines.retain(|it| {
        it.who.host.as_ref().is_some_and(|it| told.contains(it) && !found.contains(it))
    });
    let host = &lines.first()?.who.host;
    named.retain(|line| line.who.host == *host);
    let culprits = printers(&lines).iter().map(Who::whole_host).unique().collect();
    Some(direct::on(case, Code::IfnameNotFound, culprits, &lines).quoting(&named))
}

/// These explain a hang too, so they need no error line.
pub fn bad_bootstrap_address(case: &Case) -> Option<Cause<'_>> {
    let lines = case.facts(Fact::Bootstrap).into_iter().filter(|line| line.who.host.is_some());
    let lines = lines.unique_by(|line| &line.who.host).collect_vec();
    let failed = failures(case);
    if (case.got_through_init() && failed.is_empty()) || case.hosts.len() < 2 {
        return None;
    }
    let hosts = |lines: &[&Line]| lines.iter().map(|line| line.who.whole_host()).collect_vec();
    let is_local = |line: &&Line| {
        chosen(line).is_some_and(|(name, _)| LOCAL_ONLY.iter().any(|start| name.starts_with(start)))
    };
    let local = lines.iter().copied().filter(is_local).collect_vec();
    if let Some((name, _)) = local.first().and_then(|line| chosen(line)) {
        let detail = format!("{name} on {}", case.describe(&hosts(&local)));
        let cause = Cause::titled(Code::WrongSocketInterface, detail, &local);
        return Some(cause.blame(hosts(&local)).quoting(&failed));
    }
    let by_address = lines.iter().filter_map(|&it| Some((chosen(it)?.1, it))).into_group_map();
    if let Some((address, sharing)) =
        by_address.iter().filter(|(_, lines)| lines.len() > 1).min_by_key(|(address, _)| *address)
    {
        let detail = format!("{} all call themselves {address}", case.describe(&hosts(sharing)));
        return Some(
            Cause::titled(Code::ContainerPrivateAddress, detail, sharing).quoting(&failed),
        );
    }
    // A routed cluster has many small subnets, so a host is odd only if more than that differs.
    let split = |value: fn(&str, &str) -> Option<String>| {
        Split::of_hosts(&lines, |line| chosen(line).and_then(|(name, it)| value(name, it)))
    };
    let by_name = split(|name, _| Some(name.to_owned()));
    let split = split(|_, address| Some(format!("an address in {}.0.0/16", network(address, 2)?)))
        .or(by_name.filter(|_| split(|_, address| network(address, 3)).is_some()))?;
    let odd = split.odd_ones();
    let is_involved = |line: &&Line| {
        odd.iter().any(|odd| odd.may_be(&line.who) || line.peer.iter().any(|it| it.may_be(odd)))
    };
    let fits = match (failed.is_empty(), odd.is_empty()) {
        (true, no_majority) => !no_majority && !case.has_failed(),
        (false, no_majority) => no_majority || failed.iter().all(is_involved),
    };
    let cause = Cause::of_split(case, Code::WrongSocketInterface, &split).quoting(&failed);
    fits.then(|| cause.or(&[Code::FirewallBlocksEphemeralPorts, Code::Unreachable]))
}

/// The connections that failed, or were still being retried when the log ends. A refusal is left
/// out: the packet got through, and nothing was listening.
fn failures(case: &Case) -> Vec<&Line> {
    let mut lines = case.signs(Code::Unreachable, Role::Victim);
    if !case.got_through_init() {
        lines.extend(case.signs(Code::Unreachable, Role::Hint));
    }
    let is_private = |it: &str| it.starts_with("172.17.") || it.starts_with("127.");
    lines.retain(|line| {
        !line.field("why").is_some_and(|why| why.contains("refused"))
            || (line.field("peer").is_some_and(is_private) && case.hosts.len() > 1)
    });
    lines
}

pub fn failed_connects(case: &Case) -> Option<Cause<'_>> {
    use Code::*;
    let lines = failures(case);
    let first = lines.first()?;
    let to = |start: &str| {
        lines.iter().any(|it| it.field("peer").is_some_and(|it| it.starts_with(start)))
    };
    if ["172.17.", "127.", "169.254.", "192.168.122.", "fe80:"].into_iter().any(to) {
        let detail = "a rank was told to connect to a bridge, loopback or link-local address";
        return Some(
            Cause::titled(WrongSocketInterface, detail, &lines).or(&[ContainerPrivateAddress]),
        );
    }
    let says = |words| lines.iter().any(|it| it.field("why").is_some_and(|it| it.contains(words)));
    if says("Network is unreachable") {
        let detail = format!("{} has no route to its peer", case.describe([&first.who]));
        return Some(Cause::titled(WrongSocketInterface, detail, &lines).or(&[Unreachable]));
    }
    let targets = lines.iter().filter_map(|line| line.peer.clone()).unique().collect_vec();
    let sources = printers(&lines).iter().map(Who::whole_host).unique().collect_vec();
    let others = [WrongSocketInterface, Unreachable, RankDied];
    Some(match targets.as_slice() {
        [target] if !sources.contains(target) && !case.made_progress() => {
            direct::on(case, FirewallBlocksEphemeralPorts, targets, &lines).or(&others)
        }
        _ => {
            let (from, to) = (case.describe(&sources), case.describe(&targets));
            Cause::titled(Unreachable, format!("{from} could not connect to {to}"), &lines).or(&[
                FirewallBlocksEphemeralPorts,
                WrongSocketInterface,
                RankDied,
            ])
        }
    })
}

/// One name at two addresses of the same interface is two machines.
pub fn one_name_for_two_hosts(case: &Case) -> Option<Cause<'_>> {
    let lines = case.facts(Fact::Bootstrap);
    let claims = lines.iter().filter_map(|&line| {
        let mut names = [&line.speaker.alias, &line.speaker.host].into_iter().flatten();
        let own = names.find(|name| !is_address(name.as_bytes()))?;
        Some((&**own, chosen(line)?, line))
    });
    let claims = claims.unique_by(|&(name, chosen, _)| (name, chosen)).collect_vec();
    let mut twice = claims.iter().duplicates_by(|(name, (interface, _), _)| (name, interface));
    let (name, ..) = twice.next().filter(|_| case.has_failed())?;
    let lines = claims.iter().filter(|it| it.0 == *name).map(|it| it.2).collect_vec();
    Some(Cause::titled(Code::HostIdentityConfusion, format!("several are called {name}"), &lines))
}
