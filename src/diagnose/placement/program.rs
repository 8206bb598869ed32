//! Numbers the ranks of the user's own program, and works out the variables of each.

use std::net::IpAddr;

use itertools::Itertools;

use super::interfaces::{self, Refusal};
use crate::cluster::{Request, Target};
use crate::diagnose::Record;
use crate::diagnose::record::HostRecord;
use crate::diagnose::trouble::Trouble;
use crate::protocol::{BackendKind, Facts, Source};
use crate::report::{Action, Code};
use crate::text::count;
use crate::units::{HostId, IpVersion, Rank};

pub type Variables = Vec<(String, String)>;

/// One host's part in the job.
pub struct Site<'a> {
    target: &'a Target,
    /// On the interface that the libraries' bootstrap is to use.
    address: String,
    /// For each rank, its device as the visible-devices variable spells it.
    selectors: Vec<String>,
    facts: Option<&'a Facts>,
}

/// Whether the libraries must be asked for the devices. A plain count of ranks needs no library.
pub fn needs_survey(record: &Record, request: &Request) -> bool {
    let is_open = |it: &Target| it.host.ranks.is_none() || it.devices.is_some();
    record.backend != BackendKind::Tcp
        && (request.isolate_devices || request.targets.iter().any(is_open))
}

fn wanted_devices(target: &Target, all: impl Iterator<Item = usize>) -> Vec<usize> {
    let devices = target.devices.clone().unwrap_or_else(|| all.collect());
    devices.into_iter().take(target.host.ranks.unwrap_or(usize::MAX)).collect()
}

impl<'a> Site<'a> {
    /// From what the user said alone.
    pub fn unseen(target: &'a Target) -> Self {
        let devices = wanted_devices(target, 0..target.host.ranks.unwrap_or(1));
        let selectors = devices.iter().map(usize::to_string).collect();
        Self {
            target,
            address: format!("<address-of-{}>", target.host.name),
            selectors,
            facts: None,
        }
    }

    fn seen(
        host: &'a HostRecord,
        facts: &'a Facts,
        record: &Record,
        request: &Request,
    ) -> Result<Self, Refusal> {
        let target = &host.target;
        let address = address(target, facts, request)?.to_string();
        let mut site = Self { address, facts: Some(facts), ..Self::unseen(target) };
        let Some(inventory) = &host.survey.inventory else { return Ok(site) };
        let noun = record.backend.device_noun();
        let refuse = |what: String| {
            let fix = "Ask for one rank for each device, with --ranks-per-host or --devices.";
            let shown = inventory.devices.iter().map(|device| device.physical).join(", ");
            (
                Trouble::new(Code::NoDevice, Action::Configure, what, fix),
                vec![format!("it shows: {shown}")],
            )
        };
        let selector = |number: usize| {
            let device = inventory.devices.iter().find(|device| device.physical == number);
            device
                .map(|it| it.selector.clone())
                .ok_or_else(|| refuse(format!("it has no {noun} {number}")))
        };
        let devices =
            wanted_devices(target, inventory.devices.iter().map(|device| device.physical));
        if devices.len() < target.host.ranks.filter(|_| target.devices.is_none()).unwrap_or(1) {
            return Err(refuse(format!("it has only {}", count(devices.len(), noun))));
        }
        site.selectors = devices.into_iter().map(selector).try_collect()?;
        Ok(site)
    }

    /// The variables that yield to a flag or the config. A host's own `MASTER_ADDR` is another job's.
    fn defaults(&self, is_ascend: bool, master: &str, port: &str) -> Vec<(&'static str, String)> {
        let is_on_host = |name| self.facts.is_some_and(|facts| facts.setting(name).is_some());
        // Python would hold back its output, and lose it when it is stopped.
        let mut defaults =
            vec![("MASTER_ADDR", master), ("MASTER_PORT", port), ("PYTHONUNBUFFERED", "1")];
        let listed = self.target.interfaces.join(",");
        let exactly = format!("={listed}");
        if !listed.is_empty() {
            let library = if is_ascend { "HCCL_SOCKET_IFNAME" } else { "NCCL_SOCKET_IFNAME" };
            defaults.extend([(library, exactly.as_str()), ("GLOO_SOCKET_IFNAME", &listed)]);
        }
        if is_ascend && (!listed.is_empty() || !is_on_host("HCCL_IF_IP")) {
            defaults.push(("HCCL_IF_IP", &self.address));
        }
        if is_ascend && !is_on_host("HCCL_WHITELIST_DISABLE") {
            defaults.push(("HCCL_WHITELIST_DISABLE", "1"));
        }
        let given = &self.target.preparation.assignments;
        defaults.retain(|(name, _)| {
            !given.iter().any(|it| it.name == *name && it.source != Source::Caller)
        });
        defaults.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
    }
}

fn address(target: &Target, facts: &Facts, request: &Request) -> Result<IpAddr, Refusal> {
    let version = request.ip.or(interfaces::version_in_environment(facts));
    let choice = match target.interfaces.first() {
        Some(name) => interfaces::named(facts, name)?,
        None => interfaces::default(facts, request.targets.len() == 1, version)?,
    };
    choice.address(version.or(choice.preferred_version()).unwrap_or(IpVersion::V4))
}

/// The variables of each rank of each host, or `None` if the record shows why nothing may start.
pub fn plan(
    record: &mut Record,
    request: &Request,
    port: u16,
) -> Option<Vec<Vec<(Rank, Variables)>>> {
    let site = |id: HostId| {
        let host = &record.hosts[id.0];
        let facts = host.usable().filter(|_| host.surveyed_to.is_none()).ok_or(None)?;
        Site::seen(host, facts, record, request)
            .map_err(|(trouble, evidence)| Some(trouble.on(id, evidence)))
    };
    let (sites, troubles): (Vec<_>, Vec<_>) =
        (0..record.hosts.len()).map(HostId).map(site).partition_result();
    let plan =
        troubles.is_empty().then(|| variables(&sites, record.backend, request, &port.to_string()));
    record.troubles.extend(troubles.into_iter().flatten());
    plan
}

pub fn refuse(record: &mut Record, host: HostId, problem: &str) {
    let fix = "The program is not copied to the hosts. Give its full path there, its folder with --workdir, or its PATH with --env-script.";
    let trouble = Trouble::new(Code::RemoteEnvMissing, Action::Configure, problem, fix);
    record.troubles.push(trouble.on(host, Vec::new()));
    record.hosts[host.0].left_out = true;
}

pub fn variables(
    sites: &[Site],
    backend: BackendKind,
    request: &Request,
    port: &str,
) -> Vec<Vec<(Rank, Variables)>> {
    let is_ascend = backend == BackendKind::Hccl || request.rank_table.is_some();
    let world: usize = sites.iter().map(|site| site.selectors.len()).sum();
    let mut ranks = (0..).map(Rank);
    let of_host = |(node, site): (usize, &Site)| {
        let mut common = vec![
            ("WORLD_SIZE", world.to_string()),
            ("LOCAL_WORLD_SIZE", site.selectors.len().to_string()),
            ("NODE_RANK", node.to_string()),
        ];
        common.extend(site.defaults(is_ascend, &sites[0].address, port));

        let of_rank = |(local, rank): (usize, Rank)| {
            let mut own = vec![("RANK", rank.to_string()), ("LOCAL_RANK", local.to_string())];
            let visible = visible_devices(site, local, is_ascend, request.isolate_devices);
            if is_ascend {
                let index =
                    visible.iter().position(|&it| it == site.selectors[local]).unwrap_or(local);
                own.extend(
                    [("RANK_ID", rank.0), ("RANK_SIZE", world), ("ASCEND_DEVICE_ID", index)]
                        .map(|(name, number)| (name, number.to_string())),
                );
            }
            if !visible.is_empty() {
                let name =
                    if is_ascend { BackendKind::Hccl } else { BackendKind::Nccl }.visible_devices();
                own.push((name, visible.join(",")));
            }
            let all = own.into_iter().chain(common.iter().cloned());
            (rank, all.map(|(name, value)| (name.to_owned(), value)).collect())
        };
        (0..site.selectors.len()).zip(ranks.by_ref()).map(of_rank).collect()
    };
    sites.iter().enumerate().map(of_host).collect()
}

/// What a rank is to see, or nothing to leave that as it is.
fn visible_devices<'a>(
    site: &'a Site,
    local: usize,
    is_ascend: bool,
    isolate: bool,
) -> Vec<&'a str> {
    let mut visible = match site.target.devices {
        _ if isolate => vec![site.selectors[local].as_str()],
        Some(_) => site.selectors.iter().map(String::as_str).collect(),
        None => Vec::new(),
    };
    // CANN takes its list only in ascending order.
    if is_ascend {
        visible.sort_by_key(|selector| selector.parse::<usize>().ok());
    }
    visible
}
