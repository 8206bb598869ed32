//! What the kernel knows about a connection's packets: how many were lost, and how large they are.

use std::io;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;

use super::endpoint::Wire;
use crate::protocol::{Fault, Packets};
use crate::units::Bandwidth;

/// Positions of 32-bit fields in Linux's `struct tcp_info`. The C library's copy lacks the later
/// ones, and a kernel that lacks them leaves them zero.
const SEND_MSS: usize = 4;
const UNACKNOWLEDGED: usize = 6;
const PATH_MTU: usize = 15;
const RESENT: usize = 25;
const DATA_SEGMENTS_SENT: usize = 39;
const RESENT_NEEDLESSLY: usize = 54;

/// Sizes that are tried at once. Three passes then narrow any MTU down to the byte, and all their
/// connections fit the smallest accept queue, of 128.
const SIZES_PER_PASS: usize = 39;
const TRIES_AT_FULL_SIZE: usize = 6;
/// Longer than a delayed acknowledgement.
const ACKNOWLEDGED_WITHIN: Duration = Duration::from_millis(60);

fn info(socket: &TcpStream) -> [u32; 64] {
    let mut fields = [0; 64];
    let mut length = size_of_val(&fields) as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes, and any bytes are valid integers.
    unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            fields.as_mut_ptr().cast(),
            &mut length,
        )
    };
    fields
}

pub fn count(socket: &TcpStream) -> Packets {
    let info = info(socket);
    // A packet that was only late, as when a CPU stalls, is resent but arrives twice.
    let lost = info[RESENT].saturating_sub(info[RESENT_NEEDLESSLY]);
    Packets { sent: info[DATA_SEGMENTS_SENT].into(), lost: lost.into() }
}

/// Those that were written and have not arrived, sent or not.
pub fn unacknowledged_bytes(socket: &TcpStream) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the request writes one int.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    usize::try_from(bytes).unwrap_or(0)
}

pub fn limit_rate(socket: &TcpStream, rate: Bandwidth) -> io::Result<()> {
    let rate = u32::try_from(rate.0).unwrap_or(u32::MAX - 1);
    // SAFETY: the option takes a 32-bit integer, which outlives the call.
    let status = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_MAX_PACING_RATE,
            (&raw const rate).cast(),
            4,
        )
    };
    Ok(Errno::result(status).map(drop)?)
}

/// The largest IP packet that the peer's kernel acknowledges, and the path's MTU as ours sees it.
///
/// Each size gets a connection of its own, which carries one packet. That needs neither the
/// privileges of ICMP nor a firewall that is open to UDP.
pub fn largest(connect: impl Fn() -> Result<Wire, Fault>) -> Result<(usize, usize), Fault> {
    let fields = info(&connect()?.socket);
    let (mtu, most) = (fields[PATH_MTU] as usize, fields[SEND_MSS] as usize);
    // One packet can be lost by chance.
    let mut passes = largest_of(&connect, [most; TRIES_AT_FULL_SIZE])?;
    let mut fails = most;
    while passes + 1 < fails {
        let step = (fails - passes).div_ceil(SIZES_PER_PASS);
        let sizes = (passes + 1..fails).rev().step_by(step);
        passes = passes.max(largest_of(&connect, sizes.clone())?);
        fails = sizes.filter(|&size| size > passes).min().unwrap_or(fails);
    }
    Ok((if passes == 0 { 0 } else { passes + mtu.saturating_sub(most) }, mtu))
}

/// The largest of these payloads that arrives, or zero.
fn largest_of(
    connect: impl Fn() -> Result<Wire, Fault>,
    sizes: impl IntoIterator<Item = usize>,
) -> Result<usize, Fault> {
    let send =
        |size: usize| connect().and_then(|wire| wire.write(&vec![0; size]).map(|()| (size, wire)));
    let sent = sizes.into_iter().map(send).collect::<Result<Vec<_>, _>>()?;
    thread::sleep(ACKNOWLEDGED_WITHIN);
    let arrived = sent.iter().filter(|(_, wire)| info(&wire.socket)[UNACKNOWLEDGED] == 0);
    Ok(arrived.map(|(size, _)| *size).max().unwrap_or(0))
}
