//! Child processes and temporary files that cannot outlive this process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::libc;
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

pub fn stdio(socket: &impl AsFd) -> io::Result<Stdio> {
    Ok(socket.as_fd().try_clone_to_owned()?.into())
}

/// A shell that runs a script when its input closes, as it does if this process is killed.
struct Watcher(Child);

impl Watcher {
    fn spawn(script: &str, argument: &OsStr) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!(r#"trap "" HUP TERM USR1 USR2; {script}"#));
        shell.arg("sh").arg(argument).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

/// Its owner lived to clean up by itself. Killing also ends one that is stopped.
impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// A file or folder that is removed when this is dropped, or when this process is killed.
pub struct Temporary {
    path: PathBuf,
    /// A host that is out of processes still gets the removal on drop.
    _watcher: Option<Watcher>,
}

impl Temporary {
    pub fn adopt(path: PathBuf) -> Self {
        let watcher = Watcher::spawn(r#"read -r _; rm -rf -- "$1""#, path.as_os_str());
        Self { path, _watcher: watcher.ok() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path)).ok();
    }
}

/// A child in a session of its own, out of reach of Ctrl-C and of the terminal. Dropping this
/// kills its process group; the kernel kills the child if the *thread* that spawned it ends.
pub struct Tethered(pub Child, Option<Watcher>);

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
        command.spawn().map(|child| Self(child, None))
    }

    /// For a child that has children. If this process is killed, the kernel kills only the child;
    /// a watcher then sees its input close, and kills the rest of the group.
    pub fn spawn_watched(mut command: Command) -> io::Result<Self> {
        let script = r#"read -r group || exit; read -r _; kill -s KILL -- "-$group""#;
        let watcher = Watcher::spawn(script, OsStr::new(""))?;
        let input = watcher.0.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        // The child names itself, so that there is no moment in which it runs unwatched.
        let mut input = File::from(input.as_fd().try_clone_to_owned()?);
        // SAFETY: formatting a number into an unbuffered file does not allocate, and only writes.
        unsafe { command.pre_exec(move || writeln!(input, "{}", std::process::id())) };
        let mut child = Self::spawn(command)?;
        child.1 = Some(watcher);
        Ok(child)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    pub fn kill(&self) {
        self.signal(Signal::SIGKILL);
    }

    pub fn signal(&self, signal: Signal) {
        killpg(self.pid(), signal).ok();
    }

    /// How the child ended, if it has. It stays unreaped, so its id cannot pass to another process.
    pub fn ending(&self) -> Option<Exit> {
        // Not through nix, which has no name for a real-time signal and would hide such an end.
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: all zeroes is a valid siginfo_t, and waitid writes only to it. Its pid and status
        // fields are those of SIGCHLD, or stay zero.
        let (pid, code, status) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.0.id(), &mut info, flags);
            (info.si_pid(), info.si_code, info.si_status())
        };
        (pid != 0).then_some(if code == libc::CLD_EXITED {
            Exit::Status(status)
        } else {
            Exit::Signal(status)
        })
    }

    /// Gives the child up to `limit` to end by itself.
    pub fn await_ending(&self, limit: Duration) -> Option<Exit> {
        let began = Instant::now();
        while self.ending().is_none() && began.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.ending()
    }

    /// Kills the child unless it has ended already, and waits for it.
    pub fn end(self) -> Option<Exit> {
        self.kill();
        self.wait()
    }

    pub fn wait(&self) -> Option<Exit> {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
        while waitid(Id::Pid(self.pid()), flags) == Err(nix::errno::Errno::EINTR) {}
        self.ending()
    }

    /// Waits for the child's end, or until it has stayed stopped for `limit`. That gives the
    /// signal which stopped it, as a shell does, and kills it.
    pub fn wait_while_it_runs(&self, limit: Duration) -> Option<Exit> {
        const LOOK: Duration = Duration::from_millis(50);
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
        loop {
            let signal = match waitid(Id::Pid(self.pid()), flags) {
                Ok(WaitStatus::Stopped(_, signal)) => signal,
                Err(nix::errno::Errno::EINTR) => continue,
                _ => return self.ending(),
            };
            let since = Instant::now();
            while self.is_stopped() {
                if since.elapsed() >= limit {
                    self.kill();
                    return Some(Exit::Signal(signal as i32));
                }
                std::thread::sleep(LOOK);
            }
        }
    }

    pub fn is_stopped(&self) -> bool {
        let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        matches!(waitid(Id::Pid(self.pid()), flags), Ok(WaitStatus::Stopped(..)))
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        self.kill();
        // The watcher must be gone before the group's id can be reused.
        self.1 = None;
        // Never blocks: a process stuck in a driver does not die when it is killed.
        self.0.try_wait().ok();
    }
}
