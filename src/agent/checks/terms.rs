//! Inputs whose reduction is exact in their type, in any order and at any number of members.

use crate::protocol::{Element, Member, Reduction};

pub struct Terms {
    element: Element,
    reduction: Reduction,
    members: usize,
    /// Of a sum's terms.
    largest: usize,
    /// Where the type is too narrow for all members to add to one element, they take turns.
    teams: usize,
}

/// A number below `end` that shows no pattern in `at` or in `kind`.
fn scatter(at: usize, kind: usize, end: usize) -> usize {
    fastrand::Rng::with_seed((at as u64) << 32 | kind as u64).u32(..) as usize % end
}

impl Terms {
    pub fn new(element: Element, reduction: Reduction, members: usize) -> Self {
        let largest = (element.exact_up_to() / members).clamp(4, 61);
        let teams = members.div_ceil(element.exact_up_to() / largest);
        Self { element, reduction, members, largest, teams }
    }

    /// The elements that it takes for every member to have had its turn.
    pub fn round(&self) -> usize {
        match self.reduction {
            Reduction::Sum => self.teams,
            Reduction::Avg if !self.element.is_float() => self.teams,
            _ => self.members,
        }
    }

    /// Each member decides some elements, so that none can go missing unnoticed.
    pub fn of(&self, member: Member, at: usize) -> f64 {
        let has_turn = |turn: usize| (at + turn) % self.members == member;
        let term = match self.reduction {
            // NCCL scales by a rounded 1/n before it adds. Only for one power of two is that the
            // same as dividing afterwards, and only for 1 once 1/n is subnormal in fp16.
            Reduction::Avg if self.element.is_float() => {
                let powers = if self.members > 1 << 14 { 1 } else { 8 };
                usize::from(has_turn(0)) << scatter(at, 0, powers)
            }
            Reduction::Sum | Reduction::Avg if member % self.teams != at % self.teams => 0,
            Reduction::Sum | Reduction::Avg => 1 + scatter(at, member, self.largest),
            // Three factors of at most 5, which even int8 holds.
            Reduction::Prod => {
                (0..3).filter(|&turn| has_turn(turn)).map(|it| 2 + scatter(at, it, 4)).product()
            }
            Reduction::Max => 1 + scatter(at, member, 63) + 63 * usize::from(has_turn(0)),
            Reduction::Min => 1 + scatter(at, member, 63) + 63 * usize::from(!has_turn(0)),
        };
        term as f64
    }

    pub fn result(&self, at: usize) -> f64 {
        let terms = (0..self.members).map(|member| self.of(member, at));
        match self.reduction {
            Reduction::Sum => terms.sum(),
            Reduction::Avg => terms.sum::<f64>() / self.members as f64,
            Reduction::Prod => terms.product(),
            Reduction::Max => terms.fold(f64::MIN, f64::max),
            Reduction::Min => terms.fold(f64::MAX, f64::min),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use itertools::iproduct;

    use super::*;

    /// Reduces in the type's own arithmetic, with the members in this order.
    fn reduce(terms: &Terms, at: usize, members: impl Iterator<Item = Member>) -> Vec<u8> {
        let Terms { element, reduction, .. } = *terms;
        let mut inputs = members.map(|member| element.encode(&[terms.of(member, at)]));
        let mut result = inputs.next().unwrap();
        inputs.for_each(|input| element.combine(reduction, &mut result, &input));
        if reduction == Reduction::Avg {
            element.divide(&mut result, terms.members);
        }
        result
    }

    #[test]
    fn results_are_exact_in_every_type_and_order_at_any_size() {
        let sizes = [1, 2, 3, 65, 1000, 5000];
        for (&element, &reduction, size) in
            iproduct!(Element::value_variants(), Reduction::value_variants(), sizes)
        {
            let terms = Terms::new(element, reduction, size);
            for at in [0, 1, 777] {
                let (exact, case) = (terms.result(at), format!("{element} {reduction:?} {size}"));
                let stored = element.encode(&[exact]);
                assert!(reduction == Reduction::Avg || element.decode(&stored) == exact, "{case}");
                assert_eq!(reduce(&terms, at, 0..size), stored, "{case}");
                assert_eq!(reduce(&terms, at, (0..size).rev()), stored, "{case}");
            }
        }
    }

    #[test]
    fn an_average_is_the_same_when_it_is_scaled_first() {
        let sizes = [3, 7, 24, 1000, 16_383, 50_000];
        for (element, size) in iproduct!([Element::Float16, Element::Bfloat16], sizes) {
            let terms = Terms::new(element, Reduction::Avg, size);
            for at in 0..size.min(50) {
                let mut scaled = element.encode(&[terms.of(at, at)]);
                let scale = element.encode(&[1.0 / size as f64]);
                element.combine(Reduction::Prod, &mut scaled, &scale);
                assert_eq!(scaled, element.encode(&[terms.result(at)]));
            }
        }
    }

    #[test]
    fn every_member_decides_an_element_of_a_round() {
        for reduction in [Reduction::Prod, Reduction::Max, Reduction::Min, Reduction::Avg] {
            let terms = Terms::new(Element::Float32, reduction, 1500);
            let decides = |member, at| match reduction {
                Reduction::Max => terms.of(member, at) > 63.0,
                Reduction::Min => terms.of(member, at) < 64.0,
                _ => terms.of(member, at) > f64::from(reduction == Reduction::Prod),
            };
            assert!((0..1500).all(|it| (0..terms.round()).any(|at| decides(it, at))));
        }
    }

    #[test]
    fn a_narrow_sum_misses_no_member() {
        for members in [1, 2, 5, 64, 65, 1000, 20_000] {
            let terms = Terms::new(Element::Bfloat16, Reduction::Sum, members);
            assert!((0..members).all(|it| (0..terms.teams).any(|at| terms.of(it, at) > 0.0)));
        }
    }
}
