//! Checked calls to NVML, which knows a GPU's serial number, NVLinks, health and users.

use std::ffi::{CString, c_char};
use std::path::Path;

use super::sys::nvml::{
    Api, Capability, Count, Device, ErrorKind, Fabric, FabricState, Memory, PeerStatus, Period,
    Process, Status, Switch,
};
use crate::backend::ffi::{self, Loaded, call};
use crate::protocol::audit::GpuHealth;

const NAME: &str = "libnvidia-ml.so.1";
/// Far more than a GPU can serve.
const MOST_PROCESSES: usize = 1024;
const MOST_NVLINKS: u32 = 36;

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

    /// In nvidia-smi's order. `None` for one that will not answer.
    fn devices(&self) -> Vec<Option<Device>> {
        let mut count = 0;
        // SAFETY: it writes one count.
        unsafe { call!(self, nvmlDeviceGetCount_v2(&mut count)) }.ok();
        let device = |index| {
            let mut device = Device::default();
            // SAFETY: it writes one handle.
            unsafe { call!(self, nvmlDeviceGetHandleByIndex_v2(index, &mut device)) }.ok()?;
            Some(device)
        };
        (0..count).map(device).collect()
    }

    /// The number that nvidia-smi gives it.
    pub fn index(&self, device: Device) -> Option<usize> {
        self.devices().into_iter().position(|other| other == Some(device))
    }

    pub fn serial(&self, device: Device) -> Option<String> {
        // SAFETY: the handle is NVML's, and it is told the buffer's size.
        text(|text, room| Some(unsafe { (self.api.nvmlDeviceGetSerial)(device, text, room) }))
    }

    pub fn driver_version(&self) -> Option<String> {
        // SAFETY: it is told the buffer's size.
        text(|text, room| Some(unsafe { self.api.nvmlSystemGetDriverVersion?(text, room) }))
    }

    pub fn cuda_version(&self) -> Option<(u32, u32)> {
        let mut code = 0;
        // SAFETY: it writes one int.
        let status = unsafe { self.api.nvmlSystemGetCudaDriverVersion_v2?(&mut code) };
        let code = u32::try_from(code).ok().filter(|_| status == Status::NVML_SUCCESS)?;
        Some((code / 1000, code % 1000 / 10))
    }

    /// Those that the driver shows, and those of `on_bus` that it has lost.
    pub fn gpus(&self, on_bus: &[String]) -> Vec<GpuHealth> {
        let found: Vec<_> =
            on_bus.iter().map(|address| (address, self.device_at(address))).collect();
        let shown = self.devices().into_iter().enumerate().filter_map(|(index, device)| {
            let address = found.iter().find(|(_, it)| it.as_ref().ok() == device.as_ref());
            let address = address.map(|(address, _)| address.to_string()).unwrap_or_default();
            Some(GpuHealth { index: Some(index), address, ..self.health(device?) })
        });
        let lost = found.iter().filter_map(|(address, device)| {
            let why = device.as_ref().err()?;
            let is_among = |names: [&str; 2]| names.iter().any(|name| why.contains(name));
            let gpu = GpuHealth { address: address.to_string(), ..GpuHealth::default() };
            if is_among(["GPU_IS_LOST", "RESET_REQUIRED"]) {
                return Some(GpuHealth { lost: Some(why.clone()), ..gpu });
            }
            // A container or a scheduler hides a GPU with these.
            let is_hidden = is_among(["NO_PERMISSION", "NOT_FOUND"]);
            (!is_hidden).then(|| GpuHealth { failures: vec![why.clone()], ..gpu })
        });
        shown.chain(lost).collect()
    }

    fn health(&self, device: Device) -> GpuHealth {
        let (api, mut gpu) = (self.api, GpuHealth::default());
        let mut answered = |query: &str, status: Option<Status>| {
            let Err(why) = self.check(query, status?) else { return Some(()) };
            match status? {
                Status::NVML_ERROR_GPU_IS_LOST | Status::NVML_ERROR_RESET_REQUIRED => {
                    gpu.lost.get_or_insert(why);
                }
                // The model lacks it, or has no link of that number, or is split by MIG.
                Status::NVML_ERROR_NOT_SUPPORTED
                | Status::NVML_ERROR_INVALID_ARGUMENT
                | Status::NVML_ERROR_NO_PERMISSION => {}
                _ => gpu.failures.push(why),
            }
            None
        };
        macro_rules! ask {
            ($query:ident($($argument:expr),*)) => {{
                // SAFETY: the handle is NVML's, and each pointer is to one value of its type.
                let status = api.$query.map(|query| unsafe { query(device, $($argument),*) });
                answered(stringify!($query), status)
            }};
        }
        let (mut errors, mut retiring) = (Count(0), Switch(0));
        let (uncorrected, volatile) =
            (ErrorKind::NVML_MEMORY_ERROR_TYPE_UNCORRECTED, Period::NVML_VOLATILE_ECC);
        let has_ecc = ask!(nvmlDeviceGetTotalEccErrors(uncorrected, volatile, &mut errors));
        let [mut corrected, mut remapped, mut remapping, mut failed] = [0; 4];
        ask!(nvmlDeviceGetRemappedRows(&mut corrected, &mut remapped, &mut remapping, &mut failed));
        ask!(nvmlDeviceGetRetiredPagesPendingStatus(&mut retiring));
        let mut memory = Memory { total: 0, free: 0, used: 0 };
        let has_memory = ask!(nvmlDeviceGetMemoryInfo(&mut memory));
        let (status, state) = (Status::NVML_SUCCESS, FabricState(0));
        let mut fabric = Fabric { clusterUuid: [0; _], status, cliqueId: 0, state };
        ask!(nvmlDeviceGetGpuFabricInfo(&mut fabric));
        let is_active = |link| {
            let mut state = Switch(0);
            ask!(nvmlDeviceGetNvLinkState(link, &mut state)).map(|()| state != Switch(0))
        };
        let links: Vec<bool> = (0..MOST_NVLINKS).filter_map(is_active).collect();
        GpuHealth {
            serial: self.serial(device),
            vbios: text(|text, room| {
                // SAFETY: the handle is NVML's, and it is told the buffer's size.
                Some(unsafe { api.nvmlDeviceGetVbiosVersion?(device, text, room) })
            }),
            uncorrected_errors: has_ecc.map(|()| errors.0),
            repair_is_pending: remapping != 0 || retiring != Switch(0),
            repair_failed: failed != 0,
            active_nvlinks: (!links.is_empty()).then(|| links.iter().filter(|&&it| it).count()),
            free_memory: has_memory.map(|()| memory.free),
            fabric_problem: match fabric.state {
                FabricState::NVML_GPU_FABRIC_STATE_NOT_SUPPORTED => None,
                FabricState::NVML_GPU_FABRIC_STATE_COMPLETED => {
                    self.check("its registration", fabric.status).err()
                }
                state => Some(format!("its registration is at {}", state.describe())),
            },
            ..gpu
        }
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

/// What `query` writes into a buffer of the given size.
fn text(query: impl FnOnce(*mut c_char, u32) -> Option<Status>) -> Option<String> {
    let mut buffer = [0_u8; 96];
    let status = query(buffer.as_mut_ptr().cast(), buffer.len() as u32)?;
    Some(ffi::text_in(&buffer)).filter(|text| status == Status::NVML_SUCCESS && !text.is_empty())
}
