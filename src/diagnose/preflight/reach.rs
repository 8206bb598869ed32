//! Whether each library finds an interface, and the peers reach it there.

use std::collections::{HashMap, HashSet};

use ipnet::IpNet;
use itertools::Itertools;

use super::choices::BY_NAME;
use super::networks::{Attempt, Network, Role};
use super::{Cluster, Host, Sheet, error};
use crate::diagnose::placement::interfaces::{link_trouble, usable_names};
use crate::diagnose::trouble::Trouble;
use crate::protocol::audit::{Dialled, Unknown};
use crate::report::{Action, Code, Finding, Severity};
use crate::units::HostId;

type Flag<'c> = (&'c Host<'c>, Trouble, Vec<String>);

struct Case<'c> {
    cluster: &'c Cluster<'c>,
    network: &'c Network,
    working: HashMap<HostId, &'c str>,
}

fn cases<'c>(cluster: &'c Cluster, role: Role) -> impl Iterator<Item = Case<'c>> {
    let networks = cluster.audit.networks.iter().filter(move |network| network.role == role);
    networks.map(|network| Case {
        cluster,
        network,
        working: cluster.audit.working_interfaces(network),
    })
}

pub fn interface(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, trouble, evidence) in cases(cluster, Role::Own).flat_map(|case| case.bad_choices()) {
        sheet.flag(host, trouble, evidence);
    }
    super::subnets::stray_sockets(cluster, sheet);
}

pub fn peers(cluster: &Cluster, sheet: &mut Sheet) {
    if sheet.lacks_peers(cluster) {
        return;
    }
    for case in cases(cluster, Role::Own) {
        case.note_uncalled(sheet);
        for (host, trouble, evidence) in case.failed_calls() {
            sheet.flag(host, trouble, evidence);
        }
    }
}

/// Not every job uses Gloo, so its faults are only warnings.
pub fn gloo(cluster: &Cluster, sheet: &mut Sheet) {
    let own =
        cases(cluster, Role::Own).flat_map(|it| [it.bad_choices(), it.failed_calls()].concat());
    let known: HashSet<_> = own.map(|(host, trouble, _)| (host.id, trouble.code())).collect();
    for case in cases(cluster, Role::Gloo) {
        for host in cluster.hosts.iter().filter(|it| !case.network.choices.contains_key(&it.id)) {
            sheet.read(host, &host.state.own_addresses);
        }
        for (host, trouble, evidence) in [case.bad_choices(), case.failed_calls()].concat() {
            let is_gloos_own = matches!(
                trouble.code(),
                Code::IfnameNotFound
                    | Code::HostnameResolvesToLoopback
                    | Code::WrongSocketInterface
            );
            match known.contains(&(host.id, trouble.code())) && !is_gloos_own {
                true => sheet.mark(host.id, Severity::Warning, trouble.code()),
                false => sheet.flag(host, trouble.severity(Severity::Warning), evidence),
            }
        }
    }
}

impl<'c> Case<'c> {
    fn hosts(&self) -> impl Iterator<Item = &'c Host<'c>> {
        self.cluster.hosts.iter().filter(|host| self.network.choices.contains_key(&host.id))
    }

    fn note_uncalled(&self, sheet: &mut Sheet) {
        let called: HashSet<HostId> =
            self.network.attempts(self.cluster.audit).iter().map(|it| it.to).collect();
        for host in self.hosts().filter(|host| !called.contains(&host.id)) {
            let listener = self.cluster.audit.listeners.get(&host.id);
            let why = match listener.map(|it| &it.port) {
                Some(Err(why)) => why.clone(),
                _ if self.network.place(host.id).is_none()
                    || self.network.hidden.contains(&host.id) =>
                {
                    Unknown::Blocked("it has no address that a peer could call".to_owned())
                }
                _ => Unknown::Failed("no peer was able to call it".to_owned()),
            };
            sheet.cannot(host, why);
        }
    }

    /// How to steer the library to an interface that passed.
    fn steer(&self, host: &Host) -> String {
        let Some(interface) = self.working.get(&host.id) else {
            let setting = self.network.setting("NAME");
            return format!("Name the interface that joins the hosts, with {setting}.");
        };
        let rule = &self.network.choices[&host.id].rule;
        let stronger = ["HCCL_IF_IP", "NCCL_COMM_ID"].into_iter().find(|it| rule.starts_with(it));
        let unset = stronger.map(|name| format!(" and unset {name}")).unwrap_or_default();
        let verb = if self.network.library == "TCP" { "Use" } else { "Set" };
        format!("{verb} {}{unset}: the peers reached {interface}.", self.network.setting(interface))
    }

    /// The library chose an address that is no use to its peers, for the reason in `why`.
    fn wrong_interface(&self, host: &Host, why: &str) -> Trouble {
        let (library, name) =
            (self.network.library, self.network.interface(host.id).unwrap_or_default());
        let what = format!("{library} chooses {name}, {why}");
        match is_walled_in(host) && !self.working.contains_key(&host.id) {
            true => {
                let fix = "That address exists only inside the container, and published ports do not help. Start it with --network host, or hostNetwork on Kubernetes.";
                error(Code::ContainerPrivateAddress, what, fix)
            }
            false => error(Code::WrongSocketInterface, what, self.steer(host)),
        }
    }

    fn how_chosen(&self, host: &Host) -> Option<String> {
        let ((name, address), choice) =
            (self.network.place(host.id)?, &self.network.choices[&host.id]);
        Some(format!("{name} has {address}, and is chosen by {}", choice.rule))
    }

    fn dead_link(&self, host: &Host) -> Option<Trouble> {
        let name = self.network.interface(host.id)?;
        let trouble = link_trouble(host.facts.interfaces.iter().find(|it| it.name == name)?)?;
        // An idle bridge or a spare port has no carrier either, and needs no repair.
        let is_usual = self.hosts().any(|peer| {
            let mut interfaces = peer.facts.interfaces.iter();
            self.network.interface(peer.id) == Some(name)
                && interfaces.any(|it| it.name == name && it.carrier)
        });
        let is_meant = is_usual || host.target.interfaces.iter().any(|it| it == name);
        match is_meant {
            true => Some(trouble),
            false => (!self.cluster.is_one_host())
                .then(|| self.wrong_interface(host, "whose link is down")),
        }
    }

    /// What is wrong before any call is made.
    fn bad_choices(&self) -> Vec<Flag<'c>> {
        let (network, library) = (self.network, self.network.library);
        let judge = |host: &'c Host<'c>| {
            let choice = &network.choices[&host.id];
            let Some((_, address)) = choice.place else {
                // NCCL passes over an interface that has no carrier, though it was named.
                let listed = choice.rule.split(['=', ',', ' ']).collect_vec();
                let named =
                    host.facts.interfaces.iter().filter(|it| listed.contains(&it.name.as_str()));
                if let Some(trouble) =
                    named.filter(|_| !choice.rule.contains('^')).find_map(link_trouble)
                {
                    return Some((host, trouble, vec![format!("it is named by {}", choice.rule)]));
                }
                let what = format!("{library} finds no interface by {}", choice.rule);
                let has_form =
                    library == "Gloo" && (choice.rule.contains("==") || choice.rule.contains('^'));
                let form =
                    has_form.then(|| "Gloo takes whole names only, without = or ^".to_owned());
                let evidence = [usable_names(host.facts)].into_iter().chain(form).collect();
                return Some((host, error(Code::IfnameNotFound, what, self.steer(host)), evidence));
            };
            let trouble = match self.dead_link(host) {
                Some(trouble) => trouble,
                None if !network.hidden.contains(&host.id) => return None,
                None if address.is_loopback() && choice.rule == BY_NAME => {
                    return self.bad_name(host);
                }
                None if address.is_loopback() => {
                    self.wrong_interface(host, "which no peer can reach")
                }
                None => self.wrong_interface(host, "whose address another host has too"),
            };
            Some((host, trouble, self.how_chosen(host).into_iter().collect()))
        };
        self.hosts().filter_map(judge).collect()
    }

    fn bad_name(&self, host: &'c Host<'c>) -> Option<Flag<'c>> {
        let resolved = host.state.own_addresses.as_ref().ok()?;
        let name = host.state.system.as_ref().map_or(host.name, |system| &system.hostname);
        let what = match resolved.first() {
            None => "its own name does not resolve",
            Some(first) if first.is_loopback() => "its own name resolves to loopback",
            Some(_) => "its own name resolves to no address that it has",
        };
        let good = self.working.get(&host.id).and_then(|name| host.device(name)?.addresses.first());
        let line =
            good.map(|(address, _)| format!("its line in /etc/hosts should be `{address} {name}`"));
        let found = (!resolved.is_empty())
            .then(|| format!("{name} resolves to {}", resolved.iter().join(", ")));
        let fix = format!("{} Or mend the host's line in /etc/hosts.", self.steer(host));
        let what = format!("{what}, so Gloo tells its peers to connect to themselves");
        Some((
            host,
            error(Code::HostnameResolvesToLoopback, what, fix),
            found.into_iter().chain(line).collect(),
        ))
    }

    fn quote(&self, attempt: &Attempt) -> String {
        let words = match attempt.result {
            Dialled::Answered => "passed",
            Dialled::OnlySmall => "connected, but full-sized packets stall",
            Dialled::Refused => "refused",
            Dialled::NoRoute => "no route",
            Dialled::Failed(why) | Dialled::NotTried(why) => why,
        };
        let address = self.network.place(attempt.to).map(|(_, address)| format!(" at {address}"));
        let [from, to] = [attempt.from, attempt.to].map(|host| self.cluster.record.name(host));
        format!("{from} to {to}{}: {words}", address.unwrap_or_default())
    }

    /// Its interface has neither the name nor the subnet of most of its peers'.
    fn chose_oddly(&self, host: &Host) -> bool {
        let subnet = |host: &Host| {
            let (name, address) = self.network.place(host.id)?;
            let &(_, prefix) =
                host.device(name)?.addresses.iter().find(|(own, _)| own == address)?;
            Some(IpNet::new(*address, prefix).ok()?.trunc())
        };
        let is_alike = |peer: &&Host| {
            self.network.interface(peer.id) == self.network.interface(host.id)
                || subnet(peer) == subnet(host)
        };
        2 * self.hosts().filter(is_alike).count() <= self.network.choices.len()
    }

    /// Blames a host only if every call to it fails, or every call from it, while others work.
    fn failed_calls(&self) -> Vec<Flag<'c>> {
        let down: HashSet<HostId> = self
            .hosts()
            .filter(|it| self.dead_link(it).is_some() || self.network.place(it.id).is_none())
            .map(|it| it.id)
            .collect();
        let mut attempts = self.network.attempts(self.cluster.audit);
        attempts.retain(|it| !down.contains(&it.to) && (it.passed() || !down.contains(&it.from)));
        if attempts.iter().all(Attempt::passed) {
            return Vec::new();
        }
        let inbound = attempts.iter().into_group_map_by(|it| it.to);
        let outbound = attempts.iter().into_group_map_by(|it| it.from);
        let all_fail = |calls: &&Vec<&Attempt>| !calls.iter().any(|it| it.passed());
        let some_work = attempts.iter().any(Attempt::passed);
        let (mut flags, mut deaf) = (Vec::new(), HashSet::new());
        for host in self.hosts() {
            let Some(calls) = inbound.get(&host.id).filter(all_fail) else { continue };
            let calls_out = outbound.get(&host.id).is_some_and(|calls| !all_fail(&calls));
            if let Some(trouble) = self.of_deaf_host(host, calls, calls_out, some_work) {
                let quoted = calls.iter().take(2).map(|it| self.quote(it));
                flags.push((
                    host,
                    trouble,
                    self.how_chosen(host).into_iter().chain(quoted).collect(),
                ));
                deaf.insert(host.id);
            }
        }
        let is_unexplained =
            |it: &&Attempt| !it.passed() && !deaf.contains(&it.to) && !deaf.contains(&it.from);
        for host in self.hosts() {
            let Some(calls) = outbound.get(&host.id) else { continue };
            let failed = calls.iter().copied().filter(is_unexplained).collect_vec();
            let trouble = match &failed[..] {
                [] => continue,
                // Its own choice is no use, and it has no other way to its peers.
                _ if self.network.hidden.contains(&host.id) && all_fail(&calls) => continue,
                [_, _, ..] if some_work && all_fail(&calls) => {
                    let what = "it cannot connect to any peer, though they reach it";
                    error(
                        Code::Unreachable,
                        what,
                        "Check the routes and the outbound firewall rules of {host}.",
                    )
                }
                _ if failed.iter().all(|it| *it.result == Dialled::OnlySmall) => {
                    let what = format!("full-sized packets are lost between {UNLOCATED}");
                    error(Code::MtuMismatch, what, ONE_MTU).blameless()
                }
                _ => {
                    let what = format!(
                        "{UNLOCATED} cannot reach each other where {} listens",
                        self.network.library
                    );
                    let fix = "Check the firewalls and the switches between them. `commdiag mesh-test` tries every pair, and names the link or group.";
                    error(Code::Unreachable, what, fix).action(Action::Inspect).blameless()
                }
            };
            flags.push((host, trouble, failed.iter().take(2).map(|it| self.quote(it)).collect()));
        }
        flags
    }

    /// `None` if nothing shows that the fault is this host's.
    fn of_deaf_host(
        &self,
        host: &Host,
        calls: &[&Attempt],
        calls_out: bool,
        some_work: bool,
    ) -> Option<Trouble> {
        let (name, address) = self.network.place(host.id)?;
        let all = |result: Dialled| calls.iter().all(|it| *it.result == result);
        let is_login_address = host.facts.reached_at == Some(*address);
        let has_another = self.working.get(&host.id).is_some_and(|other| other != name);
        let firewall = |what: &str| {
            let subnet = host
                .device(name)
                .and_then(|it| it.addresses.iter().find(|(own, _)| own == address));
            let subnet = subnet.and_then(|&(address, prefix)| IpNet::new(address, prefix).ok());
            let from = subnet.map_or("PEERS".to_owned(), |subnet| subnet.trunc().to_string());
            let fix = format!(
                "The libraries listen on random ports, so allow all TCP from the other hosts: `ufw allow from {from}`, or `firewall-cmd --zone=trusted --add-source={from}`. `nft list ruleset` on {{host}} shows the rule."
            );
            error(Code::FirewallBlocksEphemeralPorts, what, fix)
        };
        if calls.iter().any(|it| *it.result == Dialled::OnlySmall) {
            let mtu = host.device(name).and_then(|it| it.mtu).map(|mtu| format!(" of {mtu}"));
            let what = format!(
                "small packets reach {name}, but those that fill its MTU{} are lost",
                mtu.unwrap_or_default()
            );
            return some_work.then(|| error(Code::MtuMismatch, what, ONE_MTU));
        }
        let is_odd = self.chose_oddly(host) && !is_login_address;
        if !is_odd && (all(Dialled::Refused) || (calls_out && !all(Dialled::NoRoute))) {
            return Some(firewall(&format!("its firewall keeps peers from connecting to {name}")));
        }
        // A container that was reached through a published port saw its private address.
        if is_odd || (!some_work && (has_another || is_walled_in(host))) {
            let trouble = self.wrong_interface(host, "and the peers cannot reach that");
            return Some(if is_odd { trouble } else { trouble.blameless() });
        }
        // The rule may be on every host, or in the network between them.
        if !some_work && is_login_address && !all(Dialled::NoRoute) {
            let what = "SSH gets in, but no peer can connect to another port of that address: a firewall or security group is in the way";
            return Some(firewall(what).blameless());
        }
        let what = format!("{name} has a carrier, but nothing passes between it and the peers");
        let fix =
            "Check the VLAN of its switch port, and the address, routes and firewall of {host}.";
        some_work.then(|| error(Code::Unreachable, what, fix).action(Action::Inspect))
    }
}

const UNLOCATED: &str = "some of these hosts";

/// Whether it says only that calls failed, and not whose fault that is.
pub fn is_unlocated(finding: &Finding) -> bool {
    finding.severity == Severity::Error && finding.message.contains(UNLOCATED)
}

/// A container that has a network of its own, rather than the many interfaces of its host.
fn is_walled_in(host: &Host) -> bool {
    let outward = host.facts.interfaces.iter().filter(|it| it.carrier && it.name != "lo");
    outward.count() == 1 && host.state.system.as_ref().is_ok_and(|it| it.in_container)
}

const ONE_MTU: &str = "Raise the MTU of the switch ports on the way to that of the interfaces, or lower it on every host. `commdiag ring-test` finds the largest size that passes.";
