//! The host file that `--good-hosts` writes.

use std::collections::HashSet;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::cluster::{Host, InputError, Target};

pub struct GoodHosts(PathBuf);

impl GoodHosts {
    /// Refuses a path that cannot be written now, rather than after the test.
    pub fn prepare(path: &Path) -> Result<Self, InputError> {
        // Through a link, it is the file behind it that is replaced.
        let file = Self(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        if file.0.exists() && !file.0.is_file() {
            return Err(InputError::new(path.display(), "not a regular file"));
        }
        file.draft().map_err(|error| InputError::new(path.display(), error.kind()))?;
        Ok(file)
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.0.parent().filter(|folder| !folder.as_os_str().is_empty());
        tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder.unwrap_or(Path::new(".")))
    }

    /// In Open MPI's form, with whatever the user said about reaching each host.
    pub fn write(self, targets: &[Target], good: &[String]) -> Result<(), InputError> {
        let line = |Host { name, user, port, ranks }: &Host| {
            let user = user.as_ref().map_or(String::new(), |user| format!("{user}@"));
            let slots = ranks.map_or(String::new(), |ranks| format!(" slots={ranks}"));
            let port = port.map_or(String::new(), |port| format!(" port={port}"));
            format!("{user}{name}{slots}{port}\n")
        };
        let good: HashSet<&String> = good.iter().collect();
        let text: String = targets
            .iter()
            .map(|target| &target.host)
            .filter(|host| good.contains(&host.name))
            .map(line)
            .collect();
        let write = |mut draft: NamedTempFile| {
            draft.write_all(text.as_bytes()).and_then(|()| Ok(draft.persist(&self.0)?))
        };
        self.draft()
            .and_then(write)
            .map(drop)
            .map_err(|error| InputError::new(self.0.display(), error))
    }
}
