//! The flags that say how to test: links, the mesh, and the handshake.

use std::time::Duration;

use clap::{Args, ValueEnum};

use super::limits::{parse_bandwidth, parse_latency, parse_tolerance};
use super::options::parse_timeout;
use crate::text::excerpt;
use crate::units::Bandwidth;

const MAX_STREAMS: usize = 64;

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Links")]
pub struct LinkOptions {
    /// TCP streams for each link, for NICs that one flow cannot fill [default: 1]
    #[arg(long, value_name = "N", value_parser = parse_streams)]
    pub streams: Option<usize>,

    /// How much slower than similar links a link may be, in percent [default: 15]
    #[arg(long, value_name = "PERCENT", value_parser = parse_tolerance)]
    pub tolerance: Option<f64>,

    /// The least that any link must reach, such as 90Gbit/s or 20GB/s
    #[arg(long, value_name = "RATE", value_parser = parse_bandwidth)]
    pub min_bandwidth: Option<Bandwidth>,

    /// The most that any link's one-way latency may be, such as 50us
    #[arg(long, value_name = "TIME", value_parser = parse_latency)]
    pub max_latency: Option<Duration>,

    /// Repeat the test for this long, to catch links that flap
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    pub duration: Option<Duration>,

    /// Test this host against every other, and the others only in a ring
    #[arg(long, value_name = "HOST")]
    pub suspect: Option<String>,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Mesh")]
pub struct MeshOptions {
    /// Give each rank this many partners on other hosts, rather than all
    #[arg(long, value_name = "K", conflicts_with = "suspect", value_parser = clap::value_parser!(u16).range(1..))]
    pub peers: Option<u16>,

    /// Seed for the choice of partners
    #[arg(long, value_name = "N", default_value_t = 0, requires = "peers")]
    pub seed: u64,

    /// Also pair each rank with the other rails of the next host
    #[arg(long)]
    pub cross_rail: bool,
}

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Handshake")]
pub struct HandshakeOptions {
    /// How the ranks find each other [default: rank-table with --rank-table on HCCL, else control]
    #[arg(long, value_name = "METHOD")]
    pub rendezvous: Option<Rendezvous>,

    /// The shared folder for --rendezvous file [default: the current one]
    #[arg(long, value_name = "PATH")]
    pub rendezvous_path: Option<String>,

    /// The rank that makes the communicator's unique id
    #[arg(long, value_name = "RANK", default_value_t = 0)]
    pub root: usize,

    /// More communicators to keep alive beside the world's: tp=8 is each 8 ranks in a row, and
    /// dp=4/8 is 4 ranks that are 8 apart
    #[arg(long, value_name = "NAME=SIZE[/STRIDE]", value_delimiter = ',', value_parser = parse_grouping)]
    pub groups: Vec<Grouping>,

    /// Also verify Reduce, ReduceScatter, AlltoAll and Send/Recv
    #[arg(long)]
    pub all_collectives: bool,

    /// After a rank fails, the others try again, even if their devices must cool down first.
    #[arg(skip)]
    pub waits_for_devices: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Rendezvous {
    /// The id travels through commdiag
    Control,
    /// Through a file in a folder that all hosts share
    File,
    /// Through shared memory, in one communicator for each host
    Shm,
    /// HCCL reads the rank table, which is copied to each host
    RankTable,
    /// Through MPI_Bcast, where mpirun has started commdiag
    Mpi,
}

#[derive(Clone, Debug)]
pub struct Grouping {
    pub name: String,
    pub size: usize,
    pub stride: usize,
}

pub fn parse_streams(text: &str) -> Result<usize, String> {
    let streams = text.parse().ok().filter(|streams| (1..=MAX_STREAMS).contains(streams));
    streams
        .ok_or_else(|| format!("'{}' is not a number from 1 to {MAX_STREAMS}", excerpt(text, 60)))
}

fn parse_grouping(text: &str) -> Result<Grouping, String> {
    let (name, shape) = text.split_once('=').unwrap_or(("group", text));
    let (size, stride) = shape.split_once('/').unwrap_or((shape, "1"));
    let is_plain =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match (size.parse::<u16>(), stride.parse::<u16>()) {
        (Ok(size @ 2..), Ok(stride @ 1..)) if is_plain => {
            Ok(Grouping { name: name.to_owned(), size: size.into(), stride: stride.into() })
        }
        _ => Err(format!(
            "'{}' is not a group of 2 or more, such as tp=8 or dp=4/8",
            excerpt(text, 60)
        )),
    }
}
