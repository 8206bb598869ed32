//! Finds the faulty host, device or link in a cluster. `docs/architecture.md` has the map.
//!
//! The controller's side is `commands` → `probe` → `launch`, the host's side is `agent` →
//! `backend`, and they meet only in `protocol`.

mod agent;
mod backend;
mod catalogue;
mod cluster;
mod commands;
mod destination;
mod diagnose;
mod files;
#[cfg(test)]
mod fuzz;
mod hostlist;
mod input;
mod launch;
mod machine;
mod probe;
mod process;
mod protocol;
mod rank_table;
mod report;
mod text;
mod units;

pub use commands::{command_line, run};
