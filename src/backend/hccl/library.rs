//! Checked calls to HCCL that need no communicator.

use std::net::IpAddr;
use std::path::Path;

use super::acl::Acl;
use super::sys::hccl::{Api, RootInfo, Status};
use super::{faults, plog, sys};
use crate::backend::accelerator::log::failure;
use crate::backend::ffi::{self, Loaded, call};
use crate::files;
use crate::protocol::{CommId, Fault, Library};

#[derive(Clone, Copy)]
pub struct Hccl {
    pub api: &'static Api,
    pub acl: Acl,
}

impl Hccl {
    pub fn new(libraries: &[Loaded]) -> Result<Self, Fault> {
        let lacking = |symbol| ffi::not_found(format!("the CANN libraries have no {symbol}"));
        let api = Api::resolve(libraries).map_err(lacking)?;
        Ok(Self { api, acl: Acl::new(sys::acl::Api::resolve(libraries).map_err(lacking)?) })
    }

    pub fn describe(&self) -> Library {
        let file = ffi::file_of(self.api.HcclAllReduce as *const ());
        let version = self.acl.hccl_version().or_else(|| installed_version(&file));
        Library {
            path: file.display().to_string(),
            version: version.unwrap_or(Library::NO_VERSION.into()),
        }
    }

    /// Needs a device on this thread.
    pub fn root_info(&self) -> Result<CommId, Fault> {
        let mut root = RootInfo { internal: [0; _] };
        // SAFETY: it writes one root info.
        unsafe { call!(self, HcclGetRootInfo(&mut root)) }?;
        Ok(CommId { bytes: root.internal.to_vec(), address: root_address(&root.internal) })
    }

    pub fn check(&self, call: &str, status: Status) -> Result<(), Fault> {
        if status == Status::HCCL_SUCCESS {
            return Ok(());
        }
        let (words, log) = (self.acl.take_last_message(), plog::errors(&plog::read()));
        let kind = faults::of_hccl(status, &format!("{words}\n{}", log.join("\n")));
        Err(Fault { log, ..Fault::new(kind, failure(call, &status.describe(), &words)) })
    }
}

/// From the files that the installer leaves a few folders above the library.
fn installed_version(library: &Path) -> Option<String> {
    let of_cpu = format!("{}-linux/ascend_toolkit_install.info", std::env::consts::ARCH);
    let files = [
        ("ascend_toolkit_install.info", "version="),
        (&of_cpu, "version="),
        ("version.cfg", "hccl_running_version="),
        ("share/info/hccl/version.info", "Version="),
    ];
    let folders = library.ancestors().skip(1).take(3);
    let mut places = folders.flat_map(|folder| files.map(|(file, key)| (folder.join(file), key)));
    places.find_map(|(file, key)| {
        // version.cfg has `[internal:release]`.
        let text = files::read(file);
        Some(files::field(&text, key)?.trim_end_matches(']').rsplit(':').next()?.to_owned())
    })
}

/// The layout is private, but starts with the address as text, perhaps with `%interface`.
fn root_address(root: &[u8]) -> Option<IpAddr> {
    ffi::text_in(root.get(..64)?).split('%').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_found_in_each_of_the_installers_files() {
        let of_cpu = format!("{}-linux/ascend_toolkit_install.info", std::env::consts::ARCH);
        for (file, text) in [
            (&*of_cpu, "innerversion=V1\nversion=8.2.RC1\n"),
            ("version.cfg", "# version: 1.0\nhccl_running_version=[7.8.0.2:8.2.RC1]\n"),
            ("share/info/hccl/version.info", "Version=8.2.RC1\r\n"),
        ] {
            let root = tempfile::tempdir().unwrap();
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
            let found = installed_version(&root.path().join("hccl/lib64/libhccl.so"));
            assert_eq!(found.as_deref(), Some("8.2.RC1"), "{text}");
        }
    }

    #[test]
    fn root_info_gives_away_its_root_or_nothing() {
        let root = |text: &str| root_address(&[text.as_bytes(), &[0; 100]].concat());
        assert_eq!(root("192.0.2.1%eth0"), "192.0.2.1".parse().ok());
        assert_eq!(root("2001:db8::1"), "2001:db8::1".parse().ok());
        assert_eq!((root(""), root_address(&[0xff; 4108])), (None, None));
    }
}
