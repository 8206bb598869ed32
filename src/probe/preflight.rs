use super::Session;
use crate::launch::Halt;

impl Session<'_> {
    pub fn preflight(&mut self) -> Result<(), Halt> {
        self.connect()?;
        todo!()
    }
}
