//! Chooses the backend, numbers the ranks, and gives each its interface or accelerator.
//!
//! A host that cannot take part keeps its rank numbers, so that the others' do not shift.

mod accelerators;
pub mod interfaces;
pub mod inventory;
pub mod program;
mod tcp;

use std::collections::HashMap;

use super::Record;
use super::trouble::Trouble;
use crate::cluster::Request;
use crate::protocol::BackendKind;
use crate::report::{Action, Code};
use crate::units::{HostId, mode};
pub use accelerators::part as accelerator_part;
pub use tcp::seat as interface_seat;

/// If any host has accelerators, `tcp` is never chosen: it would pass a host whose driver is dead.
pub fn choose_backend(record: &mut Record, request: &Request) {
    let facts = record.hosts.iter().filter_map(|host| host.usable());
    let vendor = mode(facts.flat_map(|facts| &facts.accelerators).map(|device| device.vendor));
    record.backend =
        request.backend.or(vendor.map(|vendor| vendor.backend())).unwrap_or(BackendKind::Tcp);

    // A link between two names for one machine would pass whatever the state of its NIC.
    let mut machines: HashMap<String, String> = HashMap::new();
    for (id, host) in (0..).map(HostId).zip(&mut record.hosts) {
        let Some(machine) = host.usable().map(|facts| facts.network_stack.clone()) else {
            continue;
        };
        let first = machines.entry(machine).or_insert_with(|| host.target.host.name.clone());
        if *first != host.target.host.name {
            let what = format!("it is the same machine as {first}");
            let fix = "List it once, or mend the name or address that leads to the wrong machine.";
            record.troubles.push(
                Trouble::new(Code::HostIdentityConfusion, Action::Configure, what, fix)
                    .on(id, Vec::new()),
            );
            host.left_out = true;
        }
    }
}

pub fn place(record: &mut Record, request: &Request) {
    record.ranks.clear();
    match record.backend {
        BackendKind::Tcp => tcp::place(record, request),
        BackendKind::Nccl | BackendKind::Hccl => {
            inventory::compare_libraries(record);
            // An audit has counted them, and may know why some are missing.
            if !record.audit.is_wanted {
                record.troubles.extend(inventory::count_troubles(record));
            }
            accelerators::place(record, request);
        }
    }
}
