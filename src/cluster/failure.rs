//! Why a host could not take part, or dropped out.

use std::time::Duration;

use crate::protocol::Exit;

#[derive(Clone, Debug)]
pub struct HostFailure {
    pub reason: Reason,
    /// The words of ssh, the kernel or the host itself.
    pub evidence: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    UnknownName,
    Refused,
    NoAnswer,
    /// The port accepts connections, but no SSH server speaks.
    Silent,
    /// The connection closed before the login, as it does under sshd's `MaxStartups`.
    Dropped,
    UnknownKey,
    ChangedKey,
    LoginRefused,
    PasswordRefused,
    LoginHung,
    ProxyFailed,
    /// The built-in client lacks what this host needs.
    NeedsSystemSsh,
    SshFailed,
    /// srun or the launch command ended, or stayed silent, before a shell answered.
    LauncherFailed {
        program: String,
        hung: bool,
    },
    SlurmIsSilent,
    /// The host was reached, but no shell answered behind the remote prefix.
    PrefixFailed,
    ShellHung,
    ShellFailed,
    UploadStalled,
    NoAgentFor {
        system: String,
        machine: String,
    },
    OldLibc {
        has: String,
    },
    NoCache {
        tried: String,
    },
    AgentWontRun,
    OtherProtocol {
        version: u32,
    },
    /// A fault of the machine that the controller runs on.
    Controller,
    /// A signal ended the system's ssh, on that machine too.
    ClientKilled(Exit),
    AgentDied(Option<Exit>),
    AgentFroze,
    WentSilent(Duration),
    /// It was lost to a silence that all the other hosts shared.
    CutOff,
}

/// The processes that someone else should have started, and that never reached rank 0.
#[derive(Clone, Debug)]
pub struct Absence {
    /// As their launcher numbers them.
    pub ranks: Vec<usize>,
    /// Those from which none came, where the launcher lists its hosts.
    pub hosts: Vec<String>,
    pub waited: Duration,
    pub port: u16,
    /// Why they could not meet through MPI.
    pub mpi_failure: Option<String>,
}

impl Reason {
    /// Whether a network that drops every packet is enough to explain it.
    pub fn is_silence(&self) -> bool {
        use Reason::*;
        matches!(self, NoAnswer | Silent | LoginHung | ShellHung | UploadStalled)
            || matches!(self, AgentFroze | WentSilent(_) | CutOff)
    }

    pub fn because(self, evidence: impl ToString) -> HostFailure {
        HostFailure { reason: self, evidence: vec![evidence.to_string()] }
    }
}

impl From<Reason> for HostFailure {
    fn from(reason: Reason) -> Self {
        Self { reason, evidence: Vec::new() }
    }
}
