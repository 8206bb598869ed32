//! Rank 0's addresses and secret, for processes that have no other way to find it.

use std::fs::{self, File};
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::cluster::job::Job;
use crate::destination::Destination;
use crate::input::InputError;
use crate::machine;
use crate::protocol::Bytes;
use crate::protocol::crew::Invitation;

const MOST_BYTES: u64 = 1 << 20;

pub fn write(port: u16, secret: Bytes) -> Invitation {
    let is_for_others = |address: &IpAddr| match address {
        IpAddr::V4(v4) => !v4.is_loopback(),
        IpAddr::V6(v6) => !v6.is_loopback() && !v6.is_unicast_link_local(),
    };
    let up = machine::interfaces().into_iter().filter(|interface| interface.carrier);
    let addresses = up.flat_map(|interface| interface.addresses).filter(is_for_others).collect();
    Invitation { machine: machine::network_stack(), addresses, port, secret }
}

pub fn addresses(invitation: &Invitation) -> Vec<SocketAddr> {
    let addresses = match invitation.machine == machine::network_stack() {
        true => vec![Ipv4Addr::LOCALHOST.into()],
        false => invitation.addresses.clone(),
    };
    addresses.into_iter().map(|address| SocketAddr::new(address, invitation.port)).collect()
}

pub fn encode(invitation: &Invitation) -> Bytes {
    Bytes(serde_json::to_vec(invitation).unwrap_or_default())
}

pub fn decode(bytes: &[u8]) -> Option<Invitation> {
    serde_json::from_slice(bytes).ok()
}

/// An invitation in a shared folder. It is removed on drop.
pub struct Card(PathBuf);

impl Card {
    pub fn path(folder: &Path, job: &Job) -> PathBuf {
        folder.join(format!(".commdiag-meet-{}-{:08x}", nix::unistd::getuid(), job.number()))
    }

    pub fn leave(folder: &Path, job: &Job, invitation: &Invitation) -> Result<Self, InputError> {
        let path = Self::path(folder, job);
        // A link that someone else has put there must not be followed.
        fs::remove_file(&path).ok();
        let written =
            Destination::new(&path).with_mode(0o600).replacing(false).write(&encode(invitation).0);
        written.map(|()| Self(path)).map_err(|error| InputError::new(folder.display(), error))
    }

    /// Only one that this user wrote.
    pub fn read(folder: &Path, job: &Job) -> Option<Invitation> {
        // Listing the folder makes an NFS client forget that the file was not there.
        fs::read_dir(folder).ok()?.next();
        let path = Self::path(folder, job);
        let is_own = |it: &fs::Metadata| it.is_file() && it.uid() == nix::unistd::getuid().as_raw();
        path.symlink_metadata().ok().filter(is_own)?;
        let (file, mut bytes) = (File::open(path).ok()?, Vec::new());
        file.metadata().ok().filter(is_own)?;
        file.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
        decode(&bytes)
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}
