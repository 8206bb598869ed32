//! Copies both ways between an SSH channel and a local socket.
//!
//! A libssh2 session serves one call at a time, so a blocking read would hold up every write.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{MsgFlags, recv};
use ssh2::{BlockDirections, Channel, Session};

/// What libssh2 puts in one packet.
const PACKET_BYTES: usize = 32_700;

/// Returns when either end closes. Closing the other end then is all the reporting needed.
pub fn run(session: Session, mut channel: Channel, socket: TcpStream, local: UnixStream) {
    session.set_blocking(false);
    copy(&session, &mut channel, &socket, &local).ok();
    // libssh2 says goodbye on the socket, so that must close last.
    drop((local, channel, session, socket));
}

fn copy(
    session: &Session,
    channel: &mut Channel,
    socket: &TcpStream,
    mut local: &UnixStream,
) -> io::Result<()> {
    let (mut incoming, mut outgoing) = (vec![0; 8 << 10], vec![0; PACKET_BYTES]);
    let mut unsent = 0..0;
    // libssh2 must finish a packet that it has begun before it is asked for anything else.
    let mut mid_packet = false;
    let socket_is_full =
        || matches!(session.block_directions(), BlockDirections::Outbound | BlockDirections::Both);
    loop {
        let mut moved = false;
        if !mid_packet {
            match channel.read(&mut incoming) {
                Ok(0) if channel.eof() => return Ok(()),
                Ok(length) => {
                    local.write_all(&incoming[..length])?;
                    moved = length > 0;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        if unsent.is_empty() {
            match recv(local.as_raw_fd(), &mut outgoing, MsgFlags::MSG_DONTWAIT) {
                Ok(0) => return Ok(()),
                Ok(length) => unsent = 0..length,
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        if !unsent.is_empty() {
            mid_packet = false;
            match channel.write(&outgoing[unsent.clone()]) {
                Ok(length) => {
                    unsent.start += length;
                    moved |= length > 0;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    mid_packet = socket_is_full()
                }
                Err(error) => return Err(error),
            }
        }
        // A write also takes in what has arrived, and the socket then shows nothing to read.
        if moved || (!mid_packet && (channel.read_window().available > 0 || channel.eof())) {
            continue;
        }
        let remote = if socket_is_full() { PollFlags::POLLOUT } else { PollFlags::POLLIN };
        let wanted = if unsent.is_empty() { PollFlags::POLLIN } else { PollFlags::empty() };
        let mut fds = [PollFd::new(socket.as_fd(), remote), PollFd::new(local.as_fd(), wanted)];
        poll(&mut fds, PollTimeout::NONE).ok();
        if !unsent.is_empty() && fds[1].any() == Some(true) {
            return Ok(());
        }
    }
}
