//! What every process of the job does, rank 0 too: dial the controller, and do as it says.

use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::door::{GREETING, TRANSPORT};
use super::invitation::{self, Card};
use super::secret::{self, Side, TOKEN};
use super::{MPI_FOLDER, Mpi, SECOND_CHANCE, send};
use crate::cluster::job::{Job, Starter, Venue};
use crate::launch::channel::Channel;
use crate::launch::password;
use crate::machine;
use crate::process::{Tethered, stdio, this_program};
use crate::protocol::crew::{Arrival, Challenge, Invitation, ToGuest};
use crate::protocol::{Bytes, VERSION};
use crate::units::Seconds;

/// Rank 0 beats every two seconds.
const SILENCE_LIMIT: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const DIAL_TIMEOUTS: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(3));
const AFTER_A_SIGNAL: Duration = Duration::from_secs(3);

/// A connection to rank 0, and what it takes to make another.
struct Line {
    channel: Channel,
    address: SocketAddr,
    key: Bytes,
}

/// For every rank but 0. Gives the status to exit with.
pub fn attend(job: &Job, unbinds: bool) -> Result<u8, String> {
    let (mut mpi, began) = (Mpi::new(job), Instant::now());
    let by_mpi = (job.venue == Venue::Mpi).then(|| mpi.broadcast(Bytes::default(), job.patience));
    let in_folder = |folder: &Path| {
        Card::read(folder, job)
            .ok_or_else(|| format!("there is no {}", Card::path(folder, job).display()))
    };
    let invited = |it: Invitation| (invitation::addresses(&it), Some(it.secret));
    let find = || match (&job.venue, &by_mpi) {
        (Venue::Address(names, port), _) => {
            resolve(names, port.unwrap_or(job.derived_port())).map(|it| (it, None))
        }
        (Venue::Folder(folder), _) => in_folder(folder).map(invited),
        (_, Some(Ok(bytes))) => invitation::decode(&bytes.0)
            .map(invited)
            .ok_or("MPI_Bcast delivered something else".to_owned()),
        (_, failed) => in_folder(MPI_FOLDER.as_ref()).map(invited).map_err(|no_card| {
            let failure = failed.iter().filter_map(|it| it.as_ref().err());
            failure.map(|failure| format!("{failure}, and {no_card}; try --meet HOST")).collect()
        }),
    };
    let line = loop {
        let patience = began.elapsed().clamp(DIAL_TIMEOUTS.0, DIAL_TIMEOUTS.1);
        let dialled =
            find().and_then(|(addresses, key)| dial_any(job, &addresses, key.as_ref(), patience));
        match dialled {
            Ok(line) => break line,
            Err(problem) if began.elapsed() > job.patience + SECOND_CHANCE => {
                return Err(format!(
                    "rank 0 never joined within {}: {problem}",
                    Seconds::from(job.patience)
                ));
            }
            Err(_) => {
                thread::sleep((began.elapsed() / 4).clamp(Duration::from_millis(5), LONGEST_PAUSE))
            }
        }
    };
    outlast_signals();
    obey(job, line, mpi, unbinds)
}

/// These launchers end the whole job when one process fails, and the others may be testing.
pub fn let_others_finish(job: &Job) {
    if matches!(job.starter, Starter::OpenMpi | Starter::Hydra | Starter::Torchrun) {
        thread::sleep(job.patience * 3);
    }
}

/// If this fails, rank 0 reports itself as missing.
pub(super) fn attend_own(job: &Job, invitation: &Invitation, mpi: Mpi, unbinds: bool) {
    let line =
        dial_any(job, &invitation::addresses(invitation), Some(&invitation.secret), GREETING);
    line.and_then(|line| obey(job, line, mpi, unbinds)).ok();
}

/// A launcher signals all its processes at once. Were this one to go first, rank 0 would blame its host.
fn outlast_signals() {
    if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) {
        thread::spawn(move || {
            signals.forever().next();
            thread::sleep(AFTER_A_SIGNAL);
            std::process::exit(130);
        });
    }
}

fn resolve(names: &[String], port: u16) -> Result<Vec<SocketAddr>, String> {
    let addresses: Vec<_> =
        names.iter().flat_map(|name| (name.as_str(), port).to_socket_addrs()).flatten().collect();
    if addresses.is_empty() {
        Err(format!("{} does not resolve", names.join(" or ")))
    } else {
        Ok(addresses)
    }
}

fn dial_any(
    job: &Job,
    addresses: &[SocketAddr],
    key: Option<&Bytes>,
    patience: Duration,
) -> Result<Line, String> {
    let mut problems = Vec::new();
    for &address in addresses {
        match dial(job, address, key, patience, false) {
            Ok(line) => return Ok(line),
            Err(problem) => problems.push(format!("{address}: {problem}")),
        }
    }
    Err(problems.join("; "))
}

fn dial(
    job: &Job,
    address: SocketAddr,
    key: Option<&Bytes>,
    patience: Duration,
    is_agent: bool,
) -> Result<Line, String> {
    let stream =
        TcpStream::connect_timeout(&address, patience).map_err(|error| error.kind().to_string())?;
    stream
        .set_nodelay(true)
        .and(stream.set_read_timeout(Some(GREETING)))
        .map_err(|error| error.to_string())?;
    let mut channel = Channel::over(TRANSPORT, stream);
    let challenge: Challenge = channel.reader.next().ok_or("something else listens there")?;
    if challenge.version != VERSION {
        return Err("it is another version of commdiag".to_owned());
    }
    let key = key.cloned().map_or_else(|| secret::find(job, challenge.sealed.as_deref()), Ok)?;
    let nonce = secret::random().map_err(|error| error.to_string())?;
    let arrival = Arrival {
        rank: job.rank,
        host: job.host.clone().unwrap_or_else(machine::name),
        machine: machine::network_stack(),
        is_agent,
        nonce: nonce.clone(),
        proof: secret::prove(&key, Side::Guest, &challenge.nonce),
    };
    send(&channel, &arrival);
    match channel.reader.next() {
        Some(ToGuest::Welcome { proof }) if secret::verify(&key, Side::Host, &nonce, &proof) => {
            Ok(Line { channel, address, key })
        }
        _ => Err(format!(
            "it is another job's, has another {TOKEN}, or has a rank {} already",
            job.rank
        )),
    }
}

fn obey(job: &Job, mut line: Line, mut mpi: Mpi, unbinds: bool) -> Result<u8, String> {
    line.channel.socket.set_read_timeout(Some(SILENCE_LIMIT)).ok();
    // Held, so that it ends with this process.
    let mut _agent = None;
    loop {
        match line.channel.reader.next().ok_or("rank 0 went away before it had a verdict")? {
            ToGuest::StartAgent => _agent = Some(start_agent(job, &line, unbinds)?),
            ToGuest::Broadcast(payload, limit) => {
                send(&line.channel, &mpi.broadcast(payload, limit));
            }
            ToGuest::Exit(status) => return Ok(status),
            ToGuest::Welcome { .. } | ToGuest::Beat => {}
        }
    }
}

fn start_agent(job: &Job, line: &Line, unbinds: bool) -> Result<Tethered, String> {
    let socket = &dial(job, line.address, Some(&line.key), GREETING, true)?.channel.socket;
    // The launcher has bound this process to one rank's cores, and the agent starts all the host's.
    if unbinds {
        let mut all = CpuSet::new();
        (0..CpuSet::count()).for_each(|cpu| all.set(cpu).unwrap_or_default());
        sched_setaffinity(Pid::from_raw(0), &all).ok();
    }
    let mut agent = this_program("agent");
    // The login that SSH_CONNECTION describes may have been to another machine.
    agent.env_remove("SSH_CONNECTION").env_remove(TOKEN).env_remove(password::VARIABLE);
    let start = || {
        socket.set_read_timeout(None)?;
        agent.stdin(stdio(socket)?).stdout(stdio(socket)?).stderr(Stdio::inherit());
        Tethered::spawn(agent)
    };
    start().map_err(|error| format!("cannot start its agent: {error}"))
}
