//! Ascend rank tables: dialects, rules and generation. Nothing here uses the network.
//!
//! Text becomes a `json` tree with positions, which `layout` sees as servers and devices in any
//! dialect. `check` holds that to each `rule`. What is written goes through the owned `Table`.

mod check;
pub mod description;
mod dialect;
mod excerpts;
mod fault;
pub mod generate;
mod hosts;
mod json;
mod key;
mod layout;
mod live;
mod merge;
mod parse;
mod position;
mod review;
mod rows;
mod rule;
mod source;
mod table;
#[cfg(test)]
mod tests;

pub use dialect::Dialect;
pub use hosts::{RankTable, Server, hosts_of};
pub use layout::{CloudOrder, Layout};
pub use live::LiveHost;
pub use merge::{merge, merge_ranks};
pub use review::{Options, Reader, Review, name_fault, review};
pub use rows::Row;
pub use source::Source;
pub use table::{Form, Table, pretty};
