//! Finds the libnccl that the user's job would load.

use std::path::{Path, PathBuf};

use crate::backend::ffi::Loaded;
use crate::files::{entries, file_name, folders_in};
use crate::protocol::Fault;

/// The bare `libnccl.so` comes only with development packages.
const NAME: &str = "libnccl.so.2";

pub fn nccl(chosen: Option<&Path>) -> Result<Loaded, Fault> {
    if let Some(place) = chosen {
        return Loaded::chosen(NAME, place);
    }
    let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
    let mut preloaded = preloaded.split([':', ' ']).map(Path::new);
    if let Some(file) = preloaded.find(|it| file_name(it).starts_with("libnccl.so") && it.is_file())
    {
        return Loaded::chosen(NAME, file);
    }
    let conda = folders_in("CONDA_PREFIX");
    let mut folders = folders_in("LD_LIBRARY_PATH");
    folders
        .extend(folders_in("VIRTUAL_ENV").iter().chain(&conda).flat_map(|prefix| wheels(prefix)));
    folders.extend(conda.iter().map(|prefix| prefix.join("lib")));
    folders.extend(python_prefixes().iter().flat_map(|prefix| wheels(prefix)));
    Loaded::search(NAME, &folders)
}

/// Where pip installs for the first Python on `PATH`, in the order in which that Python looks.
fn python_prefixes() -> Vec<PathBuf> {
    let has_python =
        |folder: &PathBuf| ["python3", "python"].iter().any(|name| folder.join(name).exists());
    let bin = folders_in("PATH").into_iter().find(has_python);
    let Some(prefix) = bin.as_deref().and_then(Path::parent) else { return Vec::new() };
    let mut prefixes = Vec::new();
    if !prefix.join("pyvenv.cfg").exists() {
        prefixes.extend(folders_in("HOME").iter().map(|home| home.join(".local")));
    }
    // A distribution's Python keeps what pip installs apart from its own packages.
    if ["/usr", "/"].map(Path::new).contains(&prefix) {
        prefixes.push("/usr/local".into());
    }
    prefixes.push(prefix.to_owned());
    prefixes
}

/// The folders in which NVIDIA's wheel would put the library, under a Python prefix.
fn wheels(prefix: &Path) -> Vec<PathBuf> {
    (["lib", "lib64"].iter())
        .flat_map(|lib| entries(prefix.join(lib)))
        .filter(|python| file_name(python).starts_with("python3"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|packages| python.join(packages)))
        .filter(|packages| packages.is_dir())
        .map(|packages| packages.join("nvidia/nccl/lib"))
        .collect()
}
