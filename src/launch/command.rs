//! Transports that are one local command for each host.

use std::process::Command;
use std::time::Duration;

use super::channel::Channel;
use super::{Stage, Transport, password};
use crate::cluster::{HostFailure, Reason, Words};
use crate::hostlist::Host;

/// Before the fleet's own deadline, so that the command's words are not lost.
const MARGIN: Duration = Duration::from_millis(600);

#[derive(Clone, Copy)]
pub struct Commander {
    pub deadline: Duration,
}

impl Commander {
    pub fn shell(
        self,
        transport: &'static str,
        mut command: Command,
        enter: &dyn Fn(Stage),
    ) -> Result<Channel, HostFailure> {
        enter(Stage::Command);
        command.args(["/bin/sh", "-s"]).env_remove(password::VARIABLE);
        let channel = Channel::to_group(transport, command)?;
        // On a busy machine, starting it may have used up the margin.
        enter(Stage::Command);
        channel.socket.set_read_timeout(Some(self.deadline - MARGIN)).ok();
        Ok(channel)
    }

    pub fn explain(program: &str, channel: &Channel) -> HostFailure {
        let hung = !channel.ends_within(MARGIN / 3);
        let reason = Reason::LauncherFailed { program: program.to_owned(), hung };
        HostFailure { reason, evidence: channel.reader.other_output.last(3) }
    }
}

pub struct ThroughCommand {
    pub commander: Commander,
    /// `None` is a shell on this machine, from which a prefix can be entered.
    pub words: Option<Words>,
}

impl ThroughCommand {
    fn program_and_arguments(&self, host: &Host) -> (String, Vec<String>) {
        let mut words = self.words.iter().flat_map(|words| words.for_host(host));
        (words.next().unwrap_or("env".to_owned()), words.collect())
    }
}

impl Transport for ThroughCommand {
    fn shell(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        let (program, arguments) = self.program_and_arguments(host);
        let mut command = Command::new(program);
        command.args(arguments);
        self.commander.shell("command", command, enter)
    }

    fn explain(&self, host: &Host, channel: &Channel) -> Option<HostFailure> {
        Some(Commander::explain(&self.program_and_arguments(host).0, channel))
    }
}
