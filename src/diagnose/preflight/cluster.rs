//! The audited hosts, as the checks see them.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Audit;
use crate::cluster::{Request, Target};
use crate::diagnose::Record;
use crate::diagnose::record::Survey;
use crate::diagnose::trouble::Trouble;
use crate::diagnose::variables::asks_for_sockets;
use crate::protocol::audit::{NetDevice, RdmaPort, State, hca_selects};
use crate::protocol::{Accelerator, BackendKind, Facts, Source};
use crate::report::{Part, Severity};
use crate::units::HostId;

pub struct Cluster<'a> {
    pub record: &'a Record,
    pub request: &'a Request,
    pub audit: &'a Audit,
    pub backend: BackendKind,
    /// Those that gave their state.
    pub hosts: Vec<Host<'a>>,
}

pub struct Host<'a> {
    pub id: HostId,
    pub name: &'a str,
    pub target: &'a Target,
    pub facts: &'a Facts,
    pub survey: &'a Survey,
    pub state: &'a State,
    /// As a job's libraries would see them, with NCCL's files.
    pub variables: BTreeMap<&'a str, Variable<'a>>,
}

pub struct Variable<'a> {
    pub value: &'a str,
    /// Such as `script` or `/etc/nccl.conf:3`.
    pub origin: String,
}

impl<'a> Cluster<'a> {
    pub fn of(record: &'a Record, request: &'a Request) -> Self {
        let host = |(&id, state): (&HostId, &'a State)| {
            let (host, name) = (&record.hosts[id.0], record.name(id));
            let (facts, target, survey) = (host.usable()?, &host.target, &host.survey);
            Some(Host {
                id,
                name,
                target,
                facts,
                survey,
                state,
                variables: variables(facts, state),
            })
        };
        let hosts = record.audit.states.iter().filter_map(host).collect();
        Self { record, request, audit: &record.audit, backend: record.backend, hosts }
    }

    pub fn is_one_host(&self) -> bool {
        self.record.hosts.len() == 1
    }

    /// For what harms only a job that spans hosts.
    pub fn across_hosts(&self, trouble: Trouble) -> Trouble {
        if self.is_one_host() { trouble.severity(Severity::Note) } else { trouble }
    }
}

fn variables<'a>(facts: &'a Facts, state: &'a State) -> BTreeMap<&'a str, Variable<'a>> {
    let in_files = state.nccl_conf.iter().flatten().filter(|line| line.is_understood).rev();
    let in_files = in_files.map(|line| (&line.name, &line.value, line.place.clone()));
    // Of commdiag's own settings, a job would have only those that stand for --iface and --ip.
    let in_environment = facts.environment.iter().filter_map(|setting| {
        let is_asked_for = ["_SOCKET_IFNAME", "_SOCKET_FAMILY", "_IF_IP"]
            .iter()
            .any(|end| setting.name.ends_with(end));
        let (value, origin) = match setting.value.source {
            Source::Commdiag if is_asked_for => (&setting.value, "the flags".to_owned()),
            Source::Commdiag => setting.overrode.first().map(|it| (it, it.source.to_string()))?,
            source => (&setting.value, source.to_string()),
        };
        Some((&setting.name, &value.value, origin))
    });
    let all = in_files.chain(in_environment);
    let all = all.filter_map(|(name, value, origin)| {
        Some((name.as_str(), Variable { value: value.as_deref()?, origin }))
    });
    let mut variables: BTreeMap<_, _> = all.collect();
    variables.retain(|_, it| !it.value.is_empty());
    variables
}

impl<'a> Host<'a> {
    pub fn variable(&self, name: &str) -> Option<&'a str> {
        self.variables.get(name).map(|it| it.value)
    }

    /// `NAME=value from script`, if it is set.
    pub fn quote(&self, name: &str) -> Option<String> {
        self.variables.get(name).map(|it| format!("{name}={} from {}", it.value, it.origin))
    }

    pub fn device(&self, interface: &str) -> Option<&'a NetDevice> {
        self.state.links.as_ref().ok()?.get(interface.split(':').next()?)
    }

    /// The accelerators that the library shows and the user asked for.
    pub fn accelerators(&self) -> Vec<&'a Accelerator> {
        let is_wanted = |it: &&Accelerator| {
            self.target.devices.as_ref().is_none_or(|wanted| wanted.contains(&it.physical))
        };
        self.survey.inventory.iter().flat_map(|it| &it.devices).filter(is_wanted).collect()
    }

    /// Whether the user's list of devices, or a visibility variable, leaves this one out.
    pub fn leaves_out(&self, pci_address: &str) -> bool {
        let is_narrowed = self.survey.inventory.as_ref().is_some_and(|inventory| {
            let is_chosen = self.target.devices.is_some() || inventory.hidden_by.is_some();
            is_chosen && inventory.devices.iter().all(|it| it.pci_address.is_some())
        });
        is_narrowed && !pci_address.is_empty() && self.accelerator_at(pci_address).is_none()
    }

    /// The address may lack its function, as in the kernel log.
    fn accelerator_at(&self, pci_address: &str) -> Option<&'a Accelerator> {
        let is_it = |own: &String| !pci_address.is_empty() && own.starts_with(pci_address);
        self.accelerators().into_iter().find(|it| it.pci_address.as_ref().is_some_and(is_it))
    }

    /// What a ticket needs to know of the accelerator at this address.
    pub fn part_at(&self, pci_address: &str) -> Part {
        let pci = Some(pci_address.to_owned()).filter(|it| !it.is_empty());
        match self.accelerator_at(pci_address) {
            Some(device) => crate::diagnose::placement::accelerator_part(device),
            None => Part { pci_address: pci, ..Part::default() },
        }
    }

    /// How many ranks a job would run here.
    pub fn ranks(&self) -> usize {
        self.target.host.ranks.unwrap_or(self.accelerators().len()).max(1)
    }

    /// The RDMA ports that `NCCL_IB_HCA` lets through. None, if this very run turned RDMA off.
    pub fn rdma_ports(&self) -> Vec<&'a RdmaPort> {
        let filter = self.variable("NCCL_IB_HCA").unwrap_or_default();
        let ports = self.state.rdma.iter().flatten().filter(|_| !asks_for_sockets(self.facts));
        ports.filter(|port| hca_selects(filter, &port.adapter, &port.number)).collect()
    }

    pub fn active_ports(&self) -> Vec<&'a RdmaPort> {
        self.rdma_ports().into_iter().filter(|port| port.is_active()).collect()
    }

    /// The interfaces that carry its RoCE traffic.
    pub fn roce_interfaces(&self) -> Vec<&'a str> {
        let ports = self.active_ports().into_iter();
        let routable = ports
            .filter_map(|port| port.gids.iter().max_by_key(|it| (it.address.is_ipv4(), it.index)));
        routable.map(|gid| gid.interface.as_str()).unique().collect()
    }

    /// Whether the NCCL that it loads is this version or later. If unknown, it counts as new.
    pub fn has_nccl(&self, version: [u32; 2]) -> bool {
        let library = self.survey.library.as_ref().filter(|it| it.path.contains("nccl"));
        let numbers = library.map(|it| it.version.split('.').flat_map(str::parse::<u32>));
        numbers.is_none_or(|numbers| numbers.ge(version))
    }
}
