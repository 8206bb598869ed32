//! The binaries that can be uploaded as agents: this one, and those that `--agent` names.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::own_fault;
use crate::cluster::{HostFailure, InputError};
use crate::process::THIS_PROGRAM;

/// Room for a build with debugging information.
const MAX_BYTES: u64 = 512 << 20;

pub struct Binary {
    /// The CPU type, as `uname -m` prints it.
    pub machine: &'static str,
    pub bytes: Vec<u8>,
    /// As POSIX `cksum` computes it: the one checksum that every host can verify.
    pub checksum: u32,
}

impl Binary {
    fn read(path: &Path) -> Result<Self, InputError> {
        let refuse = |cause: &dyn ToString| InputError::new(path.display(), cause.to_string());
        let file = File::open(path).map_err(|error| refuse(&error))?;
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

/// Reads the header of a 64-bit little-endian ELF file.
fn machine_of(file: &[u8]) -> Option<&'static str> {
    let header: &[u8; 64] = file.first_chunk().filter(|h| h.starts_with(b"\x7fELF\x02\x01"))?;
    let half = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
    // The table of sections comes last, so a file that was cut short lacks some of it.
    let sections_at = u64::from_le_bytes(*header[40..].first_chunk()?);
    if sections_at.checked_add(half(58) * half(60))? > file.len() as u64 {
        return None;
    }
    match half(18) {
        21 => Some("ppc64le"),
        62 => Some("x86_64"),
        183 => Some("aarch64"),
        243 => Some("riscv64"),
        258 => Some("loongarch64"),
        _ => None,
    }
}

pub struct Binaries {
    named: Vec<Binary>,
    /// Read on first use: a run on this machine alone uploads nothing.
    own: OnceLock<Result<Binary, InputError>>,
}

impl Binaries {
    pub fn new(paths: &[PathBuf]) -> Result<Self, InputError> {
        let named = paths.iter().map(|path| Binary::read(path)).collect::<Result<_, _>>()?;
        Ok(Self { named, own: OnceLock::new() })
    }

    /// The first for a CPU type is the one to use.
    pub fn all(&self) -> Result<Vec<&Binary>, HostFailure> {
        let own = self.own.get_or_init(|| Binary::read(Path::new(THIS_PROGRAM)));
        Ok(self.named.iter().chain([own.as_ref().map_err(own_fault)?]).collect())
    }
}
