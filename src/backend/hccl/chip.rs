//! What each family of Ascend chips can do.

use crate::backend::{Collective, Element};
use crate::protocol::PathKind;
pub use crate::protocol::npus::Chip;

impl Chip {
    pub fn named(soc: &str) -> Self {
        if soc.starts_with("Ascend310P") {
            return Self::Ascend310P;
        }
        if soc.starts_with("Ascend950") {
            return Self::Ascend950;
        }
        match soc.strip_prefix("Ascend910").map(str::as_bytes) {
            Some([b'_', b'9', b'3', ..]) => Self::A3,
            // Without a digit, `Ascend910B` is of the first series.
            Some([b'B', b'0'..=b'9', ..]) => Self::A2,
            Some([] | [b'A' | b'B' | b'P', ..]) => Self::Ascend910,
            _ => Self::Unknown,
        }
    }

    /// Why it cannot run this, if it cannot.
    pub fn refusal(
        self,
        collective: Collective,
        element: Element,
        members: usize,
    ) -> Option<&'static str> {
        match (self, collective, element) {
            (Self::Ascend310P | Self::Ascend910, _, Element::Bfloat16) => {
                Some("this chip has no bf16")
            }
            (Self::Ascend310P, Collective::Broadcast { .. } | Collective::Reduce { .. }, _) => {
                Some("Ascend 310P does not have it")
            }
            (Self::Ascend310P, Collective::AllToAll, _) if members > 4 => {
                Some("Ascend 310P has it for at most 4 devices")
            }
            _ => None,
        }
    }

    /// The path between two physical devices, given the way between them over PCIe. `None` if
    /// they cannot form a communicator of two.
    pub fn path(self, a: usize, b: usize, over_pcie: PathKind) -> Option<PathKind> {
        let share = |group: usize| a / group == b / group;
        match self {
            _ if a == b => None,
            Self::Ascend310P | Self::Ascend950 | Self::Unknown => Some(over_pcie),
            Self::Ascend910 => share(4).then_some(PathKind::Hccs),
            Self::A2 if share(8) => Some(PathKind::Hccs),
            // The two halves of a Box16.
            Self::A2 => (a % 8 == b % 8).then_some(PathKind::PcieSwitch),
            Self::A3 if share(2) => Some(PathKind::Sio),
            Self::A3 => Some(PathKind::Hccs),
        }
    }

    /// Empty means any.
    pub fn group_sizes(self) -> Vec<usize> {
        if self == Self::Ascend910 { vec![1, 2, 4, 8] } else { Vec::new() }
    }

    pub fn has_network_port(self) -> bool {
        self != Self::Ascend310P
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digit_tells_a2_from_the_first_910() {
        let names = ["Ascend910B", "Ascend910B4-1", "Ascend910_9391", "Ascend310P3", "Ascend950"];
        let chips = [Chip::Ascend910, Chip::A2, Chip::A3, Chip::Ascend310P, Chip::Ascend950];
        assert_eq!(names.map(Chip::named), chips);
    }

    #[test]
    fn pairs_across_planes_are_illegal() {
        let is_legal = |chip: Chip, a, b| chip.path(a, b, PathKind::Pcie).is_some();
        assert!(is_legal(Chip::Ascend910, 4, 7) && !is_legal(Chip::Ascend910, 3, 4));
        assert!(is_legal(Chip::A2, 1, 9) && !is_legal(Chip::A2, 1, 10));
    }
}
