//! This machine, as one host with doubles for accelerators.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::doubles;
use crate::support::{Outcome, Running, Sandbox};

pub const H100: &str = "model=h100-nvlink; devices=4";
pub const A2: &str = "model=a2; devices=4";

pub struct Machine {
    pub sandbox: Sandbox,
    backend: &'static str,
    /// For `LD_LIBRARY_PATH`.
    pub libraries: PathBuf,
    tools: PathBuf,
    visible: String,
}

impl Machine {
    pub fn new(description: &str) -> Self {
        let sandbox = Sandbox::new();
        let own = ["tmp", "state"].map(|name| sandbox.path().join(name));
        own.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let state = own[1].display();
        sandbox.write("host.conf", doubles::lines(&format!("state={state}; {description}")));
        let (backend, layout) = doubles::stack(description);
        let devices: usize = doubles::value(description, "devices").parse().unwrap();
        let tools = doubles::folder().join(layout);
        Self { sandbox, backend, libraries: tools.clone(), tools, visible: (0..devices).join(",") }
    }

    pub fn path(&self) -> &Path {
        self.sandbox.path()
    }

    /// Keeps a run to the doubles and to loopback, whatever devices and NICs this machine has.
    pub fn confine(&self, command: &mut Command) {
        command.env("DOUBLE_HOST", self.path().join("host.conf"));
        command.env("TMPDIR", self.path().join("tmp"));
        command.env("LD_LIBRARY_PATH", &self.libraries);
        command.env("PATH", format!("{}:/usr/bin:/bin", self.tools.display()));
        if self.backend == "nccl" {
            command.env("CUDA_VISIBLE_DEVICES", &self.visible).env("NCCL_IB_HCA", "=none");
        } else {
            command.env("ASCEND_RT_VISIBLE_DEVICES", &self.visible);
            // With this set, no real set_env.sh is sourced.
            command.env("ASCEND_HOME_PATH", self.path());
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command =
            self.sandbox.command(&format!("{line} --backend {} --iface lo", self.backend));
        self.confine(&mut command);
        command
    }

    #[track_caller]
    pub fn finish(&self, running: Running) -> Outcome {
        let outcome = running.finish();
        self.sandbox.assert_nothing_left();
        let scratch = fs::read_dir(self.path().join("tmp")).unwrap().collect_vec();
        assert!(scratch.is_empty(), "left behind: {scratch:?}");
        outcome
    }

    #[track_caller]
    pub fn table(&self, line: &str) -> Outcome {
        self.finish(Running::start(&mut self.command(line)))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        self.table(&format!("{line} --format json"))
    }
}

/// One run on a machine of its own.
#[track_caller]
pub fn run(description: &str, line: &str) -> Outcome {
    Machine::new(description).run(line)
}

/// For cases that mostly wait for a deadline or a cool-down.
pub fn side_by_side<T: std::fmt::Debug + Sync>(cases: &[T], check: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| {
        for case in cases {
            let thread = std::thread::Builder::new().name(format!("{case:?}"));
            thread.spawn_scoped(scope, || check(case)).unwrap();
            // All starting at once could outlast a short deadline.
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    });
}
