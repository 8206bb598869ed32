//! The kinds of table, and how to tell them apart.

use std::fmt;

use super::json::Node;
use super::key::Key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    V10,
    V11,
    V12,
    V20,
    Cloud,
    Lab,
    PrefillDecode,
    Global,
}

impl Dialect {
    /// Other tools reuse HCCL's versions, so the keys come first. The version settles a tie, and
    /// stands in for a list that is missing.
    pub fn of(root: Node) -> Option<Self> {
        let version = root.text_of(Key::Version);
        let has = |key| root.get(key).is_some();
        let servers = if version.as_deref() == Some("1.2") { Self::V12 } else { Self::V10 };
        let groups = if has(Key::DeployMode) { Self::Lab } else { Self::Cloud };
        let kinds = [
            (servers, Key::ServerList),
            (Self::V11, Key::NodeList),
            (Self::V20, Key::RankList),
            (groups, Key::GroupList),
            (Self::PrefillDecode, Key::PrefillDeviceList),
            (Self::PrefillDecode, Key::DecodeDeviceList),
            (Self::Global, Key::ServerGroupList),
        ];
        let is_named = |dialect: &Self| dialect.version() == version.as_deref();
        let present = kinds.iter().filter(|(_, list)| has(*list)).map(|(dialect, _)| *dialect);
        let by_version = kinds.iter().map(|(dialect, _)| *dialect).find(is_named);
        let by_version = by_version.filter(|_| version.is_some() || has(Key::GroupCount));
        present.clone().find(is_named).or(present.clone().next()).or(by_version)
    }

    pub fn version(self) -> Option<&'static str> {
        match self {
            Self::V10 | Self::Global => Some("1.0"),
            Self::V11 => Some("1.1"),
            Self::V12 | Self::PrefillDecode => Some("1.2"),
            Self::V20 => Some("2.0"),
            Self::Cloud | Self::Lab => None,
        }
    }

    pub fn has_server_list(self) -> bool {
        matches!(self, Self::V10 | Self::V12)
    }

    pub fn needs_status(self) -> bool {
        !matches!(self, Self::V20 | Self::PrefillDecode)
    }

    pub fn is_for_hccl(self) -> bool {
        !matches!(self, Self::PrefillDecode | Self::Global)
    }

    /// HCCL's reader for these is particular about the file's name and size.
    pub fn is_hccl_1x(self) -> bool {
        self.is_for_hccl() && self != Self::V20
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::V10 => "version 1.0",
            Self::V11 => "version 1.1",
            Self::V12 => "version 1.2",
            Self::V20 => "version 2.0",
            Self::Cloud => "group_list (cloud)",
            Self::Lab => "group_list (lab)",
            Self::PrefillDecode => "vllm-ascend prefill/decode",
            Self::Global => "MindIE global",
        })
    }
}
