//! Checked calls to NVML, which knows serial numbers, NVLinks, and who is using a GPU.

use std::ffi::CString;
use std::path::Path;

use super::sys::nvml::{Api, Capability, Device, PeerStatus, Process, Status};
use crate::backend::ffi::{self, Loaded, call};

const NAME: &str = "libnvidia-ml.so.1";
/// Far more than a GPU can serve.
const MOST_PROCESSES: usize = 1024;

pub struct Nvml {
    api: &'static Api,
}

impl Nvml {
    /// `driver` is the file of libcuda, which NVML is installed beside.
    pub fn start(driver: &Path) -> Result<Self, String> {
        let library = Loaded::open(NAME)
            .or_else(|why| Loaded::open(driver.with_file_name(NAME)).or(Err(why)))?;
        let nvml = Self {
            api: Api::resolve(&[library]).map_err(|symbol| format!("NVML has no {symbol}"))?,
        };
        // SAFETY: it takes nothing.
        unsafe { call!(nvml, nvmlInit_v2()) }.map(|()| nvml)
    }

    pub fn device_at(&self, pci_address: &str) -> Result<Device, String> {
        let address = CString::new(pci_address).map_err(|error| error.to_string())?;
        let mut device = Device::default();
        // SAFETY: it reads a C string and writes one handle.
        unsafe { call!(self, nvmlDeviceGetHandleByPciBusId_v2(address.as_ptr(), &mut device)) }?;
        Ok(device)
    }

    /// The number that nvidia-smi gives it.
    pub fn index(&self, device: Device) -> Option<usize> {
        let mut count = 0;
        // SAFETY: it writes one count.
        unsafe { call!(self, nvmlDeviceGetCount_v2(&mut count)) }.ok()?;
        (0..count).position(|index| {
            let mut other = Device::default();
            // SAFETY: it writes one handle.
            unsafe { call!(self, nvmlDeviceGetHandleByIndex_v2(index, &mut other)) }.is_ok()
                && other == device
        })
    }

    pub fn serial(&self, device: Device) -> Option<String> {
        let mut text = [0_u8; 96];
        // SAFETY: the handle is NVML's, and it is told the buffer's size.
        unsafe {
            call!(self, nvmlDeviceGetSerial(device, text.as_mut_ptr().cast(), text.len() as u32))
        }
        .ok()?;
        Some(ffi::text_in(&text)).filter(|serial| !serial.is_empty())
    }

    pub fn has_nvlink(&self, a: Device, b: Device) -> bool {
        let (nvlink, mut status) = (Capability::NVML_P2P_CAPS_INDEX_NVLINK, PeerStatus(-1));
        // SAFETY: the handles are NVML's, and it writes one status.
        unsafe { call!(self, nvmlDeviceGetP2PStatus(a, b, nvlink, &mut status)) }.is_ok()
            && status == PeerStatus::NVML_P2P_STATUS_OK
    }

    /// The pids of the processes that have a compute context on it.
    pub fn processes(&self, device: Device) -> Result<Vec<u32>, String> {
        let list = self
            .api
            .nvmlDeviceGetComputeRunningProcesses_v3
            .ok_or("this NVML is too old to list processes")?;
        let empty = Process { pid: 0, usedGpuMemory: 0, gpuInstanceId: 0, computeInstanceId: 0 };
        let (mut processes, mut count) = (vec![empty; MOST_PROCESSES], MOST_PROCESSES as u32);
        // SAFETY: the handle is NVML's, and it is told how many entries fit.
        let status = unsafe { list(device, &mut count, processes.as_mut_ptr()) };
        self.check("nvmlDeviceGetComputeRunningProcesses", status)?;
        Ok(processes.iter().take(count as usize).map(|process| process.pid).collect())
    }

    fn check(&self, call: &str, status: Status) -> Result<(), String> {
        match status {
            Status::NVML_SUCCESS => Ok(()),
            _ => Err(format!("{call} failed with {}", status.describe())),
        }
    }
}
