//! Checked calls to NCCL that need no communicator.

use std::net::IpAddr;

use nix::libc::{AF_INET, AF_INET6};

use super::sys::nccl::{Api, Comm, Status, UniqueId};
use super::{faults, log};
use crate::backend::accelerator::log::failure;
use crate::backend::ffi::{self, Loaded};
use crate::protocol::{CommId, Fault, Library};

/// Major, minor and patch.
pub type Version = [i32; 3];

#[derive(Clone, Copy)]
pub struct Nccl {
    pub api: &'static Api,
    pub version: Version,
}

impl Nccl {
    pub fn new(library: Loaded) -> Result<Self, Fault> {
        let api = Api::resolve(&[library]).map_err(|symbol| {
            ffi::not_found(format!("the library has no {symbol}, so it is not NCCL 2.4 or later"))
        })?;
        let (nccl, mut code) = (Self { api, version: Version::default() }, 0);
        // SAFETY: it writes one int.
        nccl.check("ncclGetVersion", unsafe { (api.ncclGetVersion)(&mut code) })?;
        Ok(Self { version: decode_version(code), ..nccl })
    }

    pub fn describe(&self) -> Library {
        let [major, minor, patch] = self.version;
        let path = ffi::file_of(self.api.ncclGetVersion as *const ()).display().to_string();
        Library { path, version: format!("{major}.{minor}.{patch}") }
    }

    pub fn unique_id(&self) -> Result<CommId, Fault> {
        let mut id = UniqueId { internal: [0; _] };
        // SAFETY: it writes one id.
        self.check("ncclGetUniqueId", unsafe { (self.api.ncclGetUniqueId)(&mut id) })?;
        Ok(CommId { bytes: id.internal.to_vec(), address: root_address(&id.internal) })
    }

    pub fn check(&self, call: &str, status: Status) -> Result<(), Fault> {
        if status == Status::ncclSuccess {
            return Ok(());
        }
        let text = log::read();
        // SAFETY: it takes a null communicator, and returns a buffer that is never freed.
        let last =
            self.api.ncclGetLastError.map(|last| unsafe { ffi::copy_text(last(Comm::default())) });
        let words = (log::proxy_failure(&text).map(str::to_owned))
            .or(last.filter(|words| !words.is_empty()))
            .or_else(|| log::last_warning(&text).map(str::to_owned))
            // SAFETY: it takes any code, and returns a static string.
            .unwrap_or_else(|| unsafe { ffi::copy_text((self.api.ncclGetErrorString)(status)) });
        let fault =
            Fault::new(faults::kind(status, &words), failure(call, &status.describe(), &words));
        Err(Fault { log: log::warnings(&text), ..fault })
    }
}

/// The minor version took a second digit with 2.9.
fn decode_version(code: i32) -> Version {
    let major = if code < 10_000 { 1_000 } else { 10_000 };
    [code / major, code % major / 100, code % 100]
}

/// The layout is private, but has long been a magic number and then a socket address.
fn root_address(id: &[u8]) -> Option<IpAddr> {
    let address = id.get(8..)?;
    match i32::from(u16::from_ne_bytes(*address.first_chunk()?)) {
        AF_INET => Some(IpAddr::from(*address.get(4..)?.first_chunk::<4>()?)),
        AF_INET6 => Some(IpAddr::from(*address.get(8..)?.first_chunk::<16>()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_version_encodings_are_read() {
        assert_eq!([2708, 22809].map(decode_version), [[2, 7, 8], [2, 28, 9]]);
    }

    #[test]
    fn an_id_gives_away_its_root_or_nothing() {
        let id = |family: i32, rest: &[u8]| {
            [&[7; 8][..], &(family as u16).to_ne_bytes(), &[1, 2], rest].concat()
        };
        assert_eq!(root_address(&id(AF_INET, &[192, 0, 2, 1])), "192.0.2.1".parse().ok());
        assert_eq!(root_address(&id(AF_INET6, &[&[0; 19][..], &[1]].concat())), "::1".parse().ok());
        assert_eq!(root_address(&id(AF_INET6, &[0; 4])), None);
        assert_eq!(root_address(&[0; 128]), None);
    }
}
