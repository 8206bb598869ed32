//! What Linux says about accelerators, whoever made them.

pub mod pci;
pub mod rdma;
pub mod tool;
pub mod users;

use std::env;

use crate::protocol::{Vendor, devices_listed};

/// `NAME=value`, if the variable is set.
pub fn assignment(variable: &str) -> Option<String> {
    env::var(variable).ok().map(|value| format!("{variable}={value}"))
}

/// The visible-devices variable, unless it lists every device on the bus, as Slurm's often does.
/// A device that is then missing was not hidden on purpose.
pub fn hiding(vendor: Vendor) -> Option<String> {
    let on_bus = pci::Function::accelerators(vendor).len();
    let variable = assignment(vendor.backend().visible_devices());
    variable.filter(|it| !(1..=devices_listed(it)).contains(&on_bus))
}
