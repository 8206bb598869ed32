//! The byte stream to a host, the same for every transport.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use socket2::Socket;

use super::own_fault;
use crate::cluster::{HostFailure, Reason};
use crate::process::{Tethered, stdio};
use crate::protocol::{Exit, Reader};

/// A process closes its files before its end can be seen.
const EXITING: Duration = Duration::from_millis(500);

/// The far end's standard input, and its standard output and error together.
pub struct Channel {
    pub transport: &'static str,
    pub socket: Arc<Socket>,
    pub reader: Reader<Shared>,
    process: Option<Tethered>,
}

/// Lets a reader and a writer share one descriptor, since there are thousands of hosts.
pub struct Shared(Arc<Socket>);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Channel {
    /// The channel, and the socket for the transport to serve.
    pub fn pair(transport: &'static str) -> Result<(Self, UnixStream), HostFailure> {
        let (ours, theirs) = UnixStream::pair().map_err(own_fault)?;
        Ok((Self::over(transport, ours), theirs))
    }

    pub fn over(transport: &'static str, socket: impl Into<Socket>) -> Self {
        let socket = Arc::new(socket.into());
        let reader = Reader::new(Shared(Arc::clone(&socket)));
        Self { transport, socket, reader, process: None }
    }

    /// For a stream on which nothing is left unread.
    pub fn second_reader(&self) -> Self {
        let (socket, reader) =
            (Arc::clone(&self.socket), Reader::new(Shared(Arc::clone(&self.socket))));
        Self { transport: self.transport, socket, reader, process: None }
    }

    pub fn to_process(transport: &'static str, command: Command) -> Result<Self, HostFailure> {
        Self::spawn(transport, command, Tethered::spawn)
    }

    /// For a process that has children.
    pub fn to_group(transport: &'static str, command: Command) -> Result<Self, HostFailure> {
        Self::spawn(transport, command, Tethered::spawn_watched)
    }

    fn spawn(
        transport: &'static str,
        mut command: Command,
        start: fn(Command) -> io::Result<Tethered>,
    ) -> Result<Self, HostFailure> {
        let (mut channel, theirs) = Self::pair(transport)?;
        let program = command.get_program().display().to_string();
        let spawn = || {
            command.stdin(stdio(&theirs)?).stdout(stdio(&theirs)?).stderr(stdio(&theirs)?);
            start(command)
        };
        let process =
            spawn().map_err(|error| own_fault(format!("cannot run {program}: {error}")))?;
        channel.process = Some(process);
        Ok(channel)
    }

    /// Whether the transport's process, if there is one, ends by itself within `limit`.
    pub fn ends_within(&self, limit: Duration) -> bool {
        self.process.as_ref().is_none_or(|process| process.await_ending(limit).is_some())
    }

    /// For a stream that has ended. ssh gives the far end's fate as a status, never as a signal.
    pub fn killed_client(&self) -> Option<HostFailure> {
        let client = self.process.as_ref().filter(|_| self.transport == "ssh")?;
        match client.await_ending(EXITING)? {
            exit @ Exit::Signal(_) => Some(Reason::ClientKilled(exit).into()),
            Exit::Status(_) => None,
        }
    }

    /// Ends the transport's process, if there is one, and tells how it ended.
    pub fn close(&mut self) -> Option<Exit> {
        self.process.take()?.end()
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.close();
    }
}
