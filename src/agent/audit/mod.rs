use crate::protocol::Fault;
use crate::protocol::audit::{Order, Reply};

/// What a rank keeps between orders.
#[derive(Default)]
pub struct Auditor {}

impl Auditor {
    pub fn obey(&mut self, _order: Order) -> Result<Reply, Fault> {
        todo!()
    }
}
