//! The command line: arguments in, report and exit status out.

mod bench;
mod bundle;
mod cluster_test;
mod completions;
mod explain;
#[cfg(test)]
mod fuzz;
mod good_hosts;
mod help;
mod launch;
mod output;
mod preflight;
mod rank_table;
mod report;
mod triage;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::cluster::job::Job;
use crate::cluster::{HandshakeOptions, LinkOptions, MeshOptions};
use crate::diagnose::plan::Pattern;
use crate::input::InputError;
use crate::launch::crew::{self, Crew};
use crate::launch::password;
use crate::text::printable;
use crate::{agent, process};
use cluster_test::TestArguments;

/// Find the faulty host, device or link in a GPU or NPU cluster
///
/// commdiag tests NCCL, HCCL, or the TCP network under them. Run it on one machine: it logs in to
/// the hosts, copies itself there, and says what is at fault and what to do about it. The hosts
/// need only sshd, and nothing needs root or stays running.
#[derive(Parser)]
#[command(
    name = "commdiag",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  commdiag ring-test
  commdiag triage --hosts 'node[01-16]'
  commdiag mesh-test --hosts 'node[01-16]' --output run.html
  commdiag explain slurm-1234.out
  commdiag help ring-test"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Triage(triage::Arguments),

    /// Start the ranks, form a communicator and move verified data; name the rank and phase that fail
    ///
    /// Use it when a job hangs or fails as it starts. Each phase has a deadline, so a hang becomes
    /// a finding, and the rank that caused it is told apart from those that only waited.
    #[command(after_help = "\
Examples:
  commdiag init-check --hosts 'node[01-16]'
  commdiag init-check --hostfile hosts --env-script /opt/set_env.sh")]
    InitCheck {
        #[command(flatten)]
        test: TestArguments,
        #[command(flatten)]
        handshake: HandshakeOptions,
    },

    /// Measure bandwidth and latency of each ring link, in each direction
    ///
    /// Each rank is paired with its neighbours, so the number of rounds does not grow with the
    /// cluster. A link that is slower than similar ones is measured again, and its ends are tried
    /// with healthy partners, to tell a faulty host or device from a faulty link.
    #[command(after_help = "\
Examples:
  commdiag ring-test
  commdiag ring-test --hosts 'node[01-16]' --iface data0 --streams 4")]
    RingTest {
        #[command(flatten)]
        test: TestArguments,
        #[command(flatten)]
        links: LinkOptions,
    },

    /// Measure all pairs, or some partners of each rank, and draw them as a heat map
    ///
    /// It takes longer than ring-test, and also finds the faults that lie between two particular
    /// hosts, racks or switches. On a large cluster, --peers keeps it short.
    #[command(after_help = "\
Examples:
  commdiag mesh-test --hosts 'node[01-16]' --iface data0
  commdiag mesh-test --hostfile hosts --peers 8 --good-hosts good.txt")]
    MeshTest {
        #[command(flatten)]
        test: TestArguments,
        #[command(flatten)]
        links: LinkOptions,
        #[command(flatten)]
        mesh: MeshOptions,
    },

    Bench(bench::Arguments),

    Preflight(preflight::Arguments),

    Explain(explain::Arguments),

    Launch(launch::Arguments),

    RankTable(rank_table::Arguments),

    Report(report::Arguments),

    Completions(completions::Arguments),

    #[command(hide = true)]
    Agent {
        folder: Option<PathBuf>,
    },

    #[command(hide = true)]
    Rank,

    #[command(hide = true)]
    Mpi,
}

#[derive(Clone, Copy)]
enum Status {
    Clean,
    Fault,
    CouldNotDo,
    Interrupted,
    /// That of the user's program.
    OfProgram(u8),
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("cannot {0}: {1}")]
    Io(&'static str, io::Error),
}

/// Every command and flag with its help, which the man pages and completions are made from.
pub fn command_line() -> clap::Command {
    help::with_exit_statuses(Cli::command())
}

pub fn run() -> ExitCode {
    if let Some(status) = password::serve_as_helper() {
        return status;
    }
    let parsed = Cli::from_arg_matches_mut(&mut command_line().get_matches());
    let mut command = parsed.unwrap_or_else(|error| error.exit()).command;
    let status = match command.test_arguments().map(join_job).unwrap_or(Ok(Part::Alone)) {
        Ok(Part::Alone) => settle(command.run()),
        Ok(Part::Controller(crew)) => {
            let status = settle(command.run());
            crew.dismiss(status);
            status
        }
        Ok(Part::Done(status)) => status,
        Err(error) => settle(Err(error)),
    };
    ExitCode::from(status)
}

fn settle(outcome: Result<Status, Error>) -> u8 {
    match outcome {
        Ok(Status::Clean) => 0,
        Ok(Status::Fault) => 1,
        Ok(Status::CouldNotDo) => 2,
        Ok(Status::Interrupted) => 130,
        Ok(Status::OfProgram(status)) => status,
        Err(error) => {
            tell_user("error", &error.to_string());
            settle(Ok(Status::CouldNotDo))
        }
    }
}

/// This process's part, where a launcher may have started many.
enum Part {
    Alone,
    Controller(Arc<Crew>),
    Done(u8),
}

fn join_job((test, unbinds): (&mut TestArguments, bool)) -> Result<Part, Error> {
    let Some(job) = Job::detect(&test.cluster)? else { return Ok(Part::Alone) };
    if job.rank > 0 {
        return Ok(Part::Done(crew::attend(&job, unbinds).unwrap_or_else(|problem| {
            tell_user(
                "error",
                &format!("rank {} on {}: {problem}", job.rank, crate::machine::name()),
            );
            crew::let_others_finish(&job);
            settle(Ok(Status::Fault))
        })));
    }
    let crew = Arc::new(Crew::gather(&job, unbinds)?);
    (test.cluster.gathered, test.crew) = (crew.hosts.clone(), Some(Arc::clone(&crew)));
    Ok(Part::Controller(crew))
}

impl Command {
    /// For a test of the cluster: its arguments, and whether its ranks may leave the CPUs that a
    /// launcher bound them to.
    fn test_arguments(&mut self) -> Option<(&mut TestArguments, bool)> {
        match self {
            Self::InitCheck { test, .. }
            | Self::RingTest { test, .. }
            | Self::MeshTest { test, .. } => Some((test, true)),
            Self::Triage(arguments) => Some((&mut arguments.test, true)),
            Self::Bench(arguments) => Some((&mut arguments.test, true)),
            // How a launcher binds its processes is among the things to be audited.
            Self::Preflight(arguments) => Some((&mut arguments.test, false)),
            _ => None,
        }
    }

    fn run(self) -> Result<Status, Error> {
        match self {
            Self::InitCheck { test, handshake } => test.check_init(&handshake),
            Self::RingTest { test, links } => test.test_links("ring-test", &links, Pattern::Ring),
            Self::MeshTest { test, links, mesh: MeshOptions { peers, seed, cross_rail } } => test
                .test_links(
                    "mesh-test",
                    &links,
                    Pattern::Mesh { peers: peers.map(usize::from), seed, cross_rail },
                ),
            Self::RankTable(arguments) => arguments.run(),
            Self::Explain(arguments) => arguments.run(),
            Self::Preflight(arguments) => arguments.run(),
            Self::Triage(arguments) => arguments.run(),
            Self::Bench(arguments) => arguments.run(),
            Self::Report(arguments) => arguments.run(),
            Self::Completions(arguments) => arguments.run(),
            Self::Agent { folder } => {
                // Back to where the login started, from the cache that the agent was run in.
                folder.map(std::env::set_current_dir);
                serve(agent::run)
            }
            Self::Rank => serve(agent::rank::run),
            Self::Mpi => serve(agent::mpi::run),
            Self::Launch(arguments) => arguments.run(),
        }
    }
}

fn serve(role: fn() -> io::Result<()>) -> Result<Status, Error> {
    process::name_this_process();
    role().map(|()| Status::Clean).map_err(|error| Error::Io("go on", error))
}

fn tell_user(kind: &str, message: &str) {
    writeln!(io::stderr(), "{kind}: {}", printable(message)).ok();
}
