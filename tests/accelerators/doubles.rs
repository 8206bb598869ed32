//! Builds the doubles, and names their parts.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doubles");

/// Kept from the last run, unless a source has changed since.
pub fn folder() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("doubles");
        fs::create_dir_all(&folder).unwrap();
        let lock = File::create(folder.join("lock")).unwrap();
        lock.lock().unwrap();
        let changed = |file: &Path| file.metadata().and_then(|it| it.modified()).ok();
        let sources = glob::glob(&format!("{}/**/*", glob::Pattern::escape(SOURCES))).unwrap();
        let stamp = folder.join("built");
        if sources.flatten().any(|source| changed(&source) > changed(&stamp)) {
            let status = Command::new(format!("{SOURCES}/build")).arg(&folder).status().unwrap();
            assert!(status.success(), "the doubles do not build");
            fs::write(stamp, "yes").unwrap();
        }
        folder
    });
    &BUILT
}

/// The backend and the folder of libraries that suit a host description.
pub fn stack(description: &str) -> (&'static str, &'static str) {
    match value(description, "model") {
        "h100-nvlink" | "pcie-only" => ("nccl", "nvidia"),
        "910" | "310p" => ("hccl", "ascend-8.1"),
        _ => ("hccl", "ascend-split"),
    }
}

/// Tests write a description's lines with `; ` between them.
pub fn lines(description: &str) -> String {
    description.replace("; ", "\n") + "\n"
}

pub fn value<'a>(description: &'a str, key: &str) -> &'a str {
    let found = description.rsplit("; ").find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    found.unwrap_or_else(|| panic!("no {key} in {description}"))
}
