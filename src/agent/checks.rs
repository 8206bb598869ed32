//! The verified transfers that end a handshake, on any backend.

use std::ops::Range;

use crate::backend::payload::{self, POISON};
use crate::backend::{Collective, Communicator, Element, Outcome};
use crate::protocol::{Fault, Member, Membership};

/// Some thirty full-size packets at any MTU, so that a path which drops or damages them is found.
const BROADCAST_BYTES: usize = 256 << 10;
const REDUCED_ELEMENTS: usize = 256;
/// Small, since a buffer holds one for every member.
const SHARE_BYTES: usize = 16;

/// Gives the checks that could not run. Runs every collective before it reports wrong data, so
/// that one rank's bad data stalls no other rank.
pub fn verify(
    communicator: &mut dyn Communicator,
    of: &Membership,
    all_collectives: bool,
) -> Result<Vec<String>, Fault> {
    let mut checks = Checks { communicator, of, skipped: Vec::new(), wrong: None };
    checks.broadcast()?;
    for element in [Element::Int32, Element::Float32, Element::Bfloat16] {
        checks.sum(Collective::AllReduce, element)?;
    }
    checks.all_gather()?;
    if all_collectives {
        checks.sum(Collective::Reduce { root: of.root }, Element::Int32)?;
        checks.sum(Collective::ReduceScatter, Element::Int32)?;
        checks.all_to_all()?;
        checks.ring()?;
    }
    checks.wrong.map_or(Ok(checks.skipped), Err)
}

struct Checks<'a> {
    communicator: &'a mut dyn Communicator,
    of: &'a Membership,
    skipped: Vec<String>,
    wrong: Option<Fault>,
}

impl Checks<'_> {
    fn check(
        &mut self,
        collective: Collective,
        element: Element,
        input: &[u8],
        judge: impl FnOnce(&str, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let what = match element {
            Element::Byte => collective.to_string(),
            _ => format!("{collective} of {element}"),
        };
        let share = collective.share(input.len(), self.of.size);
        let mut output = vec![POISON; collective.sizes(share, self.of.size).1];
        match self.communicator.run(collective, element, input, &mut output)? {
            Outcome::Ran => self.wrong = self.wrong.take().or(judge(&what, &output).err()),
            Outcome::Unsupported(reason) => self.skipped.push(format!("{what}: {reason}")),
            Outcome::Needless => {}
        }
        Ok(())
    }

    fn broadcast(&mut self) -> Result<(), Fault> {
        let Membership { seed, member, root, .. } = *self.of;
        let expected = payload::generate(seed, BROADCAST_BYTES);
        let input = if member == root { expected.clone() } else { vec![POISON; expected.len()] };
        self.check(Collective::Broadcast { root }, Element::Byte, &input, |what, output| {
            payload::compare(what, 0, &expected, output)
        })
    }

    fn sum(&mut self, collective: Collective, element: Element) -> Result<(), Fault> {
        let Membership { member, size, .. } = *self.of;
        let terms = Terms::new(element, size);
        let share = SHARE_BYTES / element.bytes();
        let whole = REDUCED_ELEMENTS.max(terms.teams);
        let (length, received) = match collective {
            Collective::ReduceScatter => (share * size, member * share..(member + 1) * share),
            Collective::Reduce { root } if root != member => (whole, 0..0),
            _ => (whole, 0..whole),
        };
        let input = element.encode((0..length).map(|at| terms.of(member, at)));
        let expected: Vec<f64> = terms.sums(received).map(|sum| sum as f64).collect();
        self.check(collective, element, &input, |what, output| {
            payload::compare_elements(what, &expected, &element.decode(output))
        })
    }

    fn all_gather(&mut self) -> Result<(), Fault> {
        let of = self.of;
        let share = |from| message(of, 1, from, from);
        self.check_shares(Collective::AllGather, &share(of.member), 0..of.size, share)
    }

    fn all_to_all(&mut self) -> Result<(), Fault> {
        let of = self.of;
        let input: Vec<u8> = (0..of.size).flat_map(|to| message(of, 2, of.member, to)).collect();
        let share = |from| message(of, 2, from, of.member);
        self.check_shares(Collective::AllToAll, &input, 0..of.size, share)
    }

    fn ring(&mut self) -> Result<(), Fault> {
        let of = self.of;
        let before = (of.member + of.size - 1) % of.size;
        let share = |from| message(of, 3, from, from);
        self.check_shares(Collective::Ring, &share(of.member), before..before + 1, share)
    }

    /// The output must hold the `share` of each of `senders`. A wrong one names its sender.
    fn check_shares(
        &mut self,
        collective: Collective,
        input: &[u8],
        senders: Range<Member>,
        share: impl Fn(Member) -> Vec<u8>,
    ) -> Result<(), Fault> {
        self.check(collective, Element::Byte, input, |what, output| {
            senders.zip(output.chunks(SHARE_BYTES)).enumerate().try_for_each(
                |(slot, (from, got))| {
                    let offset = (slot * SHARE_BYTES) as u64;
                    payload::compare(what, offset, &share(from), got)
                        .map_err(|fault| fault.with(from))
                },
            )
        })
    }
}

/// Differs for each communicator, check, sender and receiver.
fn message(of: &Membership, check: u64, from: Member, to: Member) -> Vec<u8> {
    payload::generate(of.seed ^ check << 60 ^ (from as u64) << 30 ^ to as u64, SHARE_BYTES)
}

/// Whole numbers whose sums are exact in any order, at any number of members. Where the type is
/// too narrow for all members to add to one element, they take turns in teams.
struct Terms {
    members: usize,
    largest: usize,
    teams: usize,
}

impl Terms {
    fn new(element: Element, members: usize) -> Self {
        let largest = (element.exact_up_to() / members.max(1)).clamp(4, 61);
        Self { members, largest, teams: members.div_ceil(element.exact_up_to() / largest).max(1) }
    }

    /// At least 1 on a member's turn, so that none can go missing unnoticed.
    fn of(&self, member: Member, at: usize) -> usize {
        if member % self.teams == at % self.teams {
            1 + (member + 3 * at) % self.largest
        } else {
            0
        }
    }

    fn sums(&self, elements: Range<usize>) -> impl Iterator<Item = usize> {
        elements.map(|at| (0..self.members).map(|member| self.of(member, at)).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bf16_sums_are_exact_and_miss_no_member_at_any_size() {
        for members in [1, 2, 5, 64, 65, 1000, 20_000] {
            let (element, terms) = (Element::Bfloat16, Terms::new(Element::Bfloat16, members));
            let length = REDUCED_ELEMENTS.max(terms.teams);
            for sum in terms.sums(0..length) {
                assert!(sum <= element.exact_up_to());
                assert_eq!(element.decode(&element.encode([sum])), [sum as f64]);
            }
            assert!((0..members).all(|member| (0..length).any(|at| terms.of(member, at) > 0)));
        }
    }
}
