//! What a rank table needs from a host: its NPUs and their addresses, and a place for the file.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use clap::ValueEnum;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::{Deserialize, Serialize};

/// MindIE refuses a table with any other permission bit.
pub const TABLE_MODE: u32 = 0o640;

/// Paths are absolute, or start with `~/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    TakeCensus,
    Copy { stage: Stage, path: String, table: Parcel, may_replace: bool },
}

/// All hosts finish one before any starts the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// See that it could be written.
    Prepare,
    Write,
    /// Read it back, and compare it.
    Check,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    Census(Census),
    /// With the reason, if the stage failed.
    Copied(Result<(), String>),
}

/// A table, compressed so that a large one fits a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel(String);

impl Parcel {
    const MAX_BYTES: usize = 3 << 20;

    pub fn pack(text: &str) -> io::Result<Self> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(text.as_bytes())?;
        let packed =
            Some(BASE64.encode(encoder.finish()?)).filter(|it| it.len() <= Self::MAX_BYTES);
        packed
            .map(Self)
            .ok_or_else(|| io::Error::other("compressed, it is over the limit of 3 MiB"))
    }

    pub fn unpack(&self) -> io::Result<Vec<u8>> {
        let (packed, mut content) = (BASE64.decode(&self.0).map_err(io::Error::other)?, Vec::new());
        ZlibDecoder::new(&packed[..]).read_to_end(&mut content)?;
        Ok(content)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
pub enum Chip {
    #[value(name = "910")]
    Ascend910,
    #[value(name = "310p")]
    Ascend310P,
    #[value(alias = "910b")]
    A2,
    #[value(alias = "910c")]
    A3,
    #[value(name = "950", alias = "a5")]
    Ascend950,
    // Taken to have no limits, so that its own library says what it cannot do.
    #[value(skip)]
    Unknown,
}

impl Chip {
    pub const KNOWN: [Self; 5] =
        [Self::Ascend910, Self::Ascend310P, Self::A2, Self::A3, Self::Ascend950];
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.to_possible_value().map(|value| value.get_name().to_uppercase());
        f.write_str(name.as_deref().unwrap_or("an unknown chip"))
    }
}

/// A host's NPUs, read without opening any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Census {
    pub chip: Chip,
    /// By rising physical id. There is at least one.
    pub npus: Vec<Npu>,
    /// Devices that /etc/hccn.conf has addresses for, and the driver does not show.
    pub stored_only: Vec<usize>,
    /// Why the list is not the driver's own, if it is not.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Npu {
    pub physical: usize,
    /// Of its RoCE port.
    pub port: Live,
    /// On A3, of its virtual NIC in the super pod.
    pub vnic: Live,
    /// What /etc/hccn.conf has for the port.
    pub stored: Vec<IpAddr>,
    /// `None` if npu-smi does not tell, as on any chip but A3.
    pub seat: Option<Seat>,
}

impl Npu {
    /// An address in /etc/hccn.conf that the port is known not to have.
    pub fn stale(&self) -> Option<IpAddr> {
        let is_stale = |stored: &IpAddr| match &self.port {
            Live::Has(live) => !live.contains(stored),
            Live::Unset => true,
            Live::Unknown(_) => false,
        };
        self.stored.iter().copied().find(is_stale)
    }
}

/// What hccn_tool says of an address.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Live {
    /// IPv4 first.
    Has(Vec<IpAddr>),
    Unset,
    Unknown(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub sdid: u32,
    pub super_pod: Option<String>,
}
