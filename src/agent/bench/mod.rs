use crate::backend::Communicator;
use crate::protocol::bench::{Order, Reply};
use crate::protocol::{Fault, Membership};

/// What a rank keeps between orders.
#[derive(Default)]
pub struct Bench {}

impl Bench {
    pub fn obey(
        &mut self,
        _communicator: &mut dyn Communicator,
        _membership: &Membership,
        _order: Order,
    ) -> Result<Reply, Fault> {
        todo!()
    }
}
