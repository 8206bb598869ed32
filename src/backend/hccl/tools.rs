//! Asks npu-smi and hccn_tool. Only their queries are used: `-s` would change a device.

use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use super::hccn;
use super::smi::{self, Mapping, Overview, Slot};
use crate::backend::host::tool;
use crate::files::folders_in;
use crate::protocol::npus::Seat;
use crate::protocol::{BackendKind, Nic};

pub const VISIBLE: &str = BackendKind::Hccl.visible_devices();
/// `npu-smi info` takes a few seconds for 16 chips.
const LIMIT: Duration = Duration::from_secs(10);
/// What hccn_tool prints in place of an answer while another process, such as an exporter, asks.
const BUSY: &str = "hccn_tool is busy";
/// A login over SSH often has none of them on its `PATH`.
const FOLDERS: [&str; 3] = ["/usr/local/Ascend/driver/tools", "/usr/local/bin", "/usr/local/sbin"];
/// The ids of a host that is in no super pod.
const NO_SUPER_POD: [&str; 3] = ["65535", "4294967295", "-1"];

pub fn find(name: &str) -> Option<PathBuf> {
    let folders = folders_in("PATH").into_iter().chain(FOLDERS.map(PathBuf::from));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// When all of a series of questions must have been answered. Each has a limit of its own too.
#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NONE: Self = Self(None);

    pub fn after(patience: Duration) -> Self {
        Self(Instant::now().checked_add(patience))
    }

    pub fn run(self, name: &str, arguments: &str) -> Result<String, String> {
        let file = find(name).ok_or_else(|| format!("{name} was not found"))?;
        let own = Instant::now() + LIMIT;
        let end = self.0.map_or(own, |shared| shared.min(own));
        let mut why = format!("{name} did not answer in time");
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            let mut command = Command::new(&file);
            // The tools count all of the host's devices, and hccn_tool does not support the variable.
            command.args(arguments.split(' ')).env_remove(VISIBLE);
            match tool::output_and_errors(command, left) {
                Ok(text) if text.contains(BUSY) => why = format!("{name} stayed busy"),
                Err(_) if Instant::now() >= end => break,
                answer => return answer,
            }
            // At random, so that the askers of several devices fall out of step.
            thread::sleep(Duration::from_millis(fastrand::u64(20..200)));
        }
        Err(why)
    }
}

fn run(name: &str, arguments: &str) -> Result<String, String> {
    Deadline::NONE.run(name, arguments)
}

/// Asks every question at once, so that a hung driver costs one deadline.
pub fn at_once<Q: Sync, A: Send>(questions: &[Q], ask: impl Fn(&Q) -> A + Sync) -> Vec<Option<A>> {
    let ask = &ask;
    thread::scope(|scope| {
        let start =
            |question| thread::Builder::new().spawn_scoped(scope, move || ask(question)).ok();
        let askers: Vec<_> = questions.iter().map(start).collect();
        askers.into_iter().map(|asker| asker?.join().ok()).collect()
    })
}

/// All that npu-smi says of the host's chips.
pub struct Survey {
    pub mappings: Vec<Mapping>,
    pub overview: Overview,
    /// Why npu-smi could not be asked, if it could not.
    pub failure: Option<String>,
}

impl Survey {
    pub fn take() -> Self {
        let answers = at_once(&["info -m", "info"], |arguments| run("npu-smi", arguments));
        let text = |at: usize| answers[at].clone().and_then(Result::ok).unwrap_or_default();
        Self {
            mappings: smi::mappings(&text(0)),
            overview: smi::overview(&text(1)),
            failure: answers.iter().flatten().find_map(|answer| answer.clone().err()),
        }
    }

    pub fn mapping(&self, logical: usize) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.logical == logical)
    }

    pub fn pci_address(&self, logical: usize) -> Option<&str> {
        self.overview.pci_addresses.get(&self.mapping(logical)?.slot).map(String::as_str)
    }
}

/// An A3 die's place in its super pod.
pub fn seat(Slot { card, chip }: Slot, deadline: Deadline) -> Option<Seat> {
    let text = deadline.run("npu-smi", &format!("info -t spod-info -i {card} -c {chip}")).ok()?;
    let pod = smi::value(&text, "Super Pod ID")?;
    let super_pod = (!NO_SUPER_POD.contains(&pod)).then(|| pod.to_owned());
    Some(Seat { sdid: smi::value(&text, "SDID")?.parse().ok()?, super_pod })
}

/// A fact of a chip's card, such as its `Serial Number`.
pub fn board(Slot { card, .. }: Slot, key: &str, deadline: Deadline) -> Option<String> {
    smi::known(&deadline.run("npu-smi", &format!("info -t board -i {card}")).ok()?, key)
}

/// An NPU's own port. It counts as up unless hccn_tool says otherwise, which may need root.
pub fn nic(physical: usize) -> Nic {
    let ask = |option: &str| run("hccn_tool", &format!("-i {physical} {option} -g"));
    let link = ask("-link");
    let speed = link.as_ref().ok().and_then(|_| ask("-speed").ok()).unwrap_or_default();
    Nic {
        name: format!("npu{physical}"),
        is_up: hccn::is_up(&link.unwrap_or_default()) != Some(false),
        megabits_per_second: hccn::megabits(&speed),
        pcie: None,
    }
}
