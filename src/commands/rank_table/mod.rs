use clap::Args;

use super::{Error, Status};

/// Generate, validate, show, convert and merge Ascend rank tables
#[derive(Args)]
pub struct Arguments {}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        todo!()
    }
}
