use super::Record;
use crate::report::{Finding, SizeResult, Sweep};

/// What a sweep measured.
#[derive(Default)]
pub struct Timings {}

pub fn findings(_record: &Record) -> Vec<Finding> {
    Vec::new()
}

pub fn results(_record: &Record) -> (Option<Sweep>, Vec<SizeResult>) {
    (None, Vec::new())
}
