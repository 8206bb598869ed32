//! Gathers plain facts for preflight. It runs in a rank, to see the host as a job would.

mod calls;
pub(super) mod memory;
mod network;
mod ports;
mod system;

use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

use super::environment;
use crate::backend::host::{pci, rdma};
use crate::backend::nccl::{conf, health};
use crate::protocol::audit::{ConfLine, Order, Reading, Reply, State, Unknown};
use crate::protocol::{BackendKind, Fault, Source};
use crate::units::Seconds;

/// Far more than the table of the largest cluster.
const LARGEST_RANK_TABLE: u64 = 64 << 20;

pub fn obey(order: Order) -> Result<Reply, Fault> {
    Ok(match order {
        Order::Describe { backend, library, patience } => {
            Reply::State(Box::new(describe(backend, library, patience)))
        }
        Order::Listen { token } => {
            let port = calls::listen(token).map_err(failed("cannot listen on any port"));
            Reply::Listening { port, time: SystemTime::now() }
        }
        Order::Dial { calls, patience } => Reply::Dialled(calls::dial(&calls, patience)),
    })
}

fn describe(backend: BackendKind, library: Option<String>, patience: Duration) -> State {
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
    let rank_table = hccl.start("reading RANK_TABLE_FILE", || Ok(rank_table()));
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
        rank_table: rank_table(),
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

fn rank_table() -> Option<(String, Result<u32, String>)> {
    let file = env::var("RANK_TABLE_FILE").ok().filter(|file| !file.is_empty())?;
    let checksum = || {
        let unreadable = |error| format!("cannot be read: {error}");
        let about = fs::metadata(&file).map_err(unreadable)?;
        if !about.is_file() || about.len() > LARGEST_RANK_TABLE {
            return Err("is not a file of at most 64 MiB".to_owned());
        }
        let bytes = fs::read(&file).map_err(unreadable)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let mut table: serde_json::Value =
            serde_json::from_slice(json).map_err(|error| format!("is not JSON: {error}"))?;
        // Copies that differ only in layout are one table.
        table.sort_all_objects();
        Ok(crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(table.to_string().as_bytes()))
    };
    let checksum = checksum();
    Some((file, checksum))
}
