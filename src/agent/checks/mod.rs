//! Verified collectives, on any backend, and those of them that end a handshake.

mod checker;
mod terms;

pub use checker::Checker;

use crate::backend::{Call, Communicator, Outcome};
use crate::protocol::{Collective, Element, Fault, Membership, Reduction, Workload};

/// Some thirty full-size packets at any MTU, so that a path which drops or damages them is found.
const BROADCAST_BYTES: usize = 256 << 10;
const REDUCED_ELEMENTS: usize = 256;
/// Small, since a buffer holds one for every member.
const SHARE_BYTES: usize = 16;

/// Rounds an offset up to where both vendors' copy engines like a buffer to start.
pub fn aligned(offset: usize) -> usize {
    offset.next_multiple_of(512)
}

/// Gives the checks that could not run. Runs every collective before it reports wrong data, so
/// that one rank's bad data stalls no other rank.
pub fn verify(
    communicator: &mut dyn Communicator,
    of: &Membership,
    all_collectives: bool,
) -> Result<Vec<String>, Fault> {
    use Collective::*;
    use Element::{Bfloat16, Float32, Int8, Int32};
    // Enough for every member to have a turn, where a narrow type makes them take turns.
    let (root, reduced) = (of.root, REDUCED_ELEMENTS.max(of.size / 32));
    let always = [
        (Broadcast { root }, Int8, BROADCAST_BYTES),
        // A broadcast along a ring leaves out the link into its root.
        (Broadcast { root: (root + 1) % of.size }, Int8, BROADCAST_BYTES),
        (AllReduce, Int32, reduced),
        (AllReduce, Float32, reduced),
        (AllReduce, Bfloat16, reduced),
        (AllGather, Int8, SHARE_BYTES),
    ];
    let further = [
        (Reduce { root }, Int32, reduced),
        (ReduceScatter, Int32, SHARE_BYTES / Int32.bytes()),
        (AllToAll, Int8, SHARE_BYTES),
        (Ring, Int8, SHARE_BYTES),
    ];
    let second_buffer = aligned((SHARE_BYTES * of.size).max(reduced * Int32.bytes()));
    communicator.reserve(BROADCAST_BYTES.max(2 * second_buffer))?;

    let (mut skipped, mut wrong) = (Vec::new(), None);
    let checks = always.into_iter().chain(further.into_iter().filter(|_| all_collectives));
    for (collective, element, count) in checks {
        let workload = Workload { collective, element, reduction: Reduction::Sum };
        let is_in_place = matches!(collective, Broadcast { .. } | AllReduce);
        let call =
            Call { workload, count, input: 0, output: if is_in_place { 0 } else { second_buffer } };
        let mut checker = Checker::new(workload, of, count);
        checker.fill(communicator, &call)?;
        let outcome = communicator.enqueue(&call)?;
        communicator.finish(&collective.to_string())?;
        match outcome {
            Outcome::Ran => wrong = wrong.or(checker.judge(communicator, &call)?.first),
            Outcome::Unsupported(reason) => skipped.push(format!("{workload}: {reason}")),
            Outcome::Needless => {}
        }
    }
    wrong.map_or(Ok(skipped), Err)
}
