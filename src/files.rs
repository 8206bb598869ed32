//! Small readers of this machine's files, for which a missing one is no error.

use std::path::{Path, PathBuf};
use std::{env, fs};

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

/// The rest of the first line that starts with `name`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}

/// With a leading `~` as a shell would take it.
pub fn in_home(path: impl AsRef<Path>) -> PathBuf {
    let rest = path.as_ref().strip_prefix("~").ok().zip(env::home_dir());
    rest.map_or_else(|| path.as_ref().to_owned(), |(rest, home)| home.join(rest))
}
