//! Judges what preflight gathered. To add a check, write a function and list it in `CHECKS`.

mod ascend;
mod choices;
mod cluster;
mod counters;
mod devices;
mod drift;
mod hca;
mod identity;
mod limits;
mod networks;
mod nvidia;
mod pcie;
mod ports;
mod rdma;
mod reach;
mod roce;
mod sheet;
mod subnets;
mod variables;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use itertools::Itertools;

use super::Record;
use super::trouble::{HostTrouble, Trouble};
use crate::cluster::Request;
use crate::protocol::BackendKind::{self, Hccl, Nccl, Tcp};
use crate::protocol::audit::{Call, Dialled, State, Unknown};
use crate::report::{
    Action, CheckReport, Code, Drift, NpuPort, Severity, SocketChoice, round_size as size,
};
use crate::units::HostId;
pub use ascend::pings::{FURTHER_ROUNDS, Sounding, first_pings, further_pings};
use cluster::{Cluster, Host};
pub use networks::{Listener, Network, chosen_networks, spare_networks};
pub use reach::is_unlocated;
use sheet::Sheet;

/// Its name in the report, the backends that it can matter to, and what judges it.
type Check = (&'static str, &'static [BackendKind], fn(&Cluster, &mut Sheet));

const ANY: &[BackendKind] = &[Tcp, Nccl, Hccl];
const VENDORS: &[BackendKind] = &[Nccl, Hccl];

const CHECKS: &[Check] = &[
    ("identity", ANY, identity::names),
    ("clock", ANY, identity::clocks),
    ("memory", ANY, limits::memory),
    ("open-files", ANY, limits::open_files),
    ("cpu-binding", ANY, limits::cpus),
    ("shm", &[Nccl], limits::shm),
    ("memlock", &[Nccl], limits::memlock),
    ("numa", &[Nccl], limits::numa),
    ("interface", ANY, reach::interface),
    ("peers", ANY, reach::peers),
    ("gloo", ANY, reach::gloo),
    ("rails", &[Tcp, Nccl], roce::rails),
    ("subnets", ANY, subnets::overlaps),
    ("mtu", ANY, subnets::mtu),
    ("nic-speed", ANY, subnets::speed),
    ("link-errors", ANY, counters::since_boot),
    ("master", ANY, ports::master),
    ("hccl-ports", &[Hccl], ports::hccl),
    ("variables", ANY, variables::agree),
    ("nccl-conf", &[Nccl], variables::nccl_conf),
    ("hccl-values", &[Hccl], variables::hccl_values),
    ("rank-table", &[Hccl], variables::rank_table),
    ("library", VENDORS, devices::library),
    ("devices", VENDORS, devices::count),
    ("busy-devices", VENDORS, devices::busy),
    ("pcie", VENDORS, pcie::links),
    ("acs", &[Nccl], pcie::acs),
    ("iommu", &[Nccl], pcie::iommu),
    ("vm-topology", &[Nccl], pcie::vm_topology),
    ("rdma-ports", &[Nccl], rdma::ports),
    ("rdma-access", &[Nccl], rdma::access),
    ("ib-hca", &[Nccl], hca::selection),
    ("roce-gid", &[Nccl], roce::gids),
    ("gpudirect", &[Nccl], rdma::gpudirect),
    ("driver", &[Nccl], nvidia::driver),
    ("gpu-health", &[Nccl], nvidia::health),
    ("nvlink", &[Nccl], nvidia::nvlinks),
    ("fabric-manager", &[Nccl], nvidia::fabric_manager),
    ("xid", &[Nccl], nvidia::xids),
    ("npu-health", &[Hccl], ascend::health::devices),
    ("npu-versions", &[Hccl], ascend::health::versions),
    ("npu-link", &[Hccl], ascend::links::state),
    ("npu-optics", &[Hccl], ascend::links::optics),
    ("npu-errors", &[Hccl], ascend::links::errors),
    ("npu-address", &[Hccl], ascend::addresses::check),
    ("npu-tls", &[Hccl], ascend::tls::check),
    ("npu-ping", &[Hccl], ascend::reach::over_roce),
    ("super-pod", &[Hccl], ascend::pods::check),
    ("hccs-ping", &[Hccl], ascend::reach::over_hccs),
    ("drift", ANY, drift::compare),
];

/// An error with the first code says better what the survey met as the second.
const EXPLAINS: [(Code, Code); 5] = [
    (Code::RemoteEnvMissing, Code::LibraryNotFound),
    (Code::FabricManagerBroken, Code::NoDevice),
    (Code::DriverTooOld, Code::NoDevice),
    (Code::GpuHardwareFault, Code::NoDevice),
    (Code::IfnameNotFound, Code::IfnameNotFound),
];

/// What preflight saw, and what it made of that.
#[derive(Default)]
pub struct Audit {
    pub is_wanted: bool,
    /// The agents have left the CPUs that a launcher bound them to, so that ranks can be timed.
    pub is_unbound: bool,
    pub states: BTreeMap<HostId, State>,
    pub listeners: BTreeMap<HostId, Listener>,
    /// The hosts' clocks were read at unknown moments within this span.
    pub clock_doubt: Duration,
    pub networks: Vec<Network>,
    pub calls: HashMap<(HostId, Call), Dialled>,
    pub soundings: Vec<Sounding>,
    pub checks: Vec<CheckReport>,
    pub npu_ports: Vec<NpuPort>,
    pub sockets: Vec<SocketChoice>,
    pub drift: Vec<Drift>,
    /// Those on which every check ran that an ordinary user can run.
    covered: HashSet<HostId>,
}

impl Audit {
    /// Whether the audit was wanted, but left this host wholly or partly unchecked.
    pub fn missed(&self, host: HostId) -> bool {
        self.is_wanted && !self.covered.contains(&host)
    }
}

/// Adds the findings and the tables to the record.
pub fn judge(record: &mut Record, request: &Request) {
    let cluster = Cluster::of(record, request);
    let mut covered: HashSet<HostId> = cluster.hosts.iter().map(|host| host.id).collect();
    let (mut checks, mut drift, mut troubles) = (Vec::new(), Vec::new(), Vec::new());
    let mut gaps: BTreeMap<(HostId, String), Vec<&str>> = BTreeMap::new();
    for (name, _, check) in CHECKS.iter().filter(|check| check.1.contains(&record.backend)) {
        let mut sheet = Sheet::default();
        check(&cluster, &mut sheet);
        checks.push(sheet.report(name, &cluster));
        for (host, unknown) in sheet.unknown {
            if !matches!(unknown, Unknown::OutOfReach(_)) {
                covered.remove(&host);
            }
            if let Unknown::Failed(why) = unknown {
                gaps.entry((host, why)).or_default().push(name);
            }
        }
        drift.extend(sheet.drift);
        troubles.extend(sheet.troubles);
    }
    troubles.extend(gaps.into_iter().map(|((host, why), names)| {
        let what = format!("could not check {}: {why}", names.join(", "));
        let fix = "Try that by hand on {host}. A tool or driver that hangs is a sign of sick hardware; if it is only slow, raise --timeout.";
        let trouble = Trouble::new(Code::NotTested, Action::Inspect, what, fix);
        trouble.severity(Severity::Warning).on(host, Vec::new())
    }));
    let (sockets, npu_ports) = (networks::report(&cluster), ascend::report(&cluster));

    record.troubles = merge(std::mem::take(&mut record.troubles), troubles);
    let audit = &mut record.audit;
    (audit.checks, audit.drift, audit.sockets, audit.covered) = (checks, drift, sockets, covered);
    audit.npu_ports = npu_ports;
}

/// One cause is one finding: a symptom becomes evidence for what explains it.
fn merge(mut symptoms: Vec<HostTrouble>, audited: Vec<HostTrouble>) -> Vec<HostTrouble> {
    let mut causes: BTreeMap<HostId, Vec<HostTrouble>> = BTreeMap::new();
    for trouble in audited.into_iter().sorted_by_key(HostTrouble::severity) {
        let own = causes.entry(trouble.host()).or_default();
        match own.iter_mut().find(|cause| cause.repeats(&trouble)) {
            Some(cause) => cause.absorb(&trouble),
            None if trouble.code() == Code::NoDevice => symptoms.push(trouble),
            None => own.push(trouble),
        }
    }
    symptoms.retain(|symptom| {
        let cause = causes.entry(symptom.host()).or_default().iter_mut().find(|cause| {
            cause.culprit().is_some() && EXPLAINS.contains(&(cause.code(), symptom.code()))
        });
        cause.map(|cause| cause.absorb(symptom)).is_none()
    });
    symptoms.into_iter().chain(causes.into_values().flatten()).collect()
}

fn error(code: Code, what: impl ToString, fix: impl ToString) -> Trouble {
    Trouble::new(code, Action::Configure, what, fix)
}

fn warning(code: Code, what: impl ToString, fix: impl ToString) -> Trouble {
    error(code, what, fix).severity(Severity::Warning)
}

fn note(code: Code, what: impl ToString, fix: impl ToString) -> Trouble {
    error(code, what, fix).severity(Severity::Note)
}
