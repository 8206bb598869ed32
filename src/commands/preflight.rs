use clap::Args;

use super::{Error, Status};

/// Audit the hosts as a rank sees them, and compare them with each other
#[derive(Args)]
pub struct Arguments {}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        todo!()
    }
}
