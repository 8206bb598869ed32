//! NCCL over the CUDA driver API. `sys` has the raw symbols; `library`, `cuda` and `nvml` check
//! the calls; `Gpu` and `Comm` own what they make.

mod comm;
pub mod conf;
mod cuda;
mod discover;
mod faults;
#[cfg(test)]
mod fuzz;
pub mod health;
mod library;
mod locate;
mod log;
mod nvml;
pub(super) mod sys;

use std::path::Path;
use std::rc::Rc;

use super::accelerator::Staged;
use super::host::pci::Function;
use super::{Backend, Communicator, Device};
use crate::protocol::{CommId, DeviceChoice, Fault, Inventory, Library, Membership, Opened};
use comm::Comm;
use cuda::{Driver, Gpu};
use library::Nccl;
pub use log::variables as log_variables;

/// The driver is left for later: the library alone can say which address it would choose.
pub fn load(chosen: Option<&Path>) -> Result<Box<dyn Backend>, Fault> {
    Ok(Box::new(Nccl::new(locate::nccl(chosen)?)?))
}

impl Backend for Nccl {
    fn library(&self) -> Option<Library> {
        Some(self.describe())
    }

    fn discover(&mut self) -> Result<Inventory, Fault> {
        discover::inventory(Driver::start()?)
    }

    fn create_id(&mut self) -> Result<CommId, Fault> {
        self.unique_id()
    }

    fn open(&mut self, device: DeviceChoice) -> Result<Box<dyn Device>, Fault> {
        let DeviceChoice::Accelerator { index } = device else {
            return Err(Fault::own("the nccl backend needs a GPU"));
        };
        let driver = Driver::start()?;
        let device = driver.device(index)?;
        // Before the context, so that its host memory is near the device too.
        if let Some(function) = driver.pci_address(device)?.as_deref().and_then(Function::at) {
            function.move_process_near();
        }
        Ok(Box::new(NcclDevice { nccl: *self, gpu: Rc::new(Gpu::bind(driver, device)?) }))
    }
}

struct NcclDevice {
    nccl: Nccl,
    gpu: Rc<Gpu>,
}

impl Device for NcclDevice {
    fn describe(&self) -> Opened {
        Opened::default()
    }

    fn create_id(&mut self) -> Result<CommId, Fault> {
        self.nccl.unique_id()
    }

    fn join(&mut self, membership: &Membership) -> Result<Box<dyn Communicator>, Fault> {
        let comm = Comm::join(self.nccl, self.gpu.stream(), membership)?;
        Ok(Box::new(Staged::new(self.gpu.clone(), comm, membership)))
    }
}
