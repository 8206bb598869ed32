//! What Linux says about accelerators, whoever made them.

pub mod pci;
pub mod rdma;
pub mod tool;
pub mod users;

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::protocol::{Vendor, devices_listed};

/// Empty if the file cannot be read.
pub fn read(file: impl AsRef<Path>) -> String {
    fs::read_to_string(file).unwrap_or_default().trim().to_owned()
}

/// In order of name, and none if the folder cannot be read.
pub fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folders in a variable such as `PATH`.
pub fn folders_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// `NAME=value`, if the variable is set.
pub fn assignment(variable: &str) -> Option<String> {
    env::var(variable).ok().map(|value| format!("{variable}={value}"))
}

/// The visible-devices variable, unless it lists every device on the bus, as Slurm's often does.
/// A device that is then missing was not hidden on purpose.
pub fn hiding(vendor: Vendor) -> Option<String> {
    let on_bus = pci::Function::accelerators(vendor).len();
    let variable = assignment(vendor.backend().visible_devices());
    variable.filter(|it| !(1..=devices_listed(it)).contains(&on_bus))
}

/// The rest of the first line that starts with `name`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}
