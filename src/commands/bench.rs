use clap::Args;

use super::{Error, Status};

/// Time a collective over a range of sizes, as nccl-tests and hccl_test do
#[derive(Args)]
pub struct Arguments {}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        todo!()
    }
}
