//! Starts an agent on every host, and keeps the line to each.

mod binary;
mod bootstrap;
mod channel;
mod clock;
mod fleet;
mod ssh;

use std::sync::LazyLock;
use std::time::Duration;

pub use clock::{Clock, Halt};
pub use fleet::{Fleet, HostEvent};
pub use ssh::password;

use crate::cluster::{Host, HostFailure, InputError, LauncherChoice, Reason, Request};
use crate::process::this_program;
use binary::Binaries;
use channel::Channel;

/// With the rest of a run, a host that never answers is reported within 15 s.
const CONNECT_DEADLINE: Duration = Duration::from_secs(12);

/// How far a connection has come. It names the fault when the deadline passes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Resolving,
    Dialing,
    Greeting,
    Login,
    /// The system's ssh is at work, and reports the earlier stages' faults by itself.
    SystemSsh,
    Shell,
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
}

impl Launcher {
    pub fn new(request: &Request, password: Option<String>) -> Result<Self, InputError> {
        let deadline = request.timeout.unwrap_or(CONNECT_DEADLINE);
        let accept_new_host_keys = request.accept_new_host_keys;
        let login = ssh::Login { password, accept_new_host_keys, deadline };
        Ok(Self {
            choice: request.launcher,
            deadline,
            binaries: Binaries::new(&request.agents)?,
            system: ssh::System::new(login.clone()),
            builtin: LazyLock::new(Box::new(|| ssh::Builtin::new(login))),
        })
    }

    /// A channel to a new agent that has said hello.
    fn start_agent(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        if host.is_local() && self.choice == LauncherChoice::Auto {
            enter(Stage::Shell);
            let mut command = this_program("agent");
            command.env_remove(password::VARIABLE);
            return bootstrap::await_hello(Channel::to_process("local", command)?);
        }
        let through = |transport: &dyn Transport| {
            retry_if_dropped(|| bootstrap::start_agent(transport, host, &self.binaries, enter))
        };
        match self.choice {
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

/// A busy sshd, such as a jump host's, drops new connections at random.
fn retry_if_dropped<T>(attempt: impl Fn() -> Result<T, HostFailure>) -> Result<T, HostFailure> {
    for longest_pause in [100, 200, 400, 800, 1200, 1600] {
        match attempt() {
            Err(HostFailure { reason: Reason::Dropped, .. }) => {
                let pause = fastrand::u64(longest_pause / 2..longest_pause);
                std::thread::sleep(Duration::from_millis(pause));
            }
            done => return done,
        }
    }
    attempt()
}

/// For errors on the controller's own machine, such as running out of descriptors.
fn own_fault(error: impl ToString) -> HostFailure {
    Reason::Controller.because(error)
}
