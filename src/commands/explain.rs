use clap::Args;

use super::{Error, Status};

/// Find the root cause in job logs, or print the runbook entry for a code
#[derive(Args)]
pub struct Arguments {}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        todo!()
    }
}
