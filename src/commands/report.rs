use clap::Args;

use super::{Error, Status};

/// Render a saved report again, or compare it with an earlier one
#[derive(Args)]
pub struct Arguments {}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        todo!()
    }
}
