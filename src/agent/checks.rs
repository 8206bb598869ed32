//! The verified transfers that end a handshake, on any backend.

use crate::backend::Communicator;
use crate::backend::payload::{self, POISON, compare};
use crate::protocol::{Fault, Membership};

/// Enough for several full-size packets at any MTU, so that a path which drops them is found.
const BROADCAST_BYTES: usize = 64 << 10;
const REDUCED_ELEMENTS: usize = 256;
const GATHERED_BYTES: usize = 16;

/// Runs every collective before judging any, so that one rank's bad data stalls no other rank.
pub fn verify(communicator: &mut dyn Communicator, of: &Membership) -> Result<(), Fault> {
    let seed = payload::seed(&of.id);

    let expected = payload::generate(seed, BROADCAST_BYTES);
    let mut data =
        if of.member == of.root { expected.clone() } else { vec![POISON; expected.len()] };
    communicator.broadcast(&mut data, of.root)?;
    let broadcast = compare("Broadcast", 0, &expected, &data);

    // Every member adds at least 1 to every element, so none can go missing unnoticed.
    let term = |member: usize, element: usize| 1 + ((member + 3 * element) % 61) as i32;
    let mut sums: Vec<i32> = (0..REDUCED_ELEMENTS).map(|i| term(of.member, i)).collect();
    communicator.all_reduce_sum(&mut sums)?;
    let expected: Vec<i32> =
        (0..REDUCED_ELEMENTS).map(|i| (0..of.size).map(|member| term(member, i)).sum()).collect();
    let reduce = payload::compare_elements("AllReduce", &expected, &sums);

    let expected = payload::generate(!seed, GATHERED_BYTES * of.size);
    let mut all = vec![POISON; expected.len()];
    communicator.all_gather(&expected[of.member * GATHERED_BYTES..][..GATHERED_BYTES], &mut all)?;
    broadcast.and(reduce).and(compare("AllGather", 0, &expected, &all))
}
