//! A table from what the hosts say. Anything short of the whole is refused.

use std::net::IpAddr;

use itertools::Itertools;

use super::key::Key;
use super::table::{Device, Form, Server, Table, fields};
use crate::hostlist::{Host, compress};
use crate::protocol::npus::{Census, Chip, Live, Npu};
use crate::report::{Action, Blame, BlameKind, Code, Finding, Severity};
use crate::text::{count, number_ranges};
use crate::units::IpVersion;

const MAX_SERVER_ID: usize = 64;
const PICK_DEVICES: &str = "Look at npu-smi info on the host. To go on with the devices that it has, name them with --devices.";

pub struct Gathered<'a> {
    pub host: &'a Host,
    /// The physical numbers that the user chose.
    pub devices: Option<&'a [usize]>,
    pub census: &'a Census,
    /// The one that its peers are to use.
    pub address: IpAddr,
    /// Ascend functions on its PCI bus.
    pub on_bus: usize,
}

pub struct Wishes {
    pub form: Option<Form>,
    pub ip: Option<IpVersion>,
    pub with_addresses: bool,
}

/// One host's trouble. Hosts with the same one share a finding.
#[derive(PartialEq, Eq, Hash)]
struct Gap {
    severity: Severity,
    code: Code,
    what: &'static str,
    fix: &'static str,
}

struct Builder<'a> {
    wishes: &'a Wishes,
    most_devices: usize,
    chip: Option<Chip>,
    has_pods: bool,
    gaps: indexmap::IndexMap<Gap, Vec<(&'a str, String)>>,
}

/// The table is whole only if no finding is an error.
pub fn generate(hosts: &[Gathered], wishes: &Wishes) -> (Table, Vec<Finding>) {
    let seats = hosts.iter().flat_map(|host| &host.census.npus).filter_map(|npu| npu.seat.as_ref());
    let chips = hosts.iter().map(|host| host.census.chip).filter(|&chip| chip != Chip::Unknown);
    let mut builder = Builder {
        wishes,
        most_devices: hosts.iter().map(|host| host.census.npus.len()).max().unwrap_or(0),
        chip: super::check::commonest(chips),
        has_pods: seats.into_iter().any(|seat| seat.super_pod.is_some()),
        gaps: Default::default(),
    };
    let servers = hosts.iter().map(|host| builder.server(host)).collect();
    let mut table = Table { servers, ..Table::default() };
    table.renumber();

    let finding = |(Gap { severity, code, what, fix }, cases): (Gap, Vec<(&str, String)>)| {
        let hosts = cases.iter().map(|(host, _)| (*host).to_owned()).dedup().collect_vec();
        let message = format!("{}: {what}", compress(hosts.iter().map(String::as_str)));
        let mut evidence =
            cases.iter().take(8).map(|(host, it)| format!("{host}: {it}")).collect_vec();
        evidence.extend((cases.len() > 8).then(|| format!("and {} more", cases.len() - 8)));
        let blame = Blame { kind: BlameKind::Host, hosts, ..Blame::default() };
        Finding {
            code,
            severity,
            blame,
            action: Action::Configure,
            message,
            evidence,
            fix: fix.into(),
        }
    };
    (table, builder.gaps.into_iter().map(finding).collect())
}

impl<'a> Builder<'a> {
    fn note(&mut self, host: &Gathered<'a>, gap: Gap, evidence: String) {
        self.gaps.entry(gap).or_default().push((&host.host.name, evidence));
    }

    fn server(&mut self, host: &Gathered<'a>) -> Server {
        let (name, census) = (&host.host.name, host.census);
        if let Some(doubt) = &census.doubt {
            let fix = "Put npu-smi on the PATH, with -x PATH=... or --env-script.";
            self.note(
                host,
                warning(Code::NotTested, "the driver did not confirm its devices", fix),
                doubt.clone(),
            );
        } else if let Some(usual) = self.chip.filter(|&chip| chip != census.chip) {
            let gap = error(
                Code::HostDrift,
                "it has another chip than the rest",
                "Leave it out, with --exclude.",
            );
            self.note(host, gap, format!("{}, not {usual}", census.chip));
        }
        let npus = self.choose(host);
        let pod = npus.iter().find_map(|npu| npu.seat.as_ref()?.super_pod.clone());
        let devices = npus.iter().map(|npu| self.device(host, npu)).collect();

        // These readers find their own entry by the host's address.
        let by_address = matches!(self.wishes.form, Some(Form::Mindie | Form::PrefillDecode(_)));
        let address = Some(host.address)
            .filter(|it| by_address || !it.is_loopback())
            .map(|it| it.to_string());
        let id = address.clone().filter(|_| by_address || name.len() > MAX_SERVER_ID);
        let fields = fields([(Key::HostIp, address)]);
        Server { id: id.unwrap_or_else(|| name.clone()), pod, fields, devices }
    }

    fn choose(&mut self, host: &Gathered<'a>) -> Vec<&'a Npu> {
        let Census { npus, stored_only, .. } = host.census;
        let has = format!("it has {}", number_ranges(npus.iter().map(|npu| npu.physical), 0));
        let find = |&id: &usize| npus.iter().find(|npu| npu.physical == id).ok_or(id);
        let (mut chosen, absent): (Vec<_>, Vec<_>) = match host.devices {
            Some(wanted) => wanted.iter().map(find).partition_result(),
            None => (npus.iter().collect(), stored_only.clone()),
        };
        let absent = number_ranges(absent, 0);
        let lack = match (host.devices, host.host.ranks) {
            (Some(_), _) if !absent.is_empty() => Some(format!("not {absent}")),
            (_, Some(ranks)) if ranks > chosen.len() => {
                Some(format!("too few for {}", count(ranks, "rank")))
            }
            (Some(_), _) => None,
            _ if !absent.is_empty() => Some(format!("but /etc/hccn.conf also lists {absent}")),
            _ if host.on_bus > npus.len() => {
                Some(format!("but its PCI bus has {}", count(host.on_bus, "device")))
            }
            (_, None) if npus.len() < self.most_devices => {
                Some(format!("where another host has {}", count(self.most_devices, "device")))
            }
            _ => None,
        };
        if let Some(lack) = lack {
            self.note(
                host,
                error(Code::NoDevice, "a device is missing", PICK_DEVICES),
                format!("{has}, {lack}"),
            );
        }
        chosen.truncate(host.host.ranks.unwrap_or(usize::MAX));
        chosen
    }

    fn device(&mut self, host: &Gathered<'a>, npu: &Npu) -> Device {
        let chip = host.census.chip;
        if chip == Chip::A3 && self.wishes.form != Some(Form::V10) {
            let is_placed =
                |seat: &crate::protocol::npus::Seat| seat.super_pod.is_some() || !self.has_pods;
            if !npu.seat.as_ref().is_some_and(is_placed) {
                let fix = "Look at npu-smi info -t spod-info on the host. For a table without super pods, use --to 1.0.";
                let gap = error(
                    Code::SuperpodMisconfigured,
                    "npu-smi shows no super pod for a device",
                    fix,
                );
                self.note(host, gap, format!("device {}", npu.physical));
            }
        }
        let is_wanted = self.wishes.with_addresses && chip.has_network_port();
        let address = is_wanted.then(|| self.address(host, npu)).flatten();
        let sdid = npu.seat.as_ref().map(|seat| seat.sdid.to_string());
        let fields =
            fields([(Key::DeviceIp, address.map(|it| it.to_string())), (Key::SuperDeviceId, sdid)]);
        Device { id: npu.physical as u32, rank: 0, fields }
    }

    fn address(&mut self, host: &Gathered<'a>, npu: &Npu) -> Option<IpAddr> {
        let is_vnic = matches!(self.wishes.form, Some(Form::PrefillDecode(_)))
            && host.census.chip == Chip::A3;
        let (live, stored) =
            if is_vnic { (&npu.vnic, &[][..]) } else { (&npu.port, &npu.stored[..]) };
        let suits =
            |it: &IpAddr| self.wishes.ip.is_none_or(|ip| (ip == IpVersion::V4) == it.is_ipv4());
        let pick = |addresses: &[IpAddr]| addresses.iter().copied().find(suits);
        let (found, why) = match live {
            Live::Has(addresses) => (pick(addresses), "it has none of that IP version"),
            Live::Unset => (None, "hccn_tool shows none"),
            Live::Unknown(why) => (pick(stored), why.as_str()),
        };
        let device = format!("device {}", npu.physical);
        match (found, live, npu.stale().filter(|_| !is_vnic)) {
            (None, ..) => {
                let fix = "Set one with hccn_tool, or log in as a user who may run it. A table of one server can do --without-addresses.";
                self.note(
                    host,
                    error(Code::NpuNetworkDown, "a device has no address", fix),
                    format!("{device}: {why}"),
                );
            }
            (_, Live::Unknown(_), _) => {
                let what = "addresses were taken from /etc/hccn.conf, which may be out of date";
                let fix = "Log in as a user who may run hccn_tool; that can take root.";
                self.note(host, warning(Code::NotTested, what, fix), format!("{device}: {why}"));
            }
            (Some(live), _, Some(stale)) => {
                let what = "/etc/hccn.conf disagrees with a device, whose own address was used";
                let gap = warning(Code::HccnConfStale, what, "Correct /etc/hccn.conf on the host.");
                self.note(host, gap, format!("{device} has {live}, and the file {stale}"));
            }
            _ => {}
        }
        found
    }
}

fn error(code: Code, what: &'static str, fix: &'static str) -> Gap {
    Gap { severity: Severity::Error, code, what, fix }
}

fn warning(code: Code, what: &'static str, fix: &'static str) -> Gap {
    Gap { severity: Severity::Warning, code, what, fix }
}
