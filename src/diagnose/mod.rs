//! From facts and measurements to plans and findings. Nothing here does any I/O.

mod conclusion;
mod evidence;
mod hosts;
mod inquiry;
mod interfaces;
mod link_findings;
mod placement;
mod ranks;
mod record;
mod topology;
mod trouble;

pub use conclusion::{Heading, conclude};
pub use evidence::{Care, LinkFault, Measurement};
pub use inquiry::Inquiry;
pub use placement::place;
pub use record::{Breakdown, RankFault, Record};
pub use topology::ring_of;
