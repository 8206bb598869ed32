//! Starts an agent on every host, and keeps the line to each.

mod binary;
mod bootstrap;
mod channel;
mod clock;
mod command;
pub mod crew;
mod fleet;
mod srun;
mod ssh;

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

pub use clock::{Clock, Halt, is_ignored};
pub use fleet::{Fleet, HostEvent};
pub use ssh::password;

use crate::cluster::{HostFailure, LauncherChoice, Reason, Request, Words, slurm_hosts};
use crate::hostlist::Host;
use crate::input::InputError;
use crate::process::this_program;
use binary::Binaries;
use channel::Channel;
use command::{Commander, ThroughCommand};
use crew::Crew;
use srun::Srun;

/// With the rest of a run, a host that never answers is reported within 15 s.
const CONNECT_DEADLINE: Duration = Duration::from_secs(12);

/// The longest pauses, in milliseconds, between tries of a connection that is dropped.
const PAUSES: [u64; 8] = [100, 200, 400, 800, 1200, 1600, 2000, 2400];

/// How far a connection has come. It names the fault when the deadline passes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Resolving,
    Dialing,
    Greeting,
    Login,
    /// The system's ssh is at work, and reports the earlier stages' faults by itself.
    SystemSsh,
    /// It was dropped while others got through. The deadline starts again.
    WaitingForTurn,
    /// srun or the launch command has been started. The deadline starts again.
    Command,
    AskingSlurm,
    Shell,
    Prefix,
    Upload,
}

impl Stage {
    fn overdue(self) -> Reason {
        match self {
            Self::Resolving => Reason::UnknownName,
            Self::Dialing => Reason::NoAnswer,
            Self::Greeting => Reason::Silent,
            Self::Login | Self::SystemSsh => Reason::LoginHung,
            Self::Shell => Reason::ShellHung,
            Self::WaitingForTurn => Reason::Dropped,
            Self::Command => {
                Reason::LauncherFailed { program: "the launcher".to_owned(), hung: true }
            }
            Self::AskingSlurm => Reason::SlurmIsSilent,
            Self::Prefix => Reason::PrefixFailed,
            Self::Upload => Reason::UploadStalled,
        }
    }
}

/// A way to get a POSIX shell on a host, reading its commands from the channel.
trait Transport {
    fn shell(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure>;

    /// Says why a channel closed before the shell answered, if this transport's own words tell.
    fn explain(&self, _host: &Host, _channel: &Channel) -> Option<HostFailure> {
        None
    }

    /// Refuses a host that the transport let through, before anything is uploaded or told to it.
    fn vet(&self, _channel: &Channel) -> Result<(), HostFailure> {
        Ok(())
    }
}

pub struct Launcher {
    choice: LauncherChoice,
    deadline: Duration,
    binaries: Binaries,
    builtin: LazyLock<ssh::Builtin, Box<dyn FnOnce() -> ssh::Builtin + Send>>,
    system: ssh::System,
    command: ThroughCommand,
    srun: Srun,
    prefix: Option<Words>,
    /// The keys of the hosts in the Slurm job that this runs in.
    allocated: HashSet<String>,
    crew: Option<Arc<Crew>>,
    /// Those that have succeeded.
    logins: AtomicUsize,
}

impl Launcher {
    pub fn new(request: &Request, password: Option<String>) -> Result<Self, InputError> {
        let deadline = request.timeout.unwrap_or(CONNECT_DEADLINE);
        let accept_new_host_keys = request.accept_new_host_keys;
        let login = ssh::Login { password, accept_new_host_keys, deadline };
        let allocated: HashSet<String> = slurm_hosts()?.iter().map(Host::key).collect();
        if request.launcher == LauncherChoice::Srun && allocated.is_empty() {
            return Err(InputError::new("--launcher srun", "it works inside salloc or sbatch"));
        }
        let commander = Commander { deadline };
        Ok(Self {
            command: ThroughCommand { words: request.launch_command.clone(), commander },
            srun: Srun::new(commander),
            prefix: request.remote_prefix.clone(),
            allocated,
            crew: None,
            logins: AtomicUsize::new(0),
            choice: request.launcher,
            deadline,
            binaries: Binaries::new(&request.agents)?,
            system: ssh::System::new(login.clone()),
            builtin: LazyLock::new(Box::new(|| ssh::Builtin::new(login))),
        })
    }

    /// The agents then come from the processes that someone else has started.
    pub fn with_crew(self, crew: Option<Arc<Crew>>) -> Self {
        Self { crew, ..self }
    }

    /// A busy sshd, such as a jump host's, drops new connections at random. For as long as other
    /// hosts get through, this one's turn may still come.
    fn retry_if_dropped<T>(
        &self,
        enter: &dyn Fn(Stage),
        attempt: impl Fn() -> Result<T, HostFailure>,
    ) -> Result<T, HostFailure> {
        let (mut pauses, mut seen) = (PAUSES.iter(), self.logins.load(Ordering::Relaxed));
        loop {
            let outcome = attempt();
            let logins = self.logins.fetch_add(outcome.is_ok().into(), Ordering::Relaxed);
            if !matches!(outcome, Err(HostFailure { reason: Reason::Dropped, .. })) {
                return outcome;
            }
            if std::mem::replace(&mut seen, logins) < logins {
                pauses = PAUSES[2..].iter();
                enter(Stage::WaitingForTurn);
            }
            let Some(&longest) = pauses.next() else { return outcome };
            std::thread::sleep(Duration::from_millis(fastrand::u64(longest / 2..longest)));
        }
    }

    /// A channel to a new agent that has said hello.
    fn start_agent(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        if let Some(crew) = &self.crew {
            enter(Stage::Shell);
            return bootstrap::await_hello(crew.agent_on(host)?);
        }
        let prefix = self.prefix.as_ref();
        let through = |transport: &dyn Transport| {
            self.retry_if_dropped(enter, || {
                bootstrap::start_agent(transport, host, &self.binaries, prefix, enter)
            })
        };
        let is_allocated =
            self.allocated.contains(&host.key()) && host.user.is_none() && host.port.is_none();
        match self.choice {
            LauncherChoice::Auto if host.is_local() && prefix.is_some() => through(&self.command),
            LauncherChoice::Auto if host.is_local() => {
                enter(Stage::Shell);
                let mut command = this_program("agent");
                command.env_remove(password::VARIABLE);
                bootstrap::await_hello(Channel::to_process("local", command)?)
            }
            LauncherChoice::Auto if is_allocated => through(&self.srun),
            LauncherChoice::Srun => through(&self.srun),
            LauncherChoice::Command => through(&self.command),
            LauncherChoice::External => {
                Err(own_fault("this command cannot use --launcher external"))
            }
            LauncherChoice::Ssh => through(&self.system),
            LauncherChoice::Ssh2 => through(&*self.builtin),
            LauncherChoice::Auto => through(&*self.builtin).or_else(|first| {
                if !ssh::system_may_do_better(&first.reason) {
                    return Err(first);
                }
                // With no ssh installed, the first failure is the one to report.
                through(&self.system).map_err(|second| match second.reason {
                    Reason::Controller if first.reason != Reason::NeedsSystemSsh => first,
                    _ => second,
                })
            }),
        }
    }
}

/// For errors on the controller's own machine, such as running out of descriptors.
fn own_fault(error: impl ToString) -> HostFailure {
    Reason::Controller.because(error)
}
