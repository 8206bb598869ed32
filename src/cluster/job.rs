//! Recognises that mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank.

use std::io::IsTerminal;
use std::net::IpAddr;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;

use super::allocation::variable;
use super::request::own_choices;
use super::{ClusterOptions, LauncherChoice};
use crate::hostlist::{self, Host, MAX_HOSTS, parse_port};
use crate::input::InputError;
use crate::text::excerpt;

const MOST_PROCESSES: usize = 16 * MAX_HOSTS;
/// Below the kernel's range for outgoing connections, and below PyTorch's 29500.
const DERIVED_PORTS: Range<u32> = 20_000..29_000;
const PATIENCE: Duration = Duration::from_secs(20);
/// Pods are scheduled one by one, and each may have to pull its image.
const PATIENCE_WITH_PODS: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Starter {
    Torchrun,
    OpenMpi,
    Hydra,
    Srun,
    IndexedJob,
    /// Only where the user says so.
    Other,
}

struct Signature {
    starter: Starter,
    rank: &'static str,
    size: &'static str,
    /// One of these must be set too. People export ranks and sizes, but not these.
    marks: &'static [&'static str],
    /// What tells this job from another.
    id: &'static [&'static str],
}

/// Innermost first: srun starts mpirun's daemons, and either may start torchrun.
const SIGNATURES: [Signature; 6] = [
    Signature {
        starter: Starter::Torchrun,
        rank: "RANK",
        size: "WORLD_SIZE",
        marks: &["TORCHELASTIC_RUN_ID"],
        id: &["TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"],
    },
    Signature {
        starter: Starter::OpenMpi,
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        marks: &["PMIX_NAMESPACE"],
        id: &["PMIX_NAMESPACE"],
    },
    Signature {
        starter: Starter::Hydra,
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        marks: &["MPI_LOCALRANKID"],
        id: &["SLURM_JOB_ID", "PBS_JOBID"],
    },
    Signature {
        starter: Starter::Srun,
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        marks: &["SLURM_STEP_NODELIST"],
        id: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
    Signature {
        starter: Starter::IndexedJob,
        rank: "JOB_COMPLETION_INDEX",
        size: "WORLD_SIZE",
        marks: &["MASTER_ADDR"],
        id: &["MASTER_PORT"],
    },
    Signature {
        starter: Starter::Other,
        rank: "RANK",
        size: "WORLD_SIZE",
        marks: &[],
        id: &["MASTER_PORT"],
    },
];

/// Where the others find rank 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Venue {
    /// Any of its names or addresses.
    Address(Vec<String>, Option<u16>),
    Folder(PathBuf),
    Mpi,
}

pub fn parse_venue(text: &str) -> Result<Venue, String> {
    if text == "mpi" {
        return Ok(Venue::Mpi);
    }
    if text.contains('/') || text == "." {
        return Ok(Venue::Folder(text.into()));
    }
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if text.parse::<IpAddr>().is_err() && !text.ends_with(']') => {
            (host, Some(parse_port(port)?))
        }
        _ => (text, None),
    };
    Ok(Venue::Address(vec![Host::named(host.trim_matches(['[', ']']))?.name], port))
}

#[derive(Clone, Debug)]
pub struct Job {
    pub starter: Starter,
    pub rank: usize,
    pub size: usize,
    pub id: String,
    pub venue: Venue,
    /// How long the processes wait for each other.
    pub patience: Duration,
    /// This host's name, where the starter has one of its own for it.
    pub host: Option<String>,
    /// All hosts, where the starter tells.
    pub hosts: Vec<Host>,
}

impl Signature {
    fn is_present(&self) -> bool {
        variable(self.rank).and(variable(self.size)).is_some()
    }

    /// Whether the starter ran this very command, rather than a shell that someone types into.
    fn is_convincing(&self) -> bool {
        // torchrun hands its own terminal on.
        let is_typed = self.starter != Starter::Torchrun && std::io::stdin().is_terminal();
        let is_marked = self.marks.iter().any(|mark| variable(mark).is_some());
        is_marked
            && !is_typed
            && variable("SLURM_PTY_PORT").is_none_or(|_| self.starter != Starter::Srun)
    }
}

fn number(name: &str, range: Range<usize>) -> Result<usize, InputError> {
    let text = variable(name).unwrap_or_default();
    text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        let cause = format!(
            "'{}' is not a number from {} to {}",
            excerpt(&text, 40),
            range.start,
            range.end - 1
        );
        InputError::new(name, cause)
    })
}

impl Job {
    pub fn detect(flags: &ClusterOptions) -> Result<Option<Self>, InputError> {
        let present = || SIGNATURES.iter().filter(|signature| signature.is_present());
        let is_asked_for = flags.launcher == Some(LauncherChoice::External) || flags.meet.is_some();
        if present().next().is_none() && !is_asked_for {
            return Ok(None);
        }
        let (names_hosts, launcher, timeout) = own_choices(flags)?;
        let convincing = present().find(|signature| signature.is_convincing());
        let signature = if is_asked_for || launcher == LauncherChoice::External {
            let refuse = |cause| {
                InputError::new(
                    if flags.meet.is_some() { "--meet" } else { "--launcher external" },
                    cause,
                )
            };
            if names_hosts || !matches!(launcher, LauncherChoice::Auto | LauncherChoice::External) {
                return Err(refuse(
                    "the hosts are those that the processes were started on; name no others, and no launcher",
                ));
            }
            let plain = present().find(|signature| signature.starter == Starter::Other);
            convincing.or(plain).or(present().next()).ok_or_else(|| {
                refuse("no rank is set: start it with mpirun, srun or torchrun, or set RANK and WORLD_SIZE")
            })?
        } else {
            let is_alone = |it: &&Signature| variable(it.size).as_deref() == Some("1");
            match convincing.filter(|it| !is_alone(it)) {
                Some(signature) if !names_hosts && launcher == LauncherChoice::Auto => signature,
                _ => return Ok(None),
            }
        };
        Self::read(signature, flags.meet.clone(), timeout).map(Some)
    }

    fn read(
        signature: &Signature,
        venue: Option<Venue>,
        timeout: Option<Duration>,
    ) -> Result<Self, InputError> {
        let starter = signature.starter;
        let size = number(signature.size, 1..MOST_PROCESSES + 1)?;
        let steps_hosts = variable("SLURM_STEP_NODELIST").filter(|_| starter == Starter::Srun);
        let hosts = hostlist::parse(&steps_hosts.unwrap_or_default());
        let hosts = hosts.map_err(|cause| InputError::new("SLURM_STEP_NODELIST", cause))?;
        let master = variable("MASTER_ADDR");
        let venue = match (venue, starter) {
            (Some(venue), _) => venue,
            (None, Starter::OpenMpi | Starter::Hydra) => Venue::Mpi,
            // A node's name in Slurm need not resolve.
            (None, Starter::Srun) => Venue::Address(
                hosts.first().map(|it| it.name.clone()).into_iter().chain(master).collect(),
                None,
            ),
            (None, _) => {
                let cause = "it is not set; give rank 0's address there, or with --meet";
                let master = master.ok_or_else(|| InputError::new("MASTER_ADDR", cause))?;
                // torchrun holds its MASTER_PORT itself.
                let port = variable("MASTER_PORT").filter(|_| starter != Starter::Torchrun);
                let port = port.map(|port| parse_port(&port)).transpose();
                Venue::Address(
                    vec![master],
                    port.map_err(|cause| InputError::new("MASTER_PORT", cause))?,
                )
            }
        };
        let has_pods = matches!(starter, Starter::IndexedJob | Starter::Other);
        Ok(Self {
            starter,
            rank: number(signature.rank, 0..size)?,
            size,
            id: signature.id.iter().flat_map(|name| variable(name)).join(" "),
            venue,
            patience: timeout.unwrap_or(if has_pods { PATIENCE_WITH_PODS } else { PATIENCE }),
            host: variable("SLURMD_NODENAME").filter(|_| starter == Starter::Srun),
            hosts,
        })
    }

    /// The same in all its processes, and most likely in no other job's.
    pub fn number(&self) -> u32 {
        let id = format!("{} {}", self.size, self.id);
        crc::Crc::<u32>::new(&crc::CRC_32_CKSUM).checksum(id.as_bytes())
    }

    pub fn derived_port(&self) -> u16 {
        (DERIVED_PORTS.start + self.number() % DERIVED_PORTS.len() as u32) as u16
    }
}
