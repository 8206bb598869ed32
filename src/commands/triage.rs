use clap::Args;

use super::cluster_test::TestArguments;
use super::{Error, Status};
use crate::cluster::LinkOptions;
use crate::diagnose::plan::Pattern;

/// Run preflight, init-check and the link tests, and give one verdict and the next step
///
/// All stages share one connection to each host. A host that one stage finds at fault is left out
/// of the later ones, which go on with the rest.
#[derive(Args)]
#[command(after_help = "\
Examples:
  commdiag triage --hosts 'node[01-16]'
  commdiag triage --hostfile hosts --env-script ~/venv/bin/activate
  commdiag triage --hostfile hosts --bundle ticket.tar.gz")]
pub struct Arguments {
    #[command(flatten)]
    pub(super) test: TestArguments,

    #[command(flatten)]
    links: LinkOptions,

    /// After the ring, give each rank this many partners on other hosts; 0 stops at the ring
    #[arg(
        long,
        value_name = "K",
        default_value_t = 16,
        conflicts_with = "suspect",
        help_heading = "Links"
    )]
    peers: u16,
}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        let pattern = match usize::from(self.peers) {
            0 => Pattern::Ring,
            peers => Pattern::Mesh { peers: Some(peers), seed: 0, cross_rail: false },
        };
        let (request, links) = self.test.plan_links(&self.links, pattern)?;
        self.test.run("triage", &request, |session| session.triage(links, self.test.crew.is_some()))
    }
}
