use super::Record;
use crate::report::{Drift, Finding};

/// What preflight saw.
#[derive(Default)]
pub struct Audit {}

pub fn findings(_record: &Record) -> Vec<Finding> {
    Vec::new()
}

pub fn drift(_record: &Record) -> Vec<Drift> {
    Vec::new()
}
