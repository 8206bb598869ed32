//! What CANN needs in the environment, which a login over SSH usually lacks.

use std::path::{Path, PathBuf};

use super::facts;
use crate::backend::hccl::{SYSTEM_INSTALL, installs};
use crate::protocol::{BackendKind, Vendor};

/// Newest layout first.
const SCRIPTS: [&str; 4] =
    ["cann/set_env.sh", "ascend-toolkit/set_env.sh", "nnae/set_env.sh", "nnrt/set_env.sh"];

pub fn is_wanted(backend: Option<BackendKind>) -> bool {
    let on_bus = || facts::accelerators().iter().any(|device| device.vendor == Vendor::Ascend);
    backend.map_or_else(on_bus, |backend| backend == BackendKind::Hccl)
}

pub fn script() -> Option<String> {
    let mut scripts =
        installs().into_iter().flat_map(|root| SCRIPTS.map(|script| root.join(script)));
    scripts.find(|script| script.is_file()).map(|script| script.display().to_string())
}

/// set_env.sh leaves these out, and the loader reads its path only when a process starts.
pub fn driver_folders() -> Vec<PathBuf> {
    let folders = ["driver/lib64/driver", "driver/lib64/common"]
        .map(|folder| Path::new(SYSTEM_INSTALL).join(folder));
    folders.into_iter().filter(|folder| folder.is_dir()).collect()
}
