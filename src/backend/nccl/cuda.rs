//! Checked calls to the CUDA driver, and a GPU bound to this thread.

use std::ffi::c_char;
use std::path::PathBuf;
use std::ptr;

use itertools::Itertools;

use super::sys::cuda::{
    Api, Context, Device, Event, EventFlags, Pointer, Status, Stream, StreamFlags, Uuid,
};
use crate::backend::accelerator::log::failure;
use crate::backend::accelerator::{Address, Events, Runtime};
use crate::backend::ffi::{self, Loaded, call, narrow};
use crate::backend::host::pci;
use crate::protocol::{Fault, FaultKind};
use crate::text::count;

#[derive(Clone, Copy)]
pub struct Driver {
    api: &'static Api,
    pub devices: usize,
}

impl Driver {
    /// Makes no context on any device.
    pub fn start() -> Result<Self, Fault> {
        let no_device = |message| Fault::new(FaultKind::NoDevice, message);
        let library = Loaded::open("libcuda.so.1")
            .map_err(|why| no_device(format!("the NVIDIA driver is missing: {why}")))?;
        let api = Api::resolve(&[library])
            .map_err(|symbol| no_device(format!("the NVIDIA driver has no {symbol}")))?;
        let (driver, mut devices) = (Self { api, devices: 0 }, 0);
        // SAFETY: the flags must be 0, and the count is one int.
        unsafe {
            call!(driver, cuInit(0)).and_then(|()| call!(driver, cuDeviceGetCount(&mut devices)))
        }
        .map_err(|fault| no_device(fault.message))?;
        match usize::try_from(devices) {
            Ok(devices @ 1..) => Ok(Self { api, devices }),
            _ => Err(no_device("the NVIDIA driver shows no GPU".to_owned())),
        }
    }

    pub fn file(self) -> PathBuf {
        ffi::file_of(self.api.cuInit as *const ())
    }

    pub fn device(self, index: usize) -> Result<Device, Fault> {
        if index >= self.devices {
            let message =
                format!("there is no GPU {index}: the driver shows {}", count(self.devices, "GPU"));
            return Err(Fault::new(FaultKind::NoDevice, message));
        }
        let (index, mut device) = (narrow(index)?, Device::default());
        // SAFETY: it writes one device.
        unsafe { call!(self, cuDeviceGet(&mut device, index)) }.map(|()| device)
    }

    pub fn name(self, device: Device) -> Result<String, Fault> {
        let mut name = [0_u8; 256];
        // SAFETY: it is told the buffer's size.
        unsafe {
            call!(self, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))
        }?;
        Ok(ffi::text_in(&name))
    }

    pub fn pci_address(self, device: Device) -> Result<Option<String>, Fault> {
        let mut text = [0_u8; 32];
        // SAFETY: it is told the buffer's size.
        unsafe {
            call!(self, cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), text.len() as i32, device))
        }?;
        Ok(pci::normalize(&ffi::text_in(&text)))
    }

    /// As nvidia-smi prints it.
    pub fn uuid(self, device: Device) -> Option<String> {
        let mut uuid = Uuid { bytes: [0; _] };
        // SAFETY: it writes one UUID.
        let status = unsafe { self.api.cuDeviceGetUuid_v2?(&mut uuid, device) };
        let hex = |part: std::ops::Range<usize>| {
            uuid.bytes[part].iter().map(|byte| format!("{byte:02x}")).join("")
        };
        let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(hex);
        (status == Status::CUDA_SUCCESS).then(|| format!("GPU-{}", groups.join("-")))
    }

    fn check(self, call: &str, status: Status) -> Result<(), Fault> {
        let kind = match status {
            Status::CUDA_SUCCESS => return Ok(()),
            // A link has two ends.
            Status::CUDA_ERROR_NVLINK_UNCORRECTABLE | CONTAINED => FaultKind::Reported,
            _ => FaultKind::Own,
        };
        let [name, words] = [self.api.cuGetErrorName, self.api.cuGetErrorString].map(|describe| {
            let mut text: *const c_char = ptr::null();
            // SAFETY: both take any code, and give a static string or null.
            unsafe {
                describe(status, &mut text);
                ffi::copy_text(text)
            }
        });
        let code =
            if name.is_empty() { status.describe() } else { format!("{name} ({})", status.0) };
        Err(Fault::new(kind, failure(call, &code, &words)))
    }
}

/// `CUDA_ERROR_CONTAINED`, which every GPU gets that touched a bad peer's memory. It is newer than
/// the header that the table is checked against.
const CONTAINED: Status = Status(226);

/// Its raw handles keep it on the thread that has its context.
pub struct Gpu {
    driver: Driver,
    stream: Stream,
    marks: Events<Event>,
}

impl Gpu {
    /// NCCL takes its device from the thread's current context, and expects the primary one.
    pub fn bind(driver: Driver, device: Device) -> Result<Self, Fault> {
        let mut context = Context::default();
        let mut gpu = Self { driver, stream: Stream::default(), marks: Default::default() };
        // SAFETY: each call writes one handle, or takes one that an earlier call wrote.
        unsafe {
            call!(driver, cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(driver, cuCtxSetCurrent(context))?;
            // Unlike a non-blocking stream, this one waits for the copies made before its work.
            call!(driver, cuStreamCreate(&mut gpu.stream, StreamFlags::CU_STREAM_DEFAULT))?;
        }
        // Made now, so that no link's clock waits for them.
        gpu.event(1).map(|_| gpu)
    }

    fn event(&self, mark: usize) -> Result<Event, Fault> {
        self.marks.get(mark, || {
            let mut event = Event::default();
            // SAFETY: it writes one handle.
            unsafe { call!(self.driver, cuEventCreate(&mut event, EventFlags::CU_EVENT_DEFAULT)) }
                .map(|()| event)
        })
    }

    pub fn stream(&self) -> Stream {
        self.stream
    }
}

impl Runtime for Gpu {
    fn free_memory(&self) -> Result<usize, Fault> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two sizes.
        unsafe { call!(self.driver, cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
    }

    fn allocate(&self, bytes: usize) -> Result<Address, Fault> {
        let mut memory = Pointer::default();
        // SAFETY: it writes one pointer.
        unsafe { call!(self.driver, cuMemAlloc_v2(&mut memory, bytes)) }
            .map(|()| memory.0 as Address)
    }

    fn free(&self, memory: Address) -> Result<(), Fault> {
        // SAFETY: the driver refuses an address that is not one of its allocations.
        unsafe { call!(self.driver, cuMemFree_v2(Pointer(memory as u64))) }
    }

    fn upload(&self, to: Address, data: &[u8]) -> Result<(), Fault> {
        // SAFETY: it has read all of `data` when it returns, and writes only device memory.
        unsafe {
            call!(
                self.driver,
                cuMemcpyHtoD_v2(Pointer(to as u64), data.as_ptr().cast(), data.len())
            )
        }
    }

    fn download(&self, from: Address, data: &mut [u8]) -> Result<(), Fault> {
        let (to, from) = (data.as_mut_ptr().cast(), Pointer(from as u64));
        // SAFETY: it has written the length of `data`, and no more, when it returns.
        unsafe { call!(self.driver, cuMemcpyDtoH_v2(to, from, data.len())) }
    }

    fn is_idle(&self) -> Result<bool, Fault> {
        // SAFETY: the stream is never destroyed.
        match unsafe { (self.driver.api.cuStreamQuery)(self.stream) } {
            Status::CUDA_ERROR_NOT_READY => Ok(false),
            status => self.driver.check("cuStreamQuery", status).map(|()| true),
        }
    }

    fn record(&self, mark: usize) -> Result<(), Fault> {
        let event = self.event(mark)?;
        // SAFETY: the event and the stream are never destroyed.
        unsafe { call!(self.driver, cuEventRecord(event, self.stream)) }
    }

    fn elapsed_milliseconds(&self, mark: usize) -> Result<f32, Fault> {
        let (api, mut milliseconds) = (self.driver.api, 0.0);
        let (start, end) = (self.event(mark)?, self.event(mark + 1)?);
        let elapsed = api.cuEventElapsedTime_v2.or(api.cuEventElapsedTime);
        let elapsed =
            elapsed.ok_or_else(|| Fault::own("the NVIDIA driver has no cuEventElapsedTime"))?;
        // SAFETY: it writes one float, and the events are never destroyed.
        let status = unsafe { elapsed(&mut milliseconds, start, end) };
        self.driver.check("cuEventElapsedTime", status).map(|()| milliseconds)
    }
}
