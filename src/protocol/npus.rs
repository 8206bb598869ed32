use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {}
