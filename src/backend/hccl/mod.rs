//! HCCL over the ACL runtime. `sys` has the raw symbols; `library` and `acl` check the calls;
//! `Npu` and `Comm` own what they make.

mod acl;
pub mod census;
mod chip;
mod comm;
mod discover;
mod faults;
#[cfg(test)]
mod fuzz;
mod hccn;
pub mod health;
mod library;
mod locate;
mod plog;
mod smi;
pub(super) mod sys;
mod tools;

use std::path::Path;
use std::rc::Rc;

use super::accelerator::Staged;
use super::{Backend, Communicator, Device};
pub use locate::{SYSTEM_INSTALL, installs};

use crate::protocol::{CommId, DeviceChoice, Fault, Inventory, Library, Membership, Opened};
use acl::Npu;
use chip::Chip;
use comm::Comm;
use library::Hccl;
pub use plog::variables as log_variables;

pub fn load(chosen: Option<&Path>) -> Result<Box<dyn Backend>, Fault> {
    Ok(Box::new(Hccl::new(&locate::libraries(chosen)?)?))
}

impl Backend for Hccl {
    fn library(&self) -> Option<Library> {
        Some(self.describe())
    }

    fn discover(&mut self) -> Result<Inventory, Fault> {
        Ok(discover::inventory(self.acl, self.acl.start()?))
    }

    fn open(&mut self, device: DeviceChoice) -> Result<Box<dyn Device>, Fault> {
        let DeviceChoice::Accelerator { index } = device else {
            return Err(Fault::own("the hccl backend needs an NPU"));
        };
        let devices = self.acl.start()?;
        discover::move_process_near(index);
        let npu = Rc::new(Npu::bind(self.acl, index, devices)?);
        Ok(Box::new(HcclDevice { hccl: *self, npu, chip: Chip::named(&self.acl.soc_name()) }))
    }
}

/// Holds no device memory between operations: on 310P a communicator must come before any.
struct HcclDevice {
    hccl: Hccl,
    npu: Rc<Npu>,
    chip: Chip,
}

impl Device for HcclDevice {
    fn describe(&self) -> Opened {
        Opened::default()
    }

    fn create_id(&mut self) -> Result<CommId, Fault> {
        self.hccl.root_info()
    }

    fn join(&mut self, membership: &Membership) -> Result<Box<dyn Communicator>, Fault> {
        let comm = Comm::join(self.hccl, self.npu.stream(), self.chip, membership)?;
        Ok(Box::new(Staged::new(self.npu.clone(), comm, membership)))
    }
}
