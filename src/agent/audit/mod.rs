//! Gathers plain facts for preflight. It runs in a rank, to see the host as a job would.

mod calls;
pub(super) mod memory;
mod network;
mod ports;
mod rank_table;
mod system;

use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::environment;
use crate::backend::hccl::health as npus;
use crate::backend::host::{pci, rdma};
use crate::backend::nccl::{conf, health};
use crate::protocol::audit::{ConfLine, Order, Reading, Reply, State, Unknown};
use crate::protocol::{BackendKind, Fault, Source};
use crate::units::Seconds;

pub fn obey(order: Order) -> Result<Reply, Fault> {
    Ok(match order {
        Order::Describe { backend, library, usual_library, patience } => {
            Reply::State(Box::new(describe(backend, library, usual_library, patience)))
        }
        Order::Listen { token } => {
            let port = calls::listen(token).map_err(failed("cannot listen on any port"));
            Reply::Listening { port, time: SystemTime::now() }
        }
        Order::Dial { calls, patience } => Reply::Dialled(calls::dial(&calls, patience)),
        Order::Ping { pings, patience } => Reply::Pinged(npus::ping(&pings, patience)),
    })
}

fn describe(
    backend: BackendKind,
    library: Option<String>,
    usual_library: Option<String>,
    patience: Duration,
) -> State {
    let all = Readers { began: Instant::now(), patience, are_wanted: true };
    let only = |wanted| Readers { are_wanted: backend == wanted, ..all };
    let (nccl, hccl) = (only(BackendKind::Nccl), only(BackendKind::Hccl));
    // A tool is given up sooner than its reader, which then has time to name it.
    let for_tools = patience.mul_f64(0.8);

    let system = all.start("reading /proc", system::read);
    let shm = nccl.start("/dev/shm", memory::shm);
    let memory = all.start("reading the cgroups", memory::read);
    let links = all.start("reading the interfaces", move || network::devices(for_tools));
    let own_addresses = all.start("the lookup of the host's own name", network::own_addresses);
    let master = all.start("the lookup of MASTER_ADDR", network::master);
    let ports = all.start("reading the table of sockets", ports::read);
    let nccl_conf = all.start("reading nccl.conf", || Ok(nccl_conf()));
    let pci = all.start("reading the PCI tree", move || Ok(pci::describe(backend)));
    let rdma = nccl.start("reading /sys/class/infiniband", || Ok(rdma::describe()));
    let verbs = nccl.start("libibverbs", || Ok(rdma::count_verbs_devices()));
    let nvidia = nccl.start("reading /proc/driver/nvidia", || Ok(health::kernel_side()));
    let nccl_cuda = nccl.start("reading libnccl", move || health::built_for(library.as_deref()));
    let nvml = nccl.start("NVML", || Ok(health::ask_nvml()));
    let fabric_manager = nccl.start("nv-fabricmanager", move || health::fabric_manager(for_tools));
    let xids = nccl.start("dmesg", move || health::xids(for_tools));
    let usual_library = all.start("looking for the library", || {
        Ok(usual_library.filter(|file| Path::new(file).is_file()))
    });
    let ascend = hccl.start("npu-smi or hccn_tool", move || npus::read(for_tools))();
    let census = ascend.as_ref().ok().map(|it| it.census.clone());
    let rank_tables = hccl.start("reading the rank table", move || Ok(rank_table::read(census)));
    State {
        system: system(),
        shm: shm(),
        memory: memory(),
        links: links(),
        own_addresses: own_addresses(),
        master: master(),
        ports: ports(),
        nccl_conf: nccl_conf(),
        pci: pci(),
        rdma: rdma(),
        verbs: verbs(),
        nvidia: nvidia(),
        nccl_cuda: nccl_cuda(),
        nvml: nvml(),
        fabric_manager: fabric_manager(),
        xids: xids(),
        usual_library: usual_library(),
        ascend,
        rank_tables: rank_tables(),
    }
}

/// Each reader has a thread of its own, so one that blocks in a sick driver holds up no other.
#[derive(Clone, Copy)]
struct Readers {
    began: Instant,
    patience: Duration,
    are_wanted: bool,
}

impl Readers {
    /// The closure waits for the reading. A thread that is overdue ends with the process.
    fn start<T: Send + 'static>(
        self,
        what: &'static str,
        read: impl FnOnce() -> Reading<T> + Send + 'static,
    ) -> impl FnOnce() -> Reading<T> {
        let (sender, receiver) = mpsc::channel();
        let spawn = || thread::Builder::new().spawn(move || drop(sender.send(read())));
        let thread = self.are_wanted.then(spawn);
        move || {
            let thread = thread.ok_or(Unknown::OutOfReach("this backend does not ask".into()))?;
            thread.map_err(failed("cannot start a thread"))?;
            let left = self.patience.saturating_sub(self.began.elapsed());
            receiver.recv_timeout(left).map_err(|_| {
                Unknown::Failed(format!(
                    "{what} gave no answer in {}",
                    Seconds::from(self.patience)
                ))
            })?
        }
    }
}

fn failed<E: std::fmt::Display>(what: &str) -> impl FnOnce(E) -> Unknown {
    move |error| Unknown::Failed(format!("{what}: {error}"))
}

fn nccl_conf() -> Vec<ConfLine> {
    let without_secrets = |line: ConfLine| ConfLine {
        value: line.value.and_then(|value| environment::shown(&line.name, &value, Source::Host)),
        ..line
    };
    conf::lines().into_iter().map(without_secrets).collect()
}
