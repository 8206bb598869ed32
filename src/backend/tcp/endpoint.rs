//! Sockets that use one interface and no other.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{IpAddr, SocketAddr, SocketAddrV6, TcpListener, TcpStream};
use std::time::Duration;

use nix::errno::Errno;
use socket2::{Domain, SockRef, Socket, Type};

use crate::backend::pulse;
use crate::protocol::{Fault, FaultKind, Member};
use crate::units::Seconds;

/// The first wait for an answer to a connection. Within a cluster, it takes under a millisecond.
const ATTEMPT: Duration = Duration::from_millis(100);
const PATIENCE_PER_ATTEMPT: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Endpoint {
    address: IpAddr,
    /// The interface's index, which link-local IPv6 addresses need.
    scope: u32,
    device: Option<String>,
    segment: Option<u32>,
}

impl Endpoint {
    pub fn open(interface: &str, address: IpAddr) -> Result<Self, Fault> {
        // `eth0:1` is a second address of the device `eth0`.
        let device = interface.split(':').next().unwrap_or(interface);
        let unusable = |error: io::Error| Fault::own(format!("cannot use {interface}: {error}"));
        let scope =
            nix::net::if_::if_nametoindex(device).map_err(|errno| unusable(errno.into()))?;
        let mut endpoint = Self { address, scope, device: Some(device.to_owned()), segment: None };
        if endpoint.socket().is_err_and(|error| error.raw_os_error() == Some(Errno::EPERM as i32)) {
            endpoint.device = None;
        }
        endpoint.socket().map_err(unusable)?;
        Ok(endpoint)
    }

    pub fn is_bound_to_device(&self) -> bool {
        self.device.is_some()
    }

    fn scoped(&self, address: IpAddr, port: u16) -> SocketAddr {
        match address {
            IpAddr::V6(v6) if v6.is_unicast_link_local() => {
                SocketAddrV6::new(v6, port, 0, self.scope).into()
            }
            _ => SocketAddr::new(address, port),
        }
    }

    fn socket(&self) -> io::Result<Socket> {
        let local = self.scoped(self.address, 0);
        let socket = Socket::new(Domain::for_address(local), Type::STREAM, None)?;
        if let Some(device) = &self.device {
            socket.bind_device(Some(device.as_bytes()))?;
        }
        self.segment.map(|bytes| socket.set_tcp_mss(bytes)).transpose()?;
        socket.bind(&local.into())?;
        Ok(socket)
    }

    pub fn listen(&self) -> io::Result<TcpListener> {
        let socket = self.socket()?;
        // Every member checks in at once. The kernel trims this to its own limit.
        socket.listen(i32::from(u16::MAX))?;
        Ok(socket.into())
    }

    /// For a connection that sends only small packets.
    pub fn with_segments_of(&self, bytes: u32) -> Self {
        Self { segment: Some(bytes), ..self.clone() }
    }

    pub fn connect(&self, peer: Member, at: SocketAddr, patience: Duration) -> Result<Wire, Fault> {
        // The kernel would wait a whole second before it tried again.
        let attempts = (patience.as_millis() / PATIENCE_PER_ATTEMPT.as_millis()).max(1) as u32;
        for attempt in 1..=attempts {
            let socket =
                self.socket().map_err(|e| Fault::own(format!("cannot open a socket: {e}")))?;
            let wait = ATTEMPT * attempt.min(3);
            pulse::beat();
            match socket.connect_timeout(&self.scoped(at.ip(), at.port()).into(), wait) {
                Ok(()) => return Wire::new(socket.into(), peer, patience),
                Err(error) => {
                    if let Some(number) = error.raw_os_error() {
                        return Err(unreached(peer, at, Errno::from_raw(number).desc()));
                    }
                }
            }
        }
        Err(unreached(peer, at, "no answer"))
    }
}

fn unreached(peer: Member, at: SocketAddr, why: &str) -> Fault {
    Fault::new(FaultKind::Connect, format!("cannot connect to {at}: {}", why.to_lowercase()))
        .with(peer)
}

/// A connection to one member, whose errors name that member.
pub struct Wire {
    pub socket: TcpStream,
    pub peer: Member,
    patience: Duration,
}

impl Wire {
    pub fn new(socket: TcpStream, peer: Member, patience: Duration) -> Result<Self, Fault> {
        socket
            .set_nonblocking(false)
            .and_then(|()| socket.set_nodelay(true))
            .map_err(Fault::own)?;
        Self { socket, peer, patience }.with_patience(patience)
    }

    pub fn with_patience(self, patience: Duration) -> Result<Self, Fault> {
        self.socket.set_read_timeout(Some(patience)).map_err(Fault::own)?;
        self.socket.set_write_timeout(Some(patience)).map_err(Fault::own)?;
        Ok(Self { patience, ..self })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<(), Fault> {
        (&self.socket).write_all(bytes).map_err(|error| self.fault(error))
    }

    pub fn read(&self, bytes: &mut [u8]) -> Result<(), Fault> {
        (&self.socket).read_exact(bytes).map_err(|error| self.fault(error))
    }

    pub fn write_some(&self, slices: &[IoSlice]) -> Result<usize, Fault> {
        self.transfer(|| (&self.socket).write_vectored(slices))
    }

    pub fn read_some(&self, bytes: &mut [u8]) -> Result<usize, Fault> {
        self.transfer(|| (&self.socket).read(bytes))
    }

    /// BBR paces a sender at the rate that it last saw. A collective sends in bursts, so that rate
    /// stays far below the link's. Any other choice of the host's is kept.
    pub fn stop_pacing(&self) {
        let socket = SockRef::from(&self.socket);
        // Reno is the one that every user may choose.
        if socket.tcp_congestion().is_ok_and(|name| name.starts_with(b"bbr")) {
            socket
                .set_tcp_congestion(b"cubic")
                .or_else(|_| socket.set_tcp_congestion(b"reno"))
                .ok();
        }
    }

    /// On a non-blocking socket: the bytes that it took, which can be none.
    pub fn try_write(&self, bytes: &[u8]) -> Result<usize, Fault> {
        self.at_once((&self.socket).write(bytes))
    }

    pub fn try_read(&self, bytes: &mut [u8]) -> Result<usize, Fault> {
        self.at_once((&self.socket).read(bytes))
    }

    fn at_once(&self, moved: io::Result<usize>) -> Result<usize, Fault> {
        match moved {
            Ok(0) => Err(self.fault(ErrorKind::UnexpectedEof.into())),
            Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
            moved => moved.map_err(|error| self.fault(error)),
        }
    }

    pub fn stalled(&self, waited: Duration) -> Fault {
        let message = format!("connected, but no data moved for {}", Seconds::from(waited));
        Fault::new(FaultKind::Stalled, message).with(self.peer)
    }

    /// Moves at least one byte.
    fn transfer(&self, mut call: impl FnMut() -> io::Result<usize>) -> Result<usize, Fault> {
        loop {
            match call() {
                Ok(0) => return Err(self.fault(ErrorKind::UnexpectedEof.into())),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                moved => return moved.map_err(|error| self.fault(error)),
            }
        }
    }

    fn fault(&self, error: io::Error) -> Fault {
        let fault = match error.kind() {
            ErrorKind::WouldBlock => self.stalled(self.patience),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                Fault::new(FaultKind::PeerLeft, "the peer closed the connection")
            }
            _ => Fault::new(FaultKind::Stalled, format!("the connection failed: {error}")),
        };
        fault.with(self.peer)
    }
}
