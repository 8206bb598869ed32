//! Which processes hold a device.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use itertools::Itertools;
use nix::unistd::User;

use crate::files::{entries, file_name, read};

/// They hold every device for as long as the host is up, and run no job.
const DAEMONS: [&str; 6] = [
    "nvidia-persiste",
    "nv-fabricmanage",
    "nv-hostengine",
    "dcgm-exporter",
    "nvidia-smi",
    "npu-smi",
];
/// The kernel gives the host's own pid namespace this number.
const HOST_PID_NAMESPACE: &str = "pid:[4026531836]";

/// `python (pid 4242, alice)`, or as much of that as is known.
pub fn describe(pid: u32, name: Option<&str>) -> String {
    let folder = Path::new("/proc").join(pid.to_string());
    let own_name = read(folder.join("comm"));
    let name = name.or(Some(&own_name)).filter(|name| !name.is_empty()).unwrap_or("a process");
    let owner =
        fs::metadata(&folder).ok().map(|folder| match User::from_uid(folder.uid().into()) {
            Ok(Some(user)) => format!(", {}", user.name),
            _ => format!(", uid {}", folder.uid()),
        });
    format!("{name} (pid {pid}{})", owner.unwrap_or_default())
}

/// The device files that other processes have open: the last resort, when the driver will not say.
pub struct OpenDevices {
    held: Vec<(u32, String)>,
    sees_every_process: bool,
}

impl OpenDevices {
    pub fn scan() -> Self {
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        // `hidepid` hides other users' processes altogether, the first among them.
        let mut sees_every_process =
            namespace == Path::new(HOST_PID_NAMESPACE) && Path::new("/proc/1").exists();
        let mut held = Vec::new();
        for process in entries("/proc") {
            let Ok(pid) = file_name(&process).parse::<u32>() else { continue };
            if pid == std::process::id() || DAEMONS.contains(&read(process.join("comm")).as_str()) {
                continue;
            }
            match fs::read_dir(process.join("fd")) {
                Ok(descriptors) => held.extend(
                    (descriptors.flatten())
                        .filter_map(|descriptor| fs::read_link(descriptor.path()).ok())
                        .filter(|file| file.starts_with("/dev"))
                        .map(|file| (pid, file.display().to_string())),
                ),
                Err(error) => sees_every_process &= error.kind() == ErrorKind::NotFound,
            }
        }
        Self { held, sees_every_process }
    }

    pub fn users_of(&self, file: &str) -> Vec<String> {
        let pids = self.held.iter().filter(|(_, held)| held == file).map(|&(pid, _)| pid);
        pids.unique().map(|pid| describe(pid, None)).collect()
    }

    /// Whether finding no user of this file proves that there is none.
    pub fn can_vouch_for(&self, file: &str) -> bool {
        self.sees_every_process && Path::new(file).exists()
    }
}
