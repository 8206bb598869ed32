//! A command at work, and how it ended.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{Report, within};

/// Turns a hang into a failed test.
const LONGEST_RUN: Duration = Duration::from_secs(90);

/// Killed on drop. Its output goes to files, so that a leaked child cannot hold a test up.
pub struct Running {
    child: Child,
    folder: TempDir,
    began: Instant,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::with_input(command, Stdio::null())
    }

    pub fn with_input(command: &mut Command, input: impl Into<Stdio>) -> Self {
        let folder = TempDir::new().unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        let child = command.stdin(input).stdout(file("out")).stderr(file("err")).spawn().unwrap();
        Self { child, folder, began: Instant::now() }
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn stdout(&self) -> String {
        self.read("out")
    }

    pub fn stderr(&self) -> String {
        self.read("err")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into_owned()
    }

    pub fn finish(mut self) -> Outcome {
        let status =
            within(LONGEST_RUN, || self.child.try_wait().unwrap().ok_or("still running".into()));
        let (stdout, stderr) = (self.stdout(), self.stderr());
        Outcome { status: status.code(), stdout, stderr, took: self.began.elapsed() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub took: Duration,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn in_under(self, seconds: u64) -> Self {
        assert!(self.took.as_secs() < seconds, "took {:?}\n{}", self.took, self.stdout);
        self
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        Report::parse(&self.stdout)
    }

    /// The report of a run that found nothing wrong.
    #[track_caller]
    pub fn passes(self) -> Report {
        let report = self.exits(0).report();
        assert_eq!(report["verdict"], "pass", "{report}");
        report
    }

    /// The report of a run that found a fault.
    #[track_caller]
    pub fn fails(self) -> Report {
        let report = self.exits(1).report();
        assert_eq!(report["verdict"], "fail", "{report}");
        report
    }

    /// The output, which must fit 80 columns and hold nothing that a terminal acts on.
    #[track_caller]
    pub fn table(&self) -> &str {
        self.assert_plain();
        for line in self.stdout.lines() {
            assert!(line.chars().count() <= 80, "too wide: {line}");
        }
        &self.stdout
    }

    #[track_caller]
    pub fn assert_plain(&self) {
        let acts = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        for text in [&self.stdout, &self.stderr] {
            assert!(!text.contains(acts), "control characters in {text:?}");
        }
    }
}
