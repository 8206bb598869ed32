//! The binaries that can be uploaded as agents: those that `--agent` names, this one, and its
//! siblings for other CPU types, such as `commdiag-aarch64` in the same folder.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::own_fault;
use crate::cluster::HostFailure;
use crate::input::InputError;
use crate::process::THIS_PROGRAM;

/// Room for a build with debugging information.
const MAX_BYTES: u64 = 512 << 20;

/// The number in an ELF header, and the name that `uname -m` prints.
const MACHINES: [(u64, &str); 5] =
    [(62, "x86_64"), (183, "aarch64"), (21, "ppc64le"), (243, "riscv64"), (258, "loongarch64")];

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Every build holds this, so one that cannot be run here still shows its version.
const STAMP: &str = concat!("<commdiag version ", env!("CARGO_PKG_VERSION"), ">");

pub struct Binary {
    /// The CPU type, as `uname -m` prints it.
    pub machine: &'static str,
    pub bytes: Vec<u8>,
    /// As POSIX `cksum` computes it: the one checksum that every host can verify.
    pub checksum: u32,
}

impl Binary {
    fn read(path: &Path) -> Result<Self, InputError> {
        let file = File::open(path);
        Self::read_open(path, file.map_err(|error| InputError::new(path.display(), error))?)
    }

    /// Nobody asked for this one by name, so it must prove to be what its name says.
    fn sibling(machine: &str) -> Result<Self, InputError> {
        let lost = |error| InputError::new(THIS_PROGRAM, error);
        let own = fs::metadata(THIS_PROGRAM).map_err(lost)?;
        let path = fs::read_link(THIS_PROGRAM).map_err(lost)?;
        let path = path.with_file_name(format!("commdiag-{machine}"));
        let refuse = |cause: &dyn ToString| InputError::new(path.display(), cause.to_string());
        // A pipe of that name would otherwise hold up every host.
        let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(&path);
        let file = file.map_err(|error| refuse(&error))?;
        if !is_as_safe(&file.metadata().map_err(|error| refuse(&error))?, &own) {
            return Err(refuse(&"not used, since another user could have changed it"));
        }
        let binary = Self::read_open(&path, file)?;
        if binary.machine != machine {
            return Err(refuse(&format!("not used, since it is built for {}", binary.machine)));
        }
        // Hidden from the optimiser, which could otherwise leave the stamp in pieces.
        match memchr::memmem::find(&binary.bytes, std::hint::black_box(STAMP).as_bytes()) {
            Some(_) => Ok(binary),
            None => Err(refuse(&format!("not used, since it is not commdiag {VERSION}"))),
        }
    }

    fn read_open(path: &Path, file: File) -> Result<Self, InputError> {
        let refuse = |cause: &dyn ToString| InputError::new(path.display(), cause.to_string());
        let size = file.metadata().map_or(0, |metadata| metadata.len().min(MAX_BYTES));
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| refuse(&error))?;
        let machine = machine_of(&bytes).ok_or_else(|| {
            refuse(&"not a whole Linux binary for x86_64, aarch64, ppc64le, riscv64 or loongarch64")
        })?;

        static CKSUM: crc::Crc<u32, crc::Table<16>> =
            crc::Crc::<u32, crc::Table<16>>::new(&crc::CRC_32_CKSUM);
        let mut digest = CKSUM.digest();
        digest.update(&bytes);
        // cksum appends the length, in as few bytes as it takes.
        let length = bytes.len() as u64;
        digest.update(&length.to_le_bytes()[..8 - length.leading_zeros() as usize / 8]);
        Ok(Self { machine, checksum: digest.finalize(), bytes })
    }
}

/// Whether only those can write to a sibling who could change this program or its run anyway.
fn is_as_safe(sibling: &Metadata, own: &Metadata) -> bool {
    let owners = [0, nix::unistd::geteuid().as_raw(), own.uid()];
    let group_may_write = if sibling.gid() == own.gid() { own.mode() & 0o020 } else { 0 };
    let may_write = group_may_write | own.mode() & 0o002;
    owners.contains(&sibling.uid()) && sibling.mode() & 0o022 & !may_write == 0
}

/// Reads the header of a 64-bit little-endian ELF file.
fn machine_of(file: &[u8]) -> Option<&'static str> {
    let header: &[u8; 64] = file.first_chunk().filter(|h| h.starts_with(b"\x7fELF\x02\x01"))?;
    let half = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
    // The table of sections comes last, so a file that was cut short lacks some of it.
    let sections_at = u64::from_le_bytes(*header[40..].first_chunk()?);
    if sections_at.checked_add(half(58) * half(60))? > file.len() as u64 {
        return None;
    }
    MACHINES.iter().find(|(number, _)| *number == half(18)).map(|(_, name)| *name)
}

pub struct Binaries {
    named: Vec<Binary>,
    /// These two are read on first use: a run on this machine alone uploads nothing.
    own: OnceLock<Result<Binary, InputError>>,
    siblings: OnceLock<Vec<(&'static str, Result<Binary, InputError>)>>,
}

impl Binaries {
    pub fn new(paths: &[PathBuf]) -> Result<Self, InputError> {
        let named = paths.iter().map(|path| Binary::read(path)).collect::<Result<_, _>>()?;
        Ok(Self { named, own: OnceLock::new(), siblings: OnceLock::new() })
    }

    /// The first for a CPU type is the one to use.
    pub fn all(&self) -> Result<Vec<&Binary>, HostFailure> {
        let own = self.own.get_or_init(|| Binary::read(Path::new(THIS_PROGRAM)));
        let own = own.as_ref().map_err(own_fault)?;
        let siblings = self.siblings.get_or_init(|| {
            let others = MACHINES.iter().filter(|(_, machine)| *machine != own.machine);
            others.map(|&(_, machine)| (machine, Binary::sibling(machine))).collect()
        });
        let siblings = siblings.iter().flat_map(|(_, sibling)| sibling);
        Ok(self.named.iter().chain([own]).chain(siblings).collect())
    }

    /// What is wrong with the sibling for a CPU type, which only a host of that type needs to know.
    pub fn why_none_for(&self, machine: &str) -> Option<String> {
        let (_, sibling) = self.siblings.get()?.iter().find(|(name, _)| *name == machine)?;
        sibling.as_ref().err().map(ToString::to_string)
    }
}
