//! The command line: arguments in, report and exit status out.

mod bench;
mod cluster_test;
mod explain;
mod good_hosts;
mod output;
mod preflight;
mod rank_table;
mod report;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::cluster::{HandshakeOptions, InputError, LinkOptions, MeshOptions};
use crate::diagnose::plan::Pattern;
use crate::text::printable;
use crate::{agent, launch, process};
use cluster_test::TestArguments;

const EXIT_STATUSES: &str = "\
Exit status:
  0    no fault
  1    the cluster shows a fault
  2    commdiag could not do the job, or part of it went untested
  130  interrupted";

/// Find the faulty host, device or link in a cluster. The hosts need nothing but sshd.
#[derive(Parser)]
#[command(name = "commdiag", version, after_help = EXIT_STATUSES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start the ranks, form a communicator and move verified data; name the rank and phase that fail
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

    RankTable(rank_table::Arguments),

    Explain(explain::Arguments),

    Preflight(preflight::Arguments),

    Bench(bench::Arguments),

    Report(report::Arguments),

    #[command(hide = true)]
    Agent {
        folder: Option<PathBuf>,
    },

    #[command(hide = true)]
    Rank,
}

#[derive(Clone, Copy)]
enum Status {
    Clean = 0,
    Fault = 1,
    CouldNotDo = 2,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("cannot {0}: {1}")]
    Io(&'static str, io::Error),
}

pub fn run() -> ExitCode {
    if let Some(status) = launch::password::serve_as_helper() {
        return status;
    }
    let status = match Cli::parse().command {
        Command::InitCheck { test, handshake } => test.check_init(&handshake),
        Command::RingTest { test, links } => test.test_links("ring-test", &links, Pattern::Ring),
        Command::MeshTest { test, links, mesh: MeshOptions { peers, seed, cross_rail } } => test
            .test_links(
                "mesh-test",
                &links,
                Pattern::Mesh { peers: peers.map(usize::from), seed, cross_rail },
            ),
        Command::RankTable(arguments) => arguments.run(),
        Command::Explain(arguments) => arguments.run(),
        Command::Preflight(arguments) => arguments.run(),
        Command::Bench(arguments) => arguments.run(),
        Command::Report(arguments) => arguments.run(),
        Command::Agent { folder } => {
            // Back to where the login started, from the cache that the agent was run in.
            folder.map(std::env::set_current_dir);
            serve(agent::run)
        }
        Command::Rank => serve(agent::rank::run),
    };
    let status = status.unwrap_or_else(|error| {
        tell_user("error", &error.to_string());
        Status::CouldNotDo
    });
    ExitCode::from(status as u8)
}

fn serve(role: fn() -> io::Result<()>) -> Result<Status, Error> {
    process::name_this_process();
    role().map(|()| Status::Clean).map_err(|error| Error::Io("go on", error))
}

fn tell_user(kind: &str, message: &str) {
    writeln!(io::stderr(), "{kind}: {}", printable(message)).ok();
}
