//! Screen, confirm, locate: what to measure next, and what the measurements mean.
//!
//! `trial` → `reading` → `evidence` → `sides` → `causes`, each summing up the one before.
//! `planner` and `locator` ask for what those lack, and `findings` puts the causes into words.

mod causes;
mod evidence;
mod findings;
mod flaps;
mod inquiry;
mod locator;
mod planner;
mod reading;
mod results;
mod sides;
#[cfg(test)]
mod simulation;
mod trial;
mod warnings;
mod wording;

pub use inquiry::{Inquiry, Round};
pub use results::LinkResults;
pub use trial::{LinkFault, Measurement, Observation, Order, Probe};
