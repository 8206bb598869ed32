//! Turns a shell on a host into an agent, uploading the binary if the host lacks it.

use std::io::Write;

use itertools::Itertools;

use super::binary::{Binaries, Binary};
use super::channel::Channel;
use super::{Stage, Transport};
use crate::cluster::{Host, HostFailure, Reason};
use crate::protocol::{self, Exit, FromAgent};

/// What a transport has the login shell run. Every shell, csh too, reads it the same way.
pub const SHELL: &str = "exec /bin/sh -s";

const SCRIPT: &str = include_str!("bootstrap.sh");
/// The deadline starts again with each of these, so a slow line is not taken for a dead one.
const UPLOAD_CHUNK: usize = 256 << 10;
const LINES_QUOTED: usize = 3;

pub fn start_agent(
    transport: &dyn Transport,
    host: &Host,
    binaries: &Binaries,
    enter: &dyn Fn(Stage),
) -> Result<Channel, HostFailure> {
    let mut channel = transport.shell(host, enter)?;
    let binaries = binaries.all()?;
    let offer = |b: &&Binary| format!("{} {} {}", b.machine, b.checksum, b.bytes.len());
    let script = format!("{SCRIPT}main {}; exit\n", binaries.iter().map(offer).join(" "));
    // If a write fails, the channel has closed, and what there is to read says why.
    (&*channel.socket).write_all(script.as_bytes()).ok();
    loop {
        let message = channel.reader.next();
        transport.vet(&channel)?;
        match message {
            Some(FromAgent::Upload { machine }) => {
                let binary = binaries.iter().find(|binary| binary.machine == machine);
                for chunk in binary.iter().flat_map(|binary| binary.bytes.chunks(UPLOAD_CHUNK)) {
                    enter(Stage::Upload);
                    (&*channel.socket).write_all(chunk).ok();
                }
            }
            None if let Some(failure) = transport.explain(host, &channel) => return Err(failure),
            message => return greet(channel, message),
        }
    }
}

pub fn await_hello(mut channel: Channel) -> Result<Channel, HostFailure> {
    let message = channel.reader.next();
    greet(channel, message)
}

fn greet(mut channel: Channel, message: Option<FromAgent>) -> Result<Channel, HostFailure> {
    let output = &channel.reader.other_output;
    let evidence = output.last(LINES_QUOTED);
    let reason = match message {
        Some(FromAgent::Hello { version: protocol::VERSION }) => {
            // What the login shell printed has no bearing on later faults.
            channel.reader.other_output = Default::default();
            return Ok(channel);
        }
        Some(FromAgent::Hello { version }) => return Err(Reason::OtherProtocol { version }.into()),
        Some(FromAgent::NoAgentFor { system, machine }) => {
            return Err(Reason::NoAgentFor { system, machine }.into());
        }
        Some(FromAgent::NoCache { tried }) => Reason::NoCache { tried },
        Some(FromAgent::Exited { status, libc }) => match Exit::from_shell(status) {
            _ if output.find("GLIBC_").is_some() || libc.is_empty() => {
                Reason::OldLibc { has: libc }
            }
            exit @ Exit::Signal(_) => Reason::AgentDied(Some(exit)),
            Exit::Status(_) => Reason::AgentWontRun,
        },
        _ => Reason::ShellFailed,
    };
    Err(HostFailure { reason, evidence })
}
