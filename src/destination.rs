//! A file that is written whole or not at all.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub struct Destination {
    path: PathBuf,
    /// Without one, a file keeps its mode, and the umask decides that of a new one.
    mode: Option<u32>,
    may_replace: bool,
}

impl Destination {
    pub fn new(path: &Path) -> Self {
        // Through a link, it is the file behind it that is replaced.
        let in_its_folder = || {
            let path = std::path::absolute(path).ok().filter(|path| !names_a_folder(path))?;
            Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
        };
        let path = path.canonicalize().ok().or_else(in_its_folder).unwrap_or(path.to_owned());
        Self { path, mode: None, may_replace: true }
    }

    pub fn with_mode(self, mode: u32) -> Self {
        Self { mode: Some(mode), ..self }
    }

    pub fn replacing(self, may_replace: bool) -> Self {
        Self { may_replace, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Refuses a path that cannot be written now, rather than after the work.
    pub fn checked(self) -> io::Result<Self> {
        if names_a_folder(&self.path) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        match self.path.metadata() {
            Ok(found) if !found.is_file() => Err(io::Error::other("not a regular file")),
            Ok(_) if !self.may_replace => Err(io::ErrorKind::AlreadyExists.into()),
            // A rename would replace it, but its owner has said not to.
            Ok(found) if found.permissions().readonly() => Err(io::Error::other("it is read-only")),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => self.draft().map(|_| self),
        }
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(self.mode.unwrap_or(0o666)))
            .tempfile_in(folder.unwrap_or(Path::new(".")));
        // The whole error names the draft, which means nothing to the user.
        draft.map_err(|error| match error.kind() {
            kind @ io::ErrorKind::NotFound => io::Error::new(kind, "its folder does not exist"),
            kind => kind.into(),
        })
    }

    pub fn write(&self, content: &[u8]) -> io::Result<()> {
        let draft = self.draft()?;
        let mut file = draft.as_file();
        let kept = || self.path.metadata().ok().map(|old| old.permissions());
        let permissions = self.mode.map(Permissions::from_mode).or_else(kept);
        permissions.map(|permissions| file.set_permissions(permissions)).transpose()?;
        file.write_all(content)?;
        file.sync_all()?;
        match self.may_replace {
            true => draft.persist(&self.path)?,
            false => draft.persist_noclobber(&self.path)?,
        };
        Ok(())
    }
}

fn names_a_folder(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}
