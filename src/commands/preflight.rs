use clap::Args;

use super::cluster_test::TestArguments;
use super::{Error, Status};
use crate::cluster::{LinkOptions, Request};

/// Audit the hosts as a rank sees them, and compare them with each other
///
/// It changes nothing, needs no root and uses no device, so it can run beside a job.
#[derive(Args)]
#[command(after_help = "\
Examples:
  commdiag preflight --hosts 'node[01-16]'
  commdiag preflight --hostfile hosts --env-script ~/venv/bin/activate
  commdiag preflight --hostfile hosts -x MASTER_ADDR=node01 --strict")]
pub struct Arguments {
    #[command(flatten)]
    pub(super) test: TestArguments,
}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        let request = Request::resolve(&self.test.cluster, &LinkOptions::default())?;
        self.test.run("preflight", &request, |session| session.preflight())
    }
}
