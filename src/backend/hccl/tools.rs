//! Asks npu-smi and hccn_tool. Only their queries are used: `-s` would change a device.

use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use super::smi::{self, Mapping, Overview, Slot};
use crate::backend::host::{folders_in, tool};
use crate::protocol::Nic;
use crate::protocol::npus::Seat;

pub const VISIBLE: &str = "ASCEND_RT_VISIBLE_DEVICES";
/// `npu-smi info` takes a few seconds for 16 chips.
const LIMIT: Duration = Duration::from_secs(10);
/// A login over SSH often has none of them on its `PATH`.
const FOLDERS: [&str; 3] = ["/usr/local/Ascend/driver/tools", "/usr/local/bin", "/usr/local/sbin"];
/// The ids of a host that is in no super pod.
const NO_SUPER_POD: [&str; 3] = ["65535", "4294967295", "-1"];

pub fn find(name: &str) -> Option<PathBuf> {
    let folders = folders_in("PATH").into_iter().chain(FOLDERS.map(PathBuf::from));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

pub fn run(name: &str, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(find(name).ok_or_else(|| format!("{name} was not found"))?);
    // The tools count all of the host's devices, and hccn_tool does not support the variable.
    command.args(arguments.split(' ')).env_remove(VISIBLE);
    tool::output(command, LIMIT)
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
pub fn seat(Slot { card, chip }: Slot) -> Option<Seat> {
    let text = run("npu-smi", &format!("info -t spod-info -i {card} -c {chip}")).ok()?;
    let pod = smi::value(&text, "Super Pod ID")?;
    let super_pod = (!NO_SUPER_POD.contains(&pod)).then(|| pod.to_owned());
    Some(Seat { sdid: smi::value(&text, "SDID")?.parse().ok()?, super_pod })
}

pub fn serial(Slot { card, .. }: Slot) -> Option<String> {
    let text = run("npu-smi", &format!("info -t board -i {card}")).ok()?;
    smi::value(&text, "Serial Number")
        .filter(|serial| !["", "NA"].contains(serial))
        .map(str::to_owned)
}

/// An NPU's own port. It counts as up unless hccn_tool says otherwise, which may need root.
pub fn nic(physical: usize) -> Nic {
    let ask = |option: &str| run("hccn_tool", &format!("-i {physical} {option} -g"));
    let link = ask("-link");
    let speed = link.as_ref().ok().and_then(|_| ask("-speed").ok()).unwrap_or_default();
    Nic {
        name: format!("npu{physical}"),
        is_up: smi::value(&link.unwrap_or_default(), "link status") != Some("DOWN"),
        megabits_per_second: smi::value(&speed, "Speed")
            .and_then(|speed| speed.strip_suffix(" Mb/s")?.parse().ok()),
        pcie: None,
    }
}
