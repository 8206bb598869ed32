//! From facts and measurements to plans and findings. Nothing here does any I/O.

pub mod baseline;
pub mod bench;
pub mod bootstrap;
mod conclusion;
mod counters;
pub mod crew;
mod hardware;
mod hosts;
mod links;
pub mod logs;
mod naming;
mod placement;
pub mod plan;
pub mod preflight;
mod ranks;
mod record;
mod topology;
pub mod triage;
mod trouble;
pub mod variables;

pub use conclusion::{Heading, conclude};
pub use links::{Inquiry, LinkFault, LinkResults, Measurement, Observation, Order, Probe, Round};
pub use placement::{choose_backend, interfaces, place, program};
pub use ranks::{describe as describe_fault, fault_lines as rank_fault_lines, survey_trouble};
pub use record::{Breakdown, RankFault, RankRecord, Record};
pub use topology::groups;
