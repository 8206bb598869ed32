//! Which of a host's interfaces to test, and at which address.

use std::net::IpAddr;

use itertools::Itertools;

use crate::diagnose::trouble::Trouble;
use crate::protocol::{Facts, Interface, Vendor};
use crate::report::{Action, Code};
use crate::units::IpVersion;

/// NCCL's default order: the first of these lists that selects an interface decides.
pub const NCCL_DEFAULTS: [&str; 5] = ["ib", "^docker,lo,virbr", "docker", "lo", "virbr"];

pub struct Choice<'a> {
    pub interface: &'a Interface,
    /// The address that led to this interface.
    pub hint: Option<IpAddr>,
}

/// The trouble, and its evidence.
pub type Refusal = (Trouble, Vec<String>);

pub fn named<'a>(facts: &'a Facts, name: &str) -> Result<Choice<'a>, Refusal> {
    let interface = facts.interfaces.iter().find(|interface| interface.name == name);
    let interface =
        interface.ok_or_else(|| not_found(facts, format!("it has no interface {name}")))?;
    Ok(Choice { interface, hint: None })
}

/// What the libraries' bootstrap would be told to use, else the way that the host was reached.
pub fn default(
    facts: &Facts,
    is_only_host: bool,
    version: Option<IpVersion>,
) -> Result<Choice<'_>, Refusal> {
    let owner = |address: IpAddr| {
        let interface =
            facts.interfaces.iter().find(|interface| interface.addresses.contains(&address))?;
        Some(Choice { interface, hint: Some(address) })
    };
    let mut variables = ["NCCL_SOCKET_IFNAME", "HCCL_IF_IP", "HCCL_SOCKET_IFNAME"];
    if facts.accelerators.iter().any(|device| device.vendor == Vendor::Ascend) {
        variables.rotate_left(1);
    }
    // NCCL ignores a value of one character.
    let set = |name: &str| facts.variable(name).filter(|value| value.len() > 1);
    if let Some((name, value)) = variables.into_iter().find_map(|name| Some((name, set(name)?))) {
        let choice = match name {
            "HCCL_IF_IP" => value.parse().ok().and_then(owner),
            _ => select(facts, value, version),
        };
        return choice.ok_or_else(|| {
            not_found(facts, format!("{name}={value} selects no interface that is up"))
        });
    }
    // A host that was reached through a tunnel saw a loopback address, which is no use to peers.
    let reached =
        facts.reached_at.filter(|address| is_only_host || !address.is_loopback()).and_then(owner);
    let lists = if is_only_host { &["=lo"][..] } else { &NCCL_DEFAULTS };
    let choice = reached.or_else(|| lists.iter().find_map(|list| select(facts, list, version)));
    choice.ok_or_else(|| not_found(facts, "it has no interface that is up".to_owned()))
}

fn select<'a>(facts: &'a Facts, list: &str, version: Option<IpVersion>) -> Option<Choice<'a>> {
    // The C library lists all IPv4 addresses before any IPv6 address.
    let versions = version.map_or(vec![IpVersion::V4, IpVersion::V6], |version| vec![version]);
    let running = facts.interfaces.iter().filter(|it| it.carrier);
    first_match(running, list, &versions).map(|(interface, _)| Choice { interface, hint: None })
}

pub fn first_match<'a>(
    interfaces: impl Iterator<Item = &'a Interface> + Clone,
    list: &str,
    versions: &[IpVersion],
) -> Option<(&'a Interface, IpAddr)> {
    matches(interfaces, list, versions).first().copied()
}

/// The interfaces that a `*_SOCKET_IFNAME` list selects: `^` excludes, and `=` asks for whole names
/// rather than prefixes. The order of `interfaces` decides, not the list's.
pub fn matches<'a>(
    interfaces: impl Iterator<Item = &'a Interface> + Clone,
    list: &str,
    versions: &[IpVersion],
) -> Vec<(&'a Interface, IpAddr)> {
    let (excludes, list) = list.strip_prefix('^').map_or((false, list), |rest| (true, rest));
    let (exact, list) = list.strip_prefix('=').map_or((false, list), |rest| (true, rest));
    let listed = |name: &str| {
        let mut entries = list.split(',').filter(|entry| !entry.is_empty());
        entries.any(|entry| if exact { name == entry } else { name.starts_with(entry) })
    };
    let selected = interfaces.filter(|it| listed(&it.name) != excludes);
    let addresses = selected.flat_map(|it| it.addresses.iter().map(move |&address| (it, address)));
    let with = |&version| addresses.clone().filter(move |(_, it)| version_of(it) == version);
    versions.iter().flat_map(with).unique_by(|(interface, _)| &interface.name).collect()
}

pub fn usable_names(facts: &Facts) -> String {
    let usable = facts.interfaces.iter().filter(|it| it.carrier && !it.addresses.is_empty());
    format!("interfaces that are up: {}", usable.map(|it| &it.name).take(20).join(", "))
}

fn not_found(facts: &Facts, what: String) -> Refusal {
    let fix =
        "Name one of those with --iface. Where hosts differ, set iface for each in the config.";
    (Trouble::new(Code::IfnameNotFound, Action::Configure, what, fix), vec![usable_names(facts)])
}

fn version_of(address: &IpAddr) -> IpVersion {
    if address.is_ipv4() { IpVersion::V4 } else { IpVersion::V6 }
}

/// The version that the libraries are told to use on this host.
pub fn version_in_environment(facts: &Facts) -> Option<IpVersion> {
    let names = ["NCCL_SOCKET_FAMILY", "HCCL_SOCKET_FAMILY"];
    names.iter().find_map(|name| version_named(facts.variable(name)?))
}

pub fn version_named(family: &str) -> Option<IpVersion> {
    match family {
        "AF_INET" => Some(IpVersion::V4),
        "AF_INET6" => Some(IpVersion::V6),
        _ => None,
    }
}

/// Why the interface can carry nothing, if it cannot.
pub fn link_trouble(Interface { name, up, carrier, .. }: &Interface) -> Option<Trouble> {
    let (action, what, fix) = match (up, carrier) {
        (false, _) => (
            Action::Configure,
            "is switched off",
            format!("Bring it up with `ip link set {name} up`."),
        ),
        (_, false) => {
            let fix = "Check its cable, its optic and its switch port.".to_owned();
            (Action::Drain, "has no carrier: the link is down", fix)
        }
        _ => return None,
    };
    Some(Trouble::new(Code::Unreachable, action, format!("{name} {what}"), fix))
}

impl Choice<'_> {
    pub fn preferred_version(&self) -> Option<IpVersion> {
        let addresses = &self.interface.addresses;
        let usual = addresses.iter().find(|address| address.is_ipv4()).or(addresses.first());
        self.hint.as_ref().or(usual).map(version_of)
    }

    pub fn address_of(&self, version: IpVersion) -> Option<IpAddr> {
        let all = self.hint.iter().chain(&self.interface.addresses);
        all.filter(|address| version_of(address) == version)
            .min_by_key(|it| is_link_local(it))
            .copied()
    }

    pub fn address(&self, version: IpVersion) -> Result<IpAddr, Refusal> {
        if let Some(trouble) = link_trouble(self.interface) {
            return Err((trouble, Vec::new()));
        }
        self.address_of(version).ok_or_else(|| {
            let number = if version == IpVersion::V4 { 4 } else { 6 };
            let what = format!("{} has no IPv{number} address", self.interface.name);
            let fix = "Give it one, or choose the other version with --ip.";
            (Trouble::new(Code::IfnameNotFound, Action::Configure, what, fix), Vec::new())
        })
    }
}

pub fn is_link_local(address: &IpAddr) -> bool {
    matches!(address, IpAddr::V6(v6) if v6.is_unicast_link_local())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected names are those that NCCL 2.28.9 chose on a host with these interfaces.
    #[test]
    fn a_list_selects_what_nccl_would() {
        let interface = |name: &str| Interface {
            name: name.to_owned(),
            up: true,
            speed: None,
            carrier: name != "eth9",
            addresses: vec![IpAddr::from([192, 0, 2, 1])],
        };
        let names = ["lo", "docker0", "virbr0", "br-1a2b", "eth9", "eth10", "eth1"];
        let facts = Facts { interfaces: names.map(interface).into(), ..Facts::default() };
        for (list, expected) in [
            ("eth1", Some("eth10")),
            ("=eth1", Some("eth1")),
            ("=eth1,eth10", Some("eth10")),
            ("^docker", Some("lo")),
            ("^docker,lo,br,virbr", Some("eth10")),
            ("^=lo,docker0", Some("virbr0")),
            ("=nope,=eth1", None),
            ("nope, eth1", None),
        ] {
            let chosen = select(&facts, list, None).map(|choice| choice.interface.name.as_str());
            assert_eq!(chosen, expected, "{list}");
        }
        assert_eq!(default(&facts, false, None).ok().unwrap().interface.name, "br-1a2b");
    }
}
