use super::Page;
use crate::report::Report;

pub fn render(_report: &Report, _page: &mut Page, _all: bool) {}
