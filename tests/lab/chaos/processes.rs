//! The processes of a lab's host, read from this machine's /proc: a run lasts only a moment.

use std::fs;
use std::path::Path;

use nix::unistd::Pid;

use crate::support::Lab;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Controller,
    /// The system's ssh.
    Client,
    Sshd,
    /// The one that starts the agent, or one that cleans up after it.
    Shell,
    Agent,
    Rank,
    Program,
}

pub struct Process {
    /// As this machine knows it.
    pub pid: Pid,
    pub role: Option<Role>,
    words: String,
}

impl Process {
    pub fn names(&self, host: &str) -> bool {
        self.words.contains(host)
    }
}

pub fn on(lab: &Lab, host: &str) -> Vec<Process> {
    let namespace = lab.init_of(host).join("ns/pid").read_link().unwrap();
    let is_there =
        |folder: &Path| folder.join("ns/pid").read_link().is_ok_and(|it| it == namespace);
    let process = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let folder = Some(entry.path()).filter(|folder| is_there(folder))?;
        // One that has ended has no words.
        let words = fs::read_to_string(folder.join("cmdline")).ok()?.replace('\0', " ");
        let threads = fs::read_dir(folder.join("task")).ok()?.count();
        Some(Process { pid, role: role(&words, threads), words })
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
}

fn role(words: &str, threads: usize) -> Option<Role> {
    Some(match words.split(' ').collect::<Vec<_>>()[..] {
        ["commdiag", "rank", ..] => Role::Rank,
        // With one thread, it is a fork on its way to another program, or has yet to set the
        // timer that ends a frozen agent.
        ["commdiag" | "./commdiag", ..] if threads == 1 => return None,
        ["./commdiag", "agent", ..] => Role::Agent,
        ["commdiag", ..] => Role::Controller,
        ["ssh", "-T", ..] => Role::Client,
        ["sshd:" | "sshd-session:", user, ..] if user.starts_with("ops") => Role::Sshd,
        ["/bin/sh", ..] => Role::Shell,
        ["perl", ..] => Role::Program,
        _ => return None,
    })
}

pub fn controller_runs(lab: &Lab) -> bool {
    on(lab, "login").iter().any(|process| process.role == Some(Role::Controller))
}

/// What could hold a device or a port.
pub fn workers(lab: &Lab, host: &str) -> Vec<String> {
    let works = |process: &Process| {
        matches!(process.role, Some(Role::Agent | Role::Rank | Role::Program | Role::Client))
    };
    on(lab, host).into_iter().filter(works).map(|process| process.words).collect()
}
