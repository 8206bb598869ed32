//! The byte stream to a host, the same for every transport.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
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
    watcher: Option<Child>,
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
        Ok((Self { transport, socket, reader, process: None, watcher: None }, theirs))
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

    /// For a transport's process that has children. If the controller is killed, the kernel kills
    /// only that process; a watcher then sees its input close, and kills the rest of the group.
    pub fn watch_group(&mut self) -> Result<(), HostFailure> {
        let Some(process) = &self.process else { return Ok(()) };
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", r#"read -r _; kill -s KILL -- "-$0""#, &process.pid().to_string()]);
        watcher.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        self.watcher = Some(watcher.spawn().map_err(own_fault)?);
        Ok(())
    }

    /// Ends the transport's process, if there is one, and tells how it ended.
    pub fn close(&mut self) -> Option<Exit> {
        // Waiting closes the watcher's input. It must act before the group's id can be reused.
        self.watcher.take().map(|mut watcher| watcher.wait());
        self.process.take()?.end()
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.close();
    }
}
