//! Plants a fault in one rank at an exact point, with a preloaded library and no hook in commdiag.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Running, within};

#[derive(Clone, Copy, Debug)]
pub enum Action {
    KillRank,
    FreezeRank,
    KillAgent,
    FreezeAgent,
    /// The thread waits until `release`, and the process keeps running.
    Hold,
}

pub struct Trap {
    /// Exists once the trap has sprung.
    file: PathBuf,
    /// The arguments that arm it.
    pub flags: String,
}

impl Trap {
    pub fn new(folder: &Path, action: Action, rank: usize, phase: &str) -> Self {
        Self::shared(folder, folder, action, rank, phase)
    }

    /// For ranks that see `folder` as `there`.
    pub fn shared(folder: &Path, there: &Path, action: Action, rank: usize, phase: &str) -> Self {
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"]).arg(folder.join("trap.so"));
        cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/trap.c"));
        Running::start(&mut cc).finish().exits(0);
        let file = folder.join("sprung");
        fs::remove_file(&file).ok();

        let (there, word) = (there.display(), word_in(phase));
        let flags = format!(
            "-x 'LD_PRELOAD={there}/trap.so' -x 'TRAP_FILE={there}/sprung' \
             -x TRAP_ACTION={action:?} -x TRAP_RANK={rank} -x 'TRAP_WORD=\"{word}\"'"
        );
        Self { file, flags }
    }

    #[track_caller]
    pub fn await_sprung(&self) {
        let sprung = || self.file.exists().then_some(()).ok_or("the trap has not sprung".into());
        within(Duration::from_secs(30), sprung);
    }

    pub fn release(&self) {
        fs::remove_file(&self.file).unwrap();
    }
}

/// A word of the protocol that first passes a rank's socket in this phase.
fn word_in(phase: &str) -> &'static str {
    match phase {
        "start" => "started",
        "load" => "finished",
        "device" => "opened",
        "rendezvous" => "create-id",
        "init" => "join",
        "first-transfer" => "verify",
        "measure" => "received",
        "destroy" => "destroy",
        _ => panic!("no phase named {phase}"),
    }
}
