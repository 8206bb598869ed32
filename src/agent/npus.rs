use crate::protocol::Fault;
use crate::protocol::npus::{Order, Reply};

pub fn obey(_order: Order) -> Result<Reply, Fault> {
    todo!()
}
