//! A folder to run commdiag in on this machine, and the processes that came of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{BINARY, CLEAN_UP, Outcome, Running, within, words};

/// Every process of a run inherits this, which tells it from those of other tests.
const MARK: &str = "SANDBOX";

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// commdiag with these arguments, and none of the developer's environment.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(words(arguments)).current_dir(self.path()).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", self.path()).env(MARK, self.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Running::start(&mut self.command(arguments)).finish()
    }

    /// The folders in /proc of the living processes that were started from here.
    pub fn processes(&self) -> Vec<PathBuf> {
        let mark = format!("{MARK}={}", self.path().display());
        let is_marked = |process: &PathBuf| {
            let variables = fs::read(process.join("environ")).unwrap_or_default();
            variables.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes())
        };
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.map(|entry| entry.path()).filter(is_marked).collect()
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        within(CLEAN_UP, || {
            let name = |process: &PathBuf| fs::read_to_string(process.join("cmdline")).ok();
            let left: Vec<_> = self.processes().iter().filter_map(name).collect();
            left.is_empty().then_some(()).ok_or(format!("left running: {left:?}"))
        });
    }

    /// The IPv4 ports that those processes listen on.
    pub fn listening_ports(&self) -> Vec<u16> {
        let files = self.processes().into_iter().flat_map(|it| fs::read_dir(it.join("fd")));
        let open: Vec<_> = files.flatten().flatten().flat_map(|fd| fd.path().read_link()).collect();
        let port = |line: &str| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let (address, state, inode) = (fields[1], fields[3], fields[9]);
            let ours = state == "0A" && open.contains(&format!("socket:[{inode}]").into());
            u16::from_str_radix(address.split_once(':')?.1, 16).ok().filter(|_| ours)
        };
        fs::read_to_string("/proc/net/tcp").unwrap().lines().filter_map(port).collect()
    }
}
