//! NCCL's configuration files, read as literally as NCCL reads them.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use crate::protocol::audit::ConfLine;

/// A real file has a few dozen lines.
const MOST_BYTES: u64 = 64 << 10;

/// The user's file, then the system's. The first line that sets a variable wins.
pub fn lines() -> Vec<ConfLine> {
    let home = || Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.dir);
    let named = env::var_os("NCCL_CONF_FILE").filter(|file| !file.is_empty()).map(PathBuf::from);
    let own = named.or_else(|| Some(home()?.join(".nccl.conf")));
    let mut lines = Vec::new();
    for file in own.into_iter().chain(["/etc/nccl.conf".into()]) {
        let mut bytes = Vec::new();
        File::open(&file).and_then(|it| it.take(MOST_BYTES).read_to_end(&mut bytes)).ok();
        // Not `lines`, since NCCL keeps a carriage return.
        for (number, line) in (1..).zip(String::from_utf8_lossy(&bytes).split('\n')) {
            lines.extend(parse(format!("{}:{number}", file.display()), line));
        }
    }
    lines
}

pub(super) fn parse(place: String, line: &str) -> Option<ConfLine> {
    let (before, value) = line.split_once('=').filter(|(before, _)| !before.contains('#'))?;
    let name = before[before.find("NCCL_")?..].trim_end();
    let (is_understood, value) = (name == before, Some(value.to_owned()));
    Some(ConfLine { place, name: name.to_owned(), is_understood, value })
}

/// From the environment, else from the files. Empty if unset.
pub fn setting(name: &str) -> String {
    let in_files = || lines().into_iter().find(|it| it.is_understood && it.name == name)?.value;
    env::var(name).ok().or_else(in_files).unwrap_or_default()
}
