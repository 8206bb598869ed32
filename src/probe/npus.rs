use super::Session;
use crate::launch::Halt;

impl Session<'_> {
    pub fn read_npus(&mut self) -> Result<(), Halt> {
        self.connect()?;
        todo!()
    }
}
