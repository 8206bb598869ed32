//! One more transport: mpirun, srun, torchrun or Kubernetes has started a process for each rank.
//!
//! All of them dial rank 0, which is the controller. One on each host starts that host's agent on
//! a second connection; the rest only wait for the exit status.

mod door;
mod guest;
mod invitation;
mod mpi;
mod secret;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::channel::Channel;
use crate::cluster::job::{Job, Venue};
use crate::cluster::{Absence, HostFailure, Reason};
use crate::hostlist::Host;
use crate::input::InputError;
use crate::protocol::crew::{Arrival, Heard, ToGuest};
use crate::protocol::{self, BEAT, Bytes};
use door::Door;
pub use guest::{attend, let_others_finish};
use invitation::Card;
use mpi::Mpi;

/// After MPI has failed, the processes get this long to meet through a file instead.
const SECOND_CHANCE: Duration = Duration::from_secs(4);
const MPI_FOLDER: &str = ".";

pub struct Crew {
    /// In the order of their lowest ranks.
    pub hosts: Vec<Host>,
    pub absence: Absence,
    /// By host: the process that starts its agent.
    leads: HashMap<String, usize>,
    door: Arc<Door>,
    own_part: Mutex<Option<JoinHandle<()>>>,
    size: usize,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Crew {
    /// Rank 0's side: waits for the others, and goes on with those that came.
    pub fn gather(job: &Job, unbinds: bool) -> Result<Self, InputError> {
        crate::process::raise_open_files_limit();
        let mut deadline = Instant::now() + job.patience;
        let (door, arrivals) = Door::open(job)?;
        let (mut mpi, mut mpi_failure) = (Mpi::new(job), None);
        let _card = match &job.venue {
            Venue::Address(..) => None,
            Venue::Folder(folder) => Some(Card::leave(folder, job, &door.invitation)?),
            Venue::Mpi => {
                mpi_failure =
                    mpi.broadcast(invitation::encode(&door.invitation), job.patience).err();
                deadline += SECOND_CHANCE;
                mpi_failure
                    .as_ref()
                    .and_then(|_| Card::leave(MPI_FOLDER.as_ref(), job, &door.invitation).ok())
            }
        };
        let (own, invitation) = (job.clone(), door.invitation.clone());
        let own_part = thread::Builder::new()
            .spawn(move || guest::attend_own(&own, &invitation, mpi, unbinds));
        let own_part = own_part.map_err(|error| InputError::new("cannot start a thread", error))?;
        keep_beating(Arc::downgrade(&door));

        let arrived = await_all(&arrivals, job.size, deadline);
        let (hosts, leads) = group(&arrived);
        let present: HashSet<String> = hosts.iter().map(Host::key).collect();
        let absence = Absence {
            ranks: (0..job.size).filter(|rank| !arrived.contains_key(rank)).collect(),
            hosts: job
                .hosts
                .iter()
                .filter(|it| !present.contains(&it.key()))
                .map(|it| it.name.clone())
                .collect(),
            waited: job.patience,
            port: door.invitation.port,
            mpi_failure,
        };
        Ok(Self {
            hosts,
            absence,
            leads,
            door,
            own_part: Mutex::new(Some(own_part)),
            size: job.size,
        })
    }

    /// The fleet has the deadline.
    pub(super) fn agent_on(&self, host: &Host) -> Result<Channel, HostFailure> {
        let lead = self.leads.get(&host.name).ok_or(Reason::AgentDied(None))?;
        self.door.call_agent(*lead).ok_or(Reason::AgentDied(None).into())
    }

    /// Sends `payload` through MPI_Bcast. Gives what arrived on each host, or the first failure.
    pub fn broadcast(
        &self,
        payload: Bytes,
        limit: Duration,
    ) -> Result<HashMap<String, Bytes>, String> {
        let mut guests = lock(&self.door.guests)
            .iter()
            .map(|(&rank, guest)| (rank, guest.second_reader()))
            .collect_vec();
        if guests.len() < self.size {
            return Err("MPI needs every rank, and some never joined".to_owned());
        }
        for (rank, _) in &guests {
            let payload = if *rank == 0 { payload.clone() } else { Bytes::default() };
            self.door.tell(*rank, &ToGuest::Broadcast(payload, limit));
        }
        let deadline = Instant::now() + limit + 2 * BEAT;
        let mut heard = HashMap::new();
        for (rank, guest) in &mut guests {
            guest
                .socket
                .set_read_timeout(Some(
                    deadline.saturating_duration_since(Instant::now()).max(BEAT),
                ))
                .ok();
            let answer =
                guest.reader.next::<Heard>().unwrap_or(Err("it stopped answering".to_owned()));
            heard.insert(*rank, answer.map_err(|problem| format!("process {rank}: {problem}"))?);
        }
        Ok(self
            .leads
            .iter()
            .filter_map(|(host, rank)| Some((host.clone(), heard.remove(rank)?)))
            .collect())
    }

    /// Has every process exit with `status`. Launchers end all at the first failure, so this comes last.
    pub fn dismiss(&self, status: u8) {
        self.door.tell_all(&ToGuest::Exit(status));
        lock(&self.own_part).take().map(JoinHandle::join);
    }
}

fn keep_beating(door: Weak<Door>) {
    thread::spawn(move || {
        while let Some(door) = door.upgrade() {
            door.tell_all(&ToGuest::Beat);
            thread::sleep(2 * BEAT);
        }
    });
}

fn await_all(
    arrivals: &Receiver<Arrival>,
    size: usize,
    deadline: Instant,
) -> BTreeMap<usize, Arrival> {
    let mut arrived = BTreeMap::new();
    // Rank 0's own part is at hand, however late it is.
    let wait = || deadline.saturating_duration_since(Instant::now()).max(BEAT);
    while arrived.len() < size
        && let Ok(arrival) = arrivals.recv_timeout(wait())
    {
        arrived.insert(arrival.rank, arrival);
    }
    arrived
}

/// Where every host has one process, that stands for the host, and all its devices are tested.
fn group(arrived: &BTreeMap<usize, Arrival>) -> (Vec<Host>, HashMap<String, usize>) {
    let counts = arrived.values().counts_by(|it| &it.machine);
    let are_ranks = counts.len() < arrived.len();
    let mut taken = HashSet::new();
    let host = |lead: &Arrival| {
        // Containers on different machines can have one name.
        let named = Host::named(&lead.host).ok().filter(|host| taken.insert(host.key()));
        let host = named
            .unwrap_or(Host { name: format!("host-of-rank{}", lead.rank), ..Host::localhost() });
        let lead_of = (host.name.clone(), lead.rank);
        (Host { ranks: are_ranks.then_some(counts[&lead.machine]), ..host }, lead_of)
    };
    arrived.values().unique_by(|it| &it.machine).map(host).unzip()
}

fn send(channel: &Channel, message: &impl serde::Serialize) -> Option<()> {
    protocol::send(&*channel.socket, message).ok()
}
