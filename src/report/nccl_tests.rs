//! A size sweep in the columns of nccl-tests.

use super::Report;

pub fn render(_report: &Report) -> String {
    todo!()
}
