use super::Session;
use crate::launch::Halt;

pub struct BenchTest {}

impl Session<'_> {
    pub(super) fn bench(&mut self, _test: &BenchTest) -> Result<(), Halt> {
        todo!()
    }
}
