//! Runs the user's program as this host's ranks.

mod tending;

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::{AccessFlags, access};
use signal_hook::consts::{SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use super::environment::Environment;
use super::say;
use super::supervisor::Supervisor;
use crate::files::in_home;
use crate::process::Temporary;
use crate::protocol::{FromAgent, FromPrograms, Program, RANK_TABLE, ToPrograms};
use tending::Shared;

/// Below the kernel's range for outgoing connections, one of which could take the port meanwhile.
const MASTER_PORTS: Range<u16> = 20_000..29_000;
/// What the C library searches when there is no `PATH`.
const USUAL_PATH: &str = "/bin:/usr/bin";

#[derive(Default)]
pub struct Programs {
    pub patience: Option<Duration>,
    program: Option<Program>,
    shared: Arc<Shared>,
    /// Holds the rank table for as long as the agent runs.
    scratch: Option<Temporary>,
}

fn report(news: FromPrograms) {
    // If the controller is gone, the agent's own loop finds that out.
    say(&FromAgent::Programs(news)).ok();
}

impl Programs {
    pub fn obey(&mut self, order: ToPrograms, host: &Supervisor) -> io::Result<()> {
        match order {
            ToPrograms::Rehearse { program, wants_port } => {
                self.program = Some(program.clone());
                let stored = host.rank_table.as_ref().map(|_| host.scratch()).transpose();
                let stored = stored.map(|scratch| self.scratch = scratch);
                let stored =
                    stored.map_err(|error| format!("cannot store the rank table: {error}"));
                let environment = host.environment.clone();
                // A hung file system must not silence the agent.
                thread::Builder::new().spawn(move || {
                    let checked = stored.and_then(|()| check(&program, &environment));
                    let port = checked.and_then(|()| wants_port.then(free_port).transpose());
                    report(FromPrograms::Rehearsed(port));
                })?;
            }
            ToPrograms::Start { ranks, window, patience } => {
                self.patience = Some(patience);
                self.shared.allow(window);
                self.outlive_signals()?;
                let program = self.program.as_ref().ok_or(io::ErrorKind::InvalidInput)?;
                let table = self.scratch.as_ref().map(|folder| folder.path().join(RANK_TABLE));
                for (rank, variables) in ranks {
                    let mut command = Command::new(&program.name);
                    command.args(&program.arguments).env_clear().envs(&host.environment);
                    command
                        .envs(variables)
                        .envs(table.iter().map(|path| ("RANK_TABLE_FILE", path)));
                    if let Some(folder) = folder(program) {
                        command.env("PWD", &folder).current_dir(folder);
                    }
                    tending::start(rank, command, &self.shared, patience)?;
                }
            }
            ToPrograms::Signal(number) => self.shared.signal(Signal::try_from(number)?),
            ToPrograms::Written(bytes) => self.shared.allow(bytes),
        }
        Ok(())
    }

    /// A scheduler signals every process of its job. The ranks get theirs from it, and the agent
    /// must live to tell what they then do. Anyone else's SIGTERM is to end the ranks too.
    fn outlive_signals(&self) -> io::Result<()> {
        let (mut signals, shared) =
            (Signals::new([SIGTERM, SIGUSR1, SIGUSR2])?, Arc::clone(&self.shared));
        let pass_on = move || {
            signals
                .forever()
                .filter(|&it| it == SIGTERM)
                .for_each(|_| shared.signal(Signal::SIGTERM));
        };
        thread::Builder::new().spawn(pass_on).map(drop)
    }

    pub fn end_all(&self) {
        self.shared.signal(Signal::SIGKILL);
    }
}

/// `None` if this host cannot enter it.
fn folder(program: &Program) -> Option<PathBuf> {
    let path = in_home(Path::new(&program.folder));
    (path.is_dir() && access(&path, AccessFlags::X_OK).is_ok()).then_some(path)
}

fn check(program: &Program, environment: &Environment) -> Result<(), String> {
    let folder = match folder(program) {
        None if program.folder_is_required => {
            return Err(format!(
                "it cannot enter the folder {}",
                program.folder.as_ref().display()
            ));
        }
        folder => folder.or_else(|| std::env::current_dir().ok()).unwrap_or_default(),
    };
    let name = Path::new(&program.name);
    let runs = |path: PathBuf| path.is_file() && access(&path, AccessFlags::X_OK).is_ok();
    let path = environment.get(OsStr::new("PATH")).map_or(OsStr::new(USUAL_PATH), |path| path);
    let problem = match program.name.0.contains(&b'/') {
        true if runs(folder.join(name)) => return Ok(()),
        true if folder.join(name).exists() => "may not be run".to_owned(),
        true if name.is_absolute() => "does not exist".to_owned(),
        true => format!("does not exist in {}", folder.display()),
        false if std::env::split_paths(path).any(|it| runs(folder.join(it).join(name))) => {
            return Ok(());
        }
        false => format!("is not on its PATH, {}", path.display()),
    };
    Err(format!("{} {problem}", name.display()))
}

fn free_port() -> Result<u16, String> {
    let mut tried = std::iter::repeat_with(|| fastrand::u16(MASTER_PORTS)).take(100);
    let free = tried.find(|&port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).is_ok());
    free.ok_or_else(|| "it has no free port for MASTER_PORT".to_owned())
}
