//! What should be equal across hosts, and what each host has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    /// Such as "kernel" or "NCCL_IB_HCA".
    pub what: String,
    /// The commonest first. With only one, all hosts agree.
    pub values: Vec<SharedValue>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SharedValue {
    pub value: String,
    pub hosts: Vec<String>,
}
