//! Accepts the members of one communicator, and nobody else.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read};
use std::net::{IpAddr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::endpoint::{Endpoint, Wire};
use crate::backend::pulse;
use crate::protocol::{Fault, Member};

/// A random secret that only the members of one communicator hold.
pub type Token = [u8; 16];

/// Connections that have not shown the token yet. Beyond this many, the oldest is dropped.
const MAX_STRANGERS: usize = 512;
pub const ADDRESS_BYTES: usize = 18;
const GREETING_BYTES: usize = 16 + 1 + 4 + ADDRESS_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    CheckIn,
    Ring,
    Stream,
}

pub fn encode_address(address: SocketAddr) -> Vec<u8> {
    let ip = match address.ip() {
        IpAddr::V4(v4) => v4.to_ipv6_mapped(),
        IpAddr::V6(v6) => v6,
    };
    [&ip.octets()[..], &address.port().to_be_bytes()].concat()
}

pub fn decode_address(bytes: [u8; ADDRESS_BYTES]) -> SocketAddr {
    let [ip @ .., high, low] = bytes;
    SocketAddr::new(Ipv6Addr::from(ip).to_canonical(), u16::from_be_bytes([high, low]))
}

/// A member that has shown the token.
pub struct Guest {
    pub wire: Wire,
    pub listens_at: SocketAddr,
}

struct Stranger {
    socket: TcpStream,
    greeting: [u8; GREETING_BYTES],
    length: usize,
}

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    token: Token,
    strangers: VecDeque<Stranger>,
    /// Members that are waiting to be asked for.
    greeted: Vec<Stranger>,
}

impl Listener {
    pub fn open(endpoint: &Endpoint, token: Token) -> Result<Self, Fault> {
        let listen = || {
            let socket = endpoint.listen()?;
            socket.set_nonblocking(true)?;
            let address = socket.local_addr()?;
            Ok(Self { address, socket, token, strangers: VecDeque::new(), greeted: Vec::new() })
        };
        listen().map_err(|error: std::io::Error| Fault::own(format!("cannot listen: {error}")))
    }

    /// What this listener's owner says first on each connection that it makes.
    pub fn greeting(&self, purpose: Purpose, member: Member) -> Vec<u8> {
        let member = (member as u32).to_be_bytes();
        [&self.token[..], &[purpose as u8], &member, &encode_address(self.address)].concat()
    }

    /// The next member that connects for `purpose`, unless `patience` runs out first.
    pub fn accept(&mut self, purpose: Purpose, patience: Duration) -> Result<Option<Guest>, Fault> {
        let deadline = Instant::now() + patience;
        loop {
            // Read the clock first: after a pause, what has arrived meanwhile still counts.
            let left = deadline.saturating_duration_since(Instant::now());
            self.admit()?;
            if let Some(at) = self.greeted.iter().position(|s| s.greeting[16] == purpose as u8) {
                let Stranger { socket, greeting, .. } = self.greeted.swap_remove(at);
                let (mut member, mut address) = ([0; 4], [0; ADDRESS_BYTES]);
                member.copy_from_slice(&greeting[17..21]);
                address.copy_from_slice(&greeting[21..]);
                let wire = Wire::new(socket, u32::from_be_bytes(member) as Member, patience)?;
                return Ok(Some(Guest { wire, listens_at: decode_address(address) }));
            }
            if left.is_zero() {
                return Ok(None);
            }
            let sockets = self.strangers.iter().map(|stranger| stranger.socket.as_fd());
            let mut fds: Vec<PollFd> = sockets
                .chain([self.socket.as_fd()])
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
                .collect();
            let wait = left.min(pulse::INTERVAL);
            poll(&mut fds, PollTimeout::try_from(wait).unwrap_or(PollTimeout::MAX)).ok();
            pulse::beat();
        }
    }

    /// Takes in new connections and reads greetings, without waiting for anyone.
    fn admit(&mut self) -> Result<(), Fault> {
        for _ in 0..MAX_STRANGERS / 2 {
            match self.socket.accept() {
                Ok((socket, _)) if socket.set_nonblocking(true).is_ok() => {
                    let greeting = [0; GREETING_BYTES];
                    self.strangers.push_back(Stranger { socket, greeting, length: 0 });
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.raw_os_error() == Some(Errno::EMFILE as i32) => {
                    let full = || Fault::own(format!("cannot accept a connection: {error}"));
                    self.strangers.pop_front().ok_or_else(full)?;
                    break;
                }
                // The connection broke before it was accepted.
                _ => {}
            }
        }
        for mut stranger in std::mem::take(&mut self.strangers) {
            match (&stranger.socket).read(&mut stranger.greeting[stranger.length..]) {
                Ok(length @ 1..) => stranger.length += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => continue,
            }
            if stranger.length < GREETING_BYTES {
                self.strangers.push_back(stranger);
            } else if stranger.greeting.starts_with(&self.token) {
                self.greeted.push(stranger);
            }
        }
        self.strangers.drain(..self.strangers.len().saturating_sub(MAX_STRANGERS));
        Ok(())
    }
}
