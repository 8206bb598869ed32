//! Rank 0's listener, and the connections that have proved to be the job's own.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::secret::{self, Secret, Side};
use super::{invitation, lock, send};
use crate::cluster::job::{Job, Venue};
use crate::input::InputError;
use crate::launch::channel::Channel;
use crate::protocol::crew::{Arrival, Challenge, Invitation, ToGuest};
use crate::protocol::{BEAT, VERSION};

pub const TRANSPORT: &str = "external";
/// For each message of the greeting.
pub const GREETING: Duration = Duration::from_secs(10);
/// The kernel lowers it to its own limit.
const BACKLOG: i32 = 65_535;

pub struct Door {
    pub invitation: Invitation,
    /// By rank. Whoever writes to one holds the lock, so that messages stay whole.
    pub guests: Mutex<BTreeMap<usize, Channel>>,
    awaited_agents: Mutex<HashMap<usize, Sender<Channel>>>,
    secret: Secret,
    size: usize,
}

fn listen(address: IpAddr, port: u16) -> io::Result<Socket> {
    let address = SocketAddr::new(address, port);
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG).map(|()| socket)
}

impl Door {
    pub fn open(job: &Job) -> Result<(Arc<Self>, Receiver<Arrival>), InputError> {
        let (port, stays_here) = match &job.venue {
            Venue::Address(names, port) => {
                (port.unwrap_or(job.derived_port()), names == &["127.0.0.1"])
            }
            _ => (0, false),
        };
        let listener = match stays_here {
            true => listen(Ipv4Addr::LOCALHOST.into(), port),
            false => listen(Ipv6Addr::UNSPECIFIED.into(), port)
                .or_else(|_| listen(Ipv4Addr::UNSPECIFIED.into(), port)),
        };
        let refuse = |error: io::Error| {
            InputError::new(
                format!("rank 0 cannot listen on port {port}"),
                format!("{error}; choose another with --meet HOST:PORT"),
            )
        };
        let listener = listener.map_err(refuse)?;
        let port = listener.local_addr().map_err(refuse)?.as_socket().map_or(port, |it| it.port());
        let secret =
            Secret::make(job).map_err(|error| InputError::new("cannot make a secret", error))?;
        let door = Arc::new(Self {
            invitation: invitation::write(port, secret.key.clone()),
            guests: Mutex::default(),
            awaited_agents: Mutex::default(),
            secret,
            size: job.size,
        });
        let ((post, arrivals), keeper) = (mpsc::channel(), Arc::clone(&door));
        thread::spawn(move || {
            loop {
                let (door, post) = (Arc::clone(&keeper), post.clone());
                let greeted = listener.accept().and_then(|(socket, _)| {
                    thread::Builder::new().spawn(move || door.greet(socket, &post))
                });
                if greeted.is_err() {
                    // Out of descriptors or threads. Those who are turned away dial again.
                    thread::sleep(BEAT / 10);
                }
            }
        });
        Ok((door, arrivals))
    }

    fn greet(&self, socket: Socket, post: &Sender<Arrival>) -> Option<()> {
        socket.set_tcp_nodelay(true).and(socket.set_read_timeout(Some(GREETING))).ok()?;
        socket.set_write_timeout(Some(BEAT)).ok()?;
        let (mut channel, nonce) = (Channel::over(TRANSPORT, socket), secret::random().ok()?);
        send(
            &channel,
            &Challenge {
                version: VERSION,
                nonce: nonce.clone(),
                sealed: self.secret.sealed.clone(),
            },
        )?;
        let key = &self.secret.key;
        let arrival: Arrival = channel.reader.next()?;
        (arrival.rank < self.size && secret::verify(key, Side::Guest, &nonce, &arrival.proof))
            .then_some(())?;
        let welcome = ToGuest::Welcome { proof: secret::prove(key, Side::Host, &arrival.nonce) };
        channel.socket.set_read_timeout(None).ok()?;
        if arrival.is_agent {
            send(&channel, &welcome)?;
            return lock(&self.awaited_agents).remove(&arrival.rank)?.send(channel).ok();
        }
        let mut guests = lock(&self.guests);
        (!guests.contains_key(&arrival.rank)).then_some(())?;
        send(&channel, &welcome)?;
        guests.insert(arrival.rank, channel);
        post.send(arrival).ok()
    }

    pub fn tell(&self, rank: usize, message: &ToGuest) -> Option<()> {
        send(lock(&self.guests).get(&rank)?, message)
    }

    pub fn tell_all(&self, message: &ToGuest) {
        lock(&self.guests).retain(|_, guest| send(guest, message).is_some());
    }

    pub fn call_agent(&self, rank: usize) -> Option<Channel> {
        let (post, agent) = mpsc::channel();
        lock(&self.awaited_agents).insert(rank, post);
        self.tell(rank, &ToGuest::StartAgent)?;
        agent.recv_timeout(GREETING).ok()
    }
}
