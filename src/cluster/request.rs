//! Resolves flags, config and defaults, once, into what a run is asked to do.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::config::{Config, Entry, Interfaces, List, Variables};
use super::options::Devices;
use super::{ClusterOptions, LauncherChoice, Limits, LinkOptions, Words, allocation, hostfile};
use crate::hostlist::{self, Host, HostList};
use crate::input::InputError;
use crate::protocol::{Assignment, BackendKind, Preparation, Source};
use crate::rank_table::{RankTable, Server};
use crate::units::IpVersion;

/// These hold one host's own address or identity, and would be wrong on any other.
const PER_HOST_VARIABLES: [&str; 3] = ["HCCL_IF_IP", "NCCL_HOSTID", "HCCL_LOGIC_SUPERPOD_ID"];

#[derive(Debug)]
pub struct Request {
    pub targets: Vec<Target>,
    /// `None` leaves it to the devices.
    pub backend: Option<BackendKind>,
    pub launcher: LauncherChoice,
    /// Set if, and only if, the launcher is `Command`.
    pub launch_command: Option<Words>,
    pub remote_prefix: Option<Words>,
    pub timeout: Option<Duration>,
    pub ip: Option<IpVersion>,
    pub streams: usize,
    pub limits: Limits,
    pub isolate_devices: bool,
    pub share_device: bool,
    pub allow_busy: bool,
    pub rank_table: Option<RankTable>,
    /// The one that the config names, which no output may replace.
    pub configured_hostfile: Option<PathBuf>,
    pub accept_new_host_keys: bool,
    pub agents: Vec<PathBuf>,
    /// What the user may have got wrong, though the run can go on.
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Target {
    #[serde(flatten)]
    pub host: Host,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interfaces: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<Devices>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// Such as `rack` and its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its values may be secret.
    #[serde(skip)]
    pub preparation: Preparation,
}

impl Request {
    pub fn resolve(flags: &ClusterOptions, links: &LinkOptions) -> Result<Self, InputError> {
        let config = flags.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        // Paths in a config are relative to it.
        let folder = flags.config.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let mut doubts = Vec::new();
        let configured = config
            .rank_table
            .as_ref()
            .filter(|_| flags.hosts.is_empty() && flags.hostfile.is_none());
        if configured.is_some() && (flags.devices.is_some() || flags.ranks_per_host.is_some()) {
            let flag = if flags.devices.is_some() { "--devices" } else { "--ranks-per-host" };
            return Err(InputError::new(flag, "it does not go with the config's rank_table"));
        }
        let rank_table = flags.rank_table.clone().or(configured.map(|path| folder.join(path)));
        let rank_table = rank_table.as_deref().map(RankTable::read).transpose()?;
        let hosts = select_hosts(flags, &config, folder, rank_table.as_ref(), &mut doubts)?;

        let mut entries: HashMap<String, Vec<(&Host, &Entry)>> = HashMap::new();
        for entry in items(&config.hosts) {
            for host in &entry.name.0 {
                entries.entry(host.key()).or_default().push((host, entry));
            }
        }
        let backend = flags.backend.or(config.backend).unwrap_or_default().kind();
        let backend = backend.or(flags.share_device.then_some(BackendKind::Nccl));
        if flags.share_device && backend != Some(BackendKind::Nccl) {
            return Err(InputError::new("--share-device", "it goes with --backend nccl"));
        }
        let layers = Layers { flags, config: &config, folder, backend, caller: caller_variables() };
        let in_table: HashMap<_, _> = rank_table
            .iter()
            .flat_map(|table| &table.servers)
            .map(|it| (&it.host, &it.devices))
            .collect();
        let targets = hosts.into_iter().map(|host| {
            let own = entries.get(&host.key()).map_or(&[][..], Vec::as_slice);
            let devices = in_table.get(&host.name).map(|&devices| devices.clone());
            layers.target(host, devices, own)
        });
        let targets = targets.collect();
        let tolerance = links.tolerance.or(config.tolerance.as_ref().map(|fraction| fraction.0));
        let limits = Limits {
            tolerance: tolerance.unwrap_or(Limits::default().tolerance),
            min_bandwidth: links.min_bandwidth.or(config.min_bandwidth.as_ref().map(|it| it.0)),
            max_latency: links.max_latency.or(config.max_latency.as_ref().map(|it| it.0)),
        };
        if flags.share_device && (limits.min_bandwidth.is_some() || limits.max_latency.is_some()) {
            let cause = "it judges no rate, so it cannot hold links to a bandwidth or latency";
            return Err(InputError::new("--share-device", cause));
        }
        let (launcher, launch_command) = choose_launcher(flags, &config)?;
        let remote_prefix =
            flags.remote_prefix.clone().or(config.remote_prefix.as_ref().map(|it| it.0.clone()));
        if remote_prefix.is_some() && !flags.gathered.is_empty() {
            let cause = "have the launcher start commdiag in the container instead";
            return Err(InputError::new("--remote-prefix", cause));
        }
        let agents = items(&config.agent).iter().map(|path| folder.join(path));
        Ok(Self {
            targets,
            backend,
            launcher,
            launch_command,
            remote_prefix,
            timeout: flags.timeout.or(config.timeout.as_ref().map(|timeout| timeout.0)),
            ip: flags.ip.or(config.ip.as_ref().map(|ip| ip.0)),
            streams: links.streams.or(config.streams.as_ref().map(|n| n.0)).unwrap_or(1),
            limits: if flags.share_device { Limits::NONE } else { limits },
            isolate_devices: flags.isolate_devices || config.isolate_devices,
            share_device: flags.share_device,
            allow_busy: flags.allow_busy,
            rank_table,
            configured_hostfile: config.hostfile.as_ref().map(|path| folder.join(path)),
            accept_new_host_keys: flags.accept_new_host_keys || config.accept_new_host_keys,
            agents: flags.agent.iter().cloned().chain(agents).collect(),
            doubts,
        })
    }
}

/// A launch command is enough to choose its launcher.
fn choose_launcher(
    flags: &ClusterOptions,
    config: &Config,
) -> Result<(LauncherChoice, Option<Words>), InputError> {
    let configured = config.launch_command.as_ref().map(|it| &it.0);
    let implied = |command: Option<&Words>| command.map(|_| LauncherChoice::Command);
    let choice = flags.launcher.or(implied(flags.launch_command.as_ref()));
    let choice = choice.or(config.launcher).or(implied(configured)).unwrap_or_default();
    match (choice, flags.launch_command.as_ref().or(configured)) {
        (LauncherChoice::Command, Some(command)) => Ok((choice, Some(command.clone()))),
        (LauncherChoice::Command, None) => {
            Err(InputError::new("--launcher command", "give the command with --launch-command"))
        }
        _ if flags.launch_command.is_some() => {
            Err(InputError::new("--launch-command", "it goes with --launcher command"))
        }
        _ => Ok((choice, None)),
    }
}

/// Whether the user named hosts, and their launcher and timeout: what is needed before the hosts
/// are known. A config's `hosts` may only hold settings, and does not count.
pub(super) fn own_choices(
    flags: &ClusterOptions,
) -> Result<(bool, LauncherChoice, Option<Duration>), InputError> {
    let config = flags.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    let files = [&flags.hostfile, &flags.rank_table, &config.hostfile, &config.rank_table];
    let names_hosts = !flags.hosts.is_empty() || files.iter().any(|file| file.is_some());
    let timeout = flags.timeout.or(config.timeout.as_ref().map(|timeout| timeout.0));
    Ok((names_hosts, choose_launcher(flags, &config)?.0, timeout))
}

fn items<T>(list: &Option<List<T>>) -> &[T] {
    list.as_ref().map_or(&[], |list| &list.0)
}

fn select_hosts(
    flags: &ClusterOptions,
    config: &Config,
    folder: &Path,
    rank_table: Option<&RankTable>,
    doubts: &mut Vec<String>,
) -> Result<Vec<Host>, InputError> {
    let mut list = HostList::default();
    let file = flags.hostfile.clone().or(config.hostfile.as_ref().map(|path| folder.join(path)));
    let source = if !flags.gathered.is_empty() {
        let added = flags.gathered.iter().try_for_each(|host| list.add(host.clone()));
        added.map_err(|cause| InputError::new("the job", cause))?;
        let named = items(&config.hosts).iter().flat_map(|entry| &entry.name.0);
        let absent = named.filter(|host| !list.contains(host)).map(|host| host.name.as_str());
        let absent = hostlist::compress(absent.unique());
        doubts.extend(
            (!absent.is_empty())
                .then(|| format!("no process was started on the config's {absent}")),
        );
        "the job".to_owned()
    } else if !flags.hosts.is_empty() {
        let added = flags.hosts.iter().try_for_each(|spec| hostlist::add_to(&mut list, spec));
        added.map_err(|cause| InputError::new("--hosts", cause))?;
        "--hosts".to_owned()
    } else if let Some(table) = rank_table {
        let host = |server: &Server| {
            Ok(Host { ranks: Some(server.devices.len()), ..Host::named(&server.host)? })
        };
        let added = table
            .servers
            .iter()
            .try_for_each(|server| host(server).and_then(|host| list.add(host)));
        added.map_err(|cause| InputError::new(table.path.display(), cause))?;
        table.path.display().to_string()
    } else if let Some(file) = file {
        list = hostfile::read(&file)?;
        file.display().to_string()
    } else {
        // A config that names no host must not quietly become a test of this machine.
        let source = flags.config.as_ref().map(|path| path.display().to_string());
        // A host's later entries only change its settings.
        let named = items(&config.hosts)
            .iter()
            .flat_map(|entry| &entry.name.0)
            .unique_by(|host| host.key());
        let named = named.map(|host| Host { user: None, ranks: None, ..host.clone() });
        let mut hosts = named.collect_vec();
        if hosts.is_empty() {
            hosts = allocation::hosts(doubts)?;
        }
        hosts.extend((hosts.is_empty() && source.is_none()).then(Host::localhost));
        let source = source.unwrap_or("the allocation".to_owned());
        hosts
            .into_iter()
            .try_for_each(|host| list.add(host))
            .map_err(|cause| InputError::new(&source, cause))?;
        source
    };

    let mut excluded: Vec<Host> =
        items(&config.exclude).iter().flat_map(|hosts| hosts.0.clone()).collect();
    for spec in &flags.exclude {
        let hosts = hostlist::parse(spec).map_err(|cause| InputError::new("--exclude", cause))?;
        if !hosts.is_empty() && !hosts.iter().any(|host| list.contains(host)) {
            doubts.push(format!("--exclude {spec} matches none of the hosts"));
        }
        excluded.extend(hosts);
    }
    let excluded: HashSet<String> = excluded.iter().map(Host::key).collect();
    let mut hosts = list.into_hosts();
    if hosts.is_empty() {
        return Err(InputError::new(source, "names no host"));
    }
    hosts.retain(|host| !excluded.contains(&host.key()));
    if hosts.is_empty() {
        return Err(InputError::new(source, "every host is excluded"));
    }
    Ok(hosts)
}

struct Layers<'a> {
    flags: &'a ClusterOptions,
    config: &'a Config,
    folder: &'a Path,
    backend: Option<BackendKind>,
    caller: Vec<Assignment>,
}

impl Layers<'_> {
    /// `own` is this host's entries in the config. The later ones win.
    fn target(&self, listed: Host, in_table: Option<Devices>, own: &[(&Host, &Entry)]) -> Target {
        let Self { flags, config, .. } = self;
        let latest = || own.iter().rev();

        let user = latest().find_map(|(host, entry)| {
            entry.ssh_user.as_ref().map(|user| &user.0).or(host.user.as_ref())
        });
        let user = user.or(config.ssh_user.as_ref().map(|user| &user.0));
        let port = latest().find_map(|(_, entry)| entry.ssh_port.as_ref());
        let port = port.or(config.ssh_port.as_ref()).map(|port| port.0);
        let ranks =
            latest().find_map(|(host, entry)| entry.ranks.as_ref().map(|n| n.0).or(host.ranks));
        let ranks = ranks.or(config.ranks_per_host.as_ref().map(|ranks| ranks.0));
        let typed_ranks = listed.ranks.filter(|_| !flags.hosts.is_empty());
        let host = Host {
            user: listed.user.or(flags.ssh_user.clone()).or(user.cloned()),
            port: listed.port.or(flags.ssh_port).or(port),
            ranks: typed_ranks.or(flags.ranks_per_host).or(listed.ranks).or(ranks),
            name: listed.name,
        };

        let configured = latest().find_map(|(_, entry)| entry.iface.as_ref());
        let interfaces = match configured.or(config.iface.as_ref()) {
            Some(list) if flags.iface.is_empty() => {
                list.0.iter().flat_map(|Interfaces(names)| names).unique().cloned().collect()
            }
            _ => flags.iface.iter().unique().cloned().collect(),
        };

        let configured = latest().find_map(|(_, entry)| entry.env_script.as_ref());
        let script =
            self.path_on_host(flags.env_script.as_ref(), configured.or(config.env_script.as_ref()));
        let configured = config.env.iter().chain(own.iter().flat_map(|(_, entry)| &entry.env));
        let assignments = (self.caller.iter().cloned())
            .chain(configured.flat_map(config_variables))
            .chain(flags.env.iter().map(|(name, value)| assign(name, value, Source::Flag)))
            .collect();
        let devices =
            latest().find_map(|(_, entry)| entry.devices.as_ref()).or(config.devices.as_ref());
        let devices =
            in_table.or(flags.devices.clone()).or(devices.map(|devices| devices.0.clone()));
        let library = latest().find_map(|(_, entry)| entry.lib.as_ref()).or(config.lib.as_ref());
        let library = self.path_on_host(flags.lib.as_ref(), library);
        let labels =
            own.iter().flat_map(|(_, entry)| [("rack", &entry.rack), ("switch", &entry.switch)]);
        let labels =
            labels.filter_map(|(kind, name)| Some((kind.to_owned(), name.clone()?))).collect();
        let preparation = Preparation { backend: self.backend, script, assignments };
        Target { host, interfaces, devices, library, labels, preparation }
    }

    /// The file is read on each host, where a relative path would mean another folder.
    fn path_on_host(&self, flag: Option<&String>, configured: Option<&String>) -> Option<String> {
        let (folder, path) =
            flag.map(|path| (Path::new(""), path)).or(configured.map(|path| (self.folder, path)))?;
        let absolute =
            std::path::absolute(folder.join(path)).ok().filter(|_| !path.starts_with("~/"));
        Some(absolute.map_or_else(|| path.clone(), |path| path.display().to_string()))
    }
}

fn assign(name: &str, value: impl AsRef<OsStr>, source: Source) -> Assignment {
    Assignment { name: name.to_owned(), value: value.as_ref().to_owned().into(), source }
}

fn config_variables(variables: &Variables) -> impl Iterator<Item = Assignment> {
    variables.iter().map(|(name, value)| assign(&name.0, &value.0, Source::Config))
}

fn caller_variables() -> Vec<Assignment> {
    let passed_on = |name: &&str| {
        (name.starts_with("NCCL_") || name.starts_with("HCCL_"))
            && !PER_HOST_VARIABLES.contains(name)
    };
    let assignment = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some(assign(name.to_str().filter(passed_on)?, value, Source::Caller))
    };
    std::env::vars_os().filter_map(assignment).collect()
}

#[cfg(test)]
impl Target {
    pub fn of(host: Host) -> Self {
        let (interfaces, labels, preparation) = Default::default();
        Self { host, interfaces, devices: None, library: None, labels, preparation }
    }
}
