//! Child processes that cannot outlive their parent.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getppid, setsid};

use crate::protocol::Exit;

/// This program, even if its file has been replaced since it started.
pub const THIS_PROGRAM: &str = "/proc/self/exe";

/// Starts this program again in one of its internal roles.
pub fn this_program(role: &str) -> Command {
    let mut command = Command::new(THIS_PROGRAM);
    command.arg0("commdiag").arg(role);
    command
}

/// Makes `ps` and `pgrep` show `commdiag` rather than `exe`.
pub fn name_this_process() {
    nix::sys::prctl::set_name(c"commdiag").ok();
}

/// Takes every descriptor that the hard limit allows: there are a few for each host or peer.
pub fn raise_open_files_limit() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard).ok();
    }
}

pub fn stdio(socket: &UnixStream) -> io::Result<Stdio> {
    Ok(OwnedFd::from(socket.try_clone()?).into())
}

/// A child in a session of its own, out of reach of Ctrl-C and of the terminal. Dropping this
/// kills its process group; the kernel kills the child if the *thread* that spawned it ends.
pub struct Tethered(pub Child);

impl Tethered {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let parent = Pid::this();
        let tether = move || {
            setsid()?;
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            // The parent may have died before the signal was armed.
            if getppid() == parent { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
        };
        // SAFETY: the closure makes only async-signal-safe system calls and does not allocate.
        unsafe { command.pre_exec(tether) };
        command.spawn().map(Self)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    pub fn kill(&self) {
        killpg(self.pid(), Signal::SIGKILL).ok();
    }

    /// How the child ended, if it has. It stays unreaped, so its id cannot pass to another process.
    pub fn ending(&self) -> Option<Exit> {
        match self.peek(WaitPidFlag::WEXITED)? {
            WaitStatus::Exited(_, status) => Some(Exit::Status(status)),
            WaitStatus::Signaled(_, signal, _) => Some(Exit::Signal(signal as i32)),
            _ => None,
        }
    }

    /// Kills the child unless it has ended already, and waits for it.
    pub fn end(self) -> Option<Exit> {
        self.kill();
        waitid(Id::Pid(self.pid()), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).ok();
        self.ending()
    }

    pub fn is_stopped(&self) -> bool {
        let state = self.peek(WaitPidFlag::WSTOPPED);
        matches!(state, Some(WaitStatus::Stopped(..)))
    }

    fn peek(&self, state: WaitPidFlag) -> Option<WaitStatus> {
        let flags = state | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(self.pid()), flags).ok()
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        self.kill();
        // Never blocks: a process stuck in a driver does not die when it is killed.
        self.0.try_wait().ok();
    }
}
