//! A cluster made by `tests/lab/lab`, with commdiag on its login host only.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Action, BINARY, CLEAN_UP, Outcome, Running, Trap, within, words};

/// Taken down on drop.
pub struct Lab {
    folder: PathBuf,
    pub nodes: Vec<String>,
}

impl Lab {
    pub fn up(nodes: usize) -> Self {
        Self::at_rate(nodes, "200mbit")
    }

    pub fn at_rate(nodes: usize, rate: &str) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let lab = Self {
            folder: format!("/run/commdiag-lab-test-{name}").into(),
            nodes: (1..=nodes).map(|number| format!("node{number:02}")).collect(),
        };
        lab.tool(&format!("up {nodes} {rate}"));
        lab.tool(&format!("put login '{BINARY}'"));
        lab
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/lab"));
        command.env("LAB", &self.folder).args(words(arguments));
        command
    }

    /// Runs `lab ARGUMENTS`, which must succeed.
    #[track_caller]
    pub fn tool(&self, arguments: &str) {
        Running::start(&mut self.command(arguments)).finish().exits(0);
    }

    /// Runs a script as the user `ops`. It must succeed; this gives what it printed.
    #[track_caller]
    pub fn on(&self, host: &str, script: &str) -> String {
        self.script("on", host, script)
    }

    #[track_caller]
    pub fn root(&self, host: &str, script: &str) -> String {
        self.script("root", host, script)
    }

    #[track_caller]
    fn script(&self, verb: &str, host: &str, script: &str) -> String {
        let mut command = self.command(&format!("{verb} {host} sh -ec"));
        Running::start(command.arg(script)).finish().exits(0).stdout.trim().to_owned()
    }

    /// The folder that every host sees as /shared.
    pub fn shared(&self) -> PathBuf {
        self.folder.join("shared")
    }

    /// The folder in this machine's /proc of a host's process 1.
    pub fn init_of(&self, host: &str) -> PathBuf {
        let pid = std::fs::read_to_string(self.folder.join(format!("{host}.pid"))).unwrap();
        Path::new("/proc").join(pid.trim())
    }

    pub fn trap(&self, action: Action, rank: usize, phase: &str) -> Trap {
        Trap::shared(&self.shared(), Path::new("/shared"), action, rank, phase)
    }

    /// Starts a command line on the login host, with no shell in between to expand it.
    pub fn start(&self, line: &str) -> Running {
        let mut command = self.command(r#"run sh -c 'echo $$ >/tmp/latest; exec "$@"' sh"#);
        Running::start(command.args(words(line)))
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    /// For a run whose rates are asserted. The lab's links are timers of this machine, so they do
    /// slow down while a hypervisor pauses it. Such a run is made again, and the last one counts.
    pub fn measure(&self, line: &str) -> Outcome {
        let stolen_seconds = || {
            let statistics = std::fs::read_to_string("/proc/stat").unwrap();
            statistics.split_whitespace().nth(8).unwrap().parse::<f64>().unwrap() / 100.0
        };
        for _ in 0..3 {
            let before = stolen_seconds();
            let outcome = self.run(line);
            if stolen_seconds() - before < 0.1 * outcome.took.as_secs_f64() {
                return outcome;
            }
            println!("again, as the hypervisor paused this machine: {line}");
        }
        self.run(line)
    }

    /// Signals the process of the latest `start`.
    pub fn signal(&self, name: &str) {
        self.on("login", &format!("kill -{name} $(cat /tmp/latest)"));
    }

    /// The living processes of the users on a host, other than sshd's own.
    pub fn processes(&self, host: &str) -> Vec<String> {
        let listed = self.root(host, "ps -u 4242,4243 -o stat=,args= || true");
        let counts = |line: &&str| !line.starts_with('Z') && !line.contains(" sshd");
        listed.lines().filter(counts).map(str::to_owned).collect()
    }

    /// The TCP listeners on a host, other than sshd and Slurm's daemons.
    pub fn listeners(&self, host: &str) -> Vec<String> {
        self.root(host, "ss -Hltn 'sport != :22 and sport != :6817 and sport != :6818'")
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// What the users have in a host's temporary folders and caches, other than whole agents.
    pub fn litter(&self, host: &str) -> Vec<String> {
        let find = "find /tmp /var/tmp /dev/shm /home -mindepth 1 -uid +4241 -uid -4244";
        let is_kept = |path: &&str| {
            let name = path.rsplit('/').next().unwrap();
            let is_cache = name.ends_with("commdiag")
                || name.rsplit('-').next().unwrap().parse::<u32>().is_ok();
            is_cache
                || *path == "/tmp/latest"
                || (path.starts_with("/home") && !path.contains("commdiag"))
        };
        // A file can vanish while it looks.
        let found = self.root(host, &format!("{find} || true"));
        found.lines().filter(|path| !is_kept(path)).map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        within(CLEAN_UP, || {
            self.nodes.iter().map(String::as_str).chain(["login"]).try_for_each(|host| {
                let left = [self.processes(host), self.listeners(host)].concat();
                left.is_empty().then_some(()).ok_or(format!("left on {host}: {left:?}"))
            })
        });
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.command("down").status().ok();
    }
}
