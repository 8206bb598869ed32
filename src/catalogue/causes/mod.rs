//! The entries, from which `Code` is derived.
//!
//! Their order is `Code`'s, which sorts findings: the likelier a root cause, the sooner. An enum
//! cannot be spread over files, so each file is a macro that adds its entries and calls the next.

#[macro_use]
mod software;
#[macro_use]
mod devices;
#[macro_use]
mod resources;
#[macro_use]
mod addressing;
#[macro_use]
mod settings;
#[macro_use]
mod ranks;
#[macro_use]
mod network;
#[macro_use]
mod speed;
#[macro_use]
mod remarks;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Action::*;
use super::Complaint::*;
use super::{Entry, Pattern, Role};

const TRIAGE: &str = "commdiag triage --hosts HOSTS";
pub const PREFLIGHT: &str = "commdiag preflight --hosts HOSTS";
pub const INIT_CHECK: &str = "commdiag init-check --hosts HOSTS";
const RING_TEST: &str = "commdiag ring-test --hosts HOSTS";
const MESH_TEST: &str = "commdiag mesh-test --hosts HOSTS";

macro_rules! define {
    ($($code:ident {
        $($field:ident: $value:expr),+;
        $($role:ident $template:literal,)*
    })*) => {
        /// In the order that they are listed: the likelier a root cause, the sooner.
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
            JsonSchema,
        )]
        #[serde(rename_all = "kebab-case")]
        pub enum Code {
            $($code),*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code),*];

            pub fn entry(self) -> &'static Entry {
                match self {
                    $(Self::$code => &Entry {
                        $($field: $value,)+
                        patterns: &[$(Pattern(Role::$role, $template)),*],
                    }),*
                }
            }
        }
    };
}

software! {}
