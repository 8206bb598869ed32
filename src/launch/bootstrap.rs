//! Turns a shell on a host into an agent, uploading the binary if the host lacks it.

use std::io::Write;

use itertools::Itertools;

use super::binary::{Binaries, Binary};
use super::channel::Channel;
use super::{Stage, Transport};
use crate::cluster::{HostFailure, Reason, Words};
use crate::hostlist::Host;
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
    prefix: Option<&Words>,
    enter: &dyn Fn(Stage),
) -> Result<Channel, HostFailure> {
    let mut channel = transport.shell(host, enter)?;
    let offered = binaries.all()?;
    let offer = |b: &&Binary| format!("{} {} {}", b.machine, b.checksum, b.bytes.len());
    let script = format!("{SCRIPT}main {}; exit\n", offered.iter().map(offer).join(" "));
    // A shell reads ahead, so the script must wait until the first shell has read its last line.
    let entry = prefix.map(|prefix| entry(&prefix.for_host(host)));
    // If a write fails, the channel has closed, and what there is to read says why.
    (&*channel.socket).write_all(entry.as_ref().unwrap_or(&script).as_bytes()).ok();
    let mut is_behind_prefix = false;
    loop {
        let message = channel.reader.next();
        transport.vet(&channel)?;
        if message.is_some() {
            // From here on, the fleet's deadlines alone count.
            channel.socket.set_read_timeout(None).ok();
        }
        match message {
            Some(FromAgent::Entering) => {
                is_behind_prefix = true;
                enter(Stage::Prefix);
                channel.reader.other_output = Default::default();
                (&*channel.socket).write_all(script.as_bytes()).ok();
            }
            None if is_behind_prefix => {
                let evidence = channel.reader.other_output.last(LINES_QUOTED);
                return Err(HostFailure { reason: Reason::PrefixFailed, evidence });
            }
            Some(FromAgent::Upload { machine }) => {
                let binary = offered.iter().find(|binary| binary.machine == machine);
                for chunk in binary.iter().flat_map(|binary| binary.bytes.chunks(UPLOAD_CHUNK)) {
                    enter(Stage::Upload);
                    (&*channel.socket).write_all(chunk).ok();
                }
            }
            Some(FromAgent::NoAgentFor { system, machine }) => {
                let evidence = Vec::from_iter(binaries.why_none_for(&machine));
                let reason = Reason::NoAgentFor { system, machine };
                return Err(HostFailure { reason, evidence });
            }
            None => {
                let failure = transport.explain(host, &channel);
                return failure.map_or_else(|| greet(channel, None), Err);
            }
            message => return greet(channel, message),
        }
    }
}

fn entry(prefix: &[String]) -> String {
    // Only a NUL cannot be quoted, and the prefix has none.
    let prefix = shlex::try_join(prefix.iter().map(String::as_str)).unwrap_or_default();
    format!("printf '\\n\\036\"entering\"\\n'; exec {prefix} /bin/sh -s\n")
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
