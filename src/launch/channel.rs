//! The byte stream to a host, the same for every transport.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;

use super::own_fault;
use crate::cluster::HostFailure;
use crate::process::{Tethered, stdio};
use crate::protocol::{Exit, Reader};

/// The far end's standard input, and its standard output and error together.
pub struct Channel {
    pub transport: &'static str,
    pub socket: Arc<UnixStream>,
    pub reader: Reader<Shared>,
    process: Option<Tethered>,
}

/// Lets a reader and a writer share one descriptor, since there are thousands of hosts.
pub struct Shared(Arc<UnixStream>);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Channel {
    /// The channel, and the socket for the transport to serve.
    pub fn pair(transport: &'static str) -> Result<(Self, UnixStream), HostFailure> {
        let (ours, theirs) = UnixStream::pair().map_err(own_fault)?;
        let socket = Arc::new(ours);
        let reader = Reader::new(Shared(Arc::clone(&socket)));
        Ok((Self { transport, socket, reader, process: None }, theirs))
    }

    pub fn to_process(transport: &'static str, mut command: Command) -> Result<Self, HostFailure> {
        let (mut channel, theirs) = Self::pair(transport)?;
        let program = command.get_program().display().to_string();
        let spawn = || {
            command.stdin(stdio(&theirs)?).stdout(stdio(&theirs)?).stderr(stdio(&theirs)?);
            Tethered::spawn(command)
        };
        let process =
            spawn().map_err(|error| own_fault(format!("cannot run {program}: {error}")))?;
        channel.process = Some(process);
        Ok(channel)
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
