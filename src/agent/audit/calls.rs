//! A short exchange between two hosts: a token, then a few full-sized packets each way.
//!
//! Unlike a link test, it puts no load on a network that a job may be using.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::protocol::audit::{Call, Dialled};
use crate::units::Seconds;

/// More than two jumbo frames.
const BULK: usize = 20_000;
/// A stranger that connects and says nothing is dropped after this long.
const SILENCE: Duration = Duration::from_secs(30);

/// Answers until the process ends.
pub fn listen(token: u64) -> io::Result<u16> {
    let bind = |address: SocketAddr| -> io::Result<TcpListener> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.bind(&address.into())?;
        socket.listen(1024)?;
        Ok(socket.into())
    };
    let listener = bind((Ipv6Addr::UNSPECIFIED, 0).into())
        .or_else(|_| bind((Ipv4Addr::UNSPECIFIED, 0).into()))?;
    let port = listener.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::Builder::new().spawn(move || answer(stream, token)).ok();
        }
    })?;
    Ok(port)
}

fn answer(mut stream: TcpStream, token: u64) -> io::Result<()> {
    prepare(&stream, SILENCE)?;
    let (mut heard, mut bulk) = ([0; 8], vec![0; BULK]);
    stream.read_exact(&mut heard)?;
    if heard == token.to_be_bytes() {
        // Not an echo, so that no other service can pass for this one.
        stream.write_all(&(!token).to_be_bytes())?;
        stream.read_exact(&mut bulk)?;
        stream.write_all(&bulk)?;
    }
    Ok(())
}

fn prepare(stream: &TcpStream, patience: Duration) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))
}

pub fn dial(calls: &[Call], patience: Duration) -> Vec<Dialled> {
    thread::scope(|scope| {
        let start = |call| {
            let work = move || try_call(call, patience).err().unwrap_or(Dialled::Answered);
            thread::Builder::new().spawn_scoped(scope, work).ok()
        };
        let threads: Vec<_> = calls.iter().map(start).collect();
        let ended = threads.into_iter().map(|thread| thread?.join().ok());
        ended.map(|it| it.unwrap_or(Dialled::NotTried("cannot start a thread".into()))).collect()
    })
}

fn try_call(call: &Call, patience: Duration) -> Result<(), Dialled> {
    let not_tried = |error: io::Error| Dialled::NotTried(format!("cannot make a socket: {error}"));
    let socket =
        Socket::new(Domain::for_address(call.to), Type::STREAM, None).map_err(not_tried)?;
    if let Some(interface) = &call.from {
        socket.bind_device(Some(interface.as_bytes())).map_err(not_tried)?;
    }
    let is_silence = |kind| matches!(kind, ErrorKind::TimedOut | ErrorKind::WouldBlock);
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::ConnectionRefused => Dialled::Refused,
        ErrorKind::NetworkUnreachable => Dialled::NoRoute,
        kind if is_silence(kind) => {
            Dialled::Failed(format!("no answer in {}", Seconds::from(patience)))
        }
        _ => Dialled::Failed(error.to_string()),
    };
    socket.connect_timeout(&call.to.into(), patience).map_err(failed)?;
    let mut stream = TcpStream::from(socket);
    prepare(&stream, patience).map_err(not_tried)?;
    let mut exchange = |bytes: &mut [u8]| {
        stream.write_all(bytes)?;
        stream.read_exact(bytes)
    };
    let mut token = call.token.to_be_bytes();
    exchange(&mut token).map_err(failed)?;
    if token != (!call.token).to_be_bytes() {
        return Err(Dialled::Failed("another machine answered".to_owned()));
    }
    exchange(&mut vec![0; BULK])
        .map_err(|error| if is_silence(error.kind()) { Dialled::OnlySmall } else { failed(error) })
}
