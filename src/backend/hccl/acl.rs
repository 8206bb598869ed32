//! Checked calls to the ACL runtime, and an NPU bound to this thread.

use std::ptr;

use super::sys::acl::{
    Api, Direction, Event, Memory, Package, Policy, Status, Stream, StreamStatus, Version,
};
use super::{faults, plog};
use crate::backend::accelerator::log::failure;
use crate::backend::accelerator::{Address, Events, Runtime};
use crate::backend::ffi::{self, call, narrow};
use crate::protocol::{Fault, FaultKind};
use crate::text::count;

/// For a stream that is idle already, so it should never run out.
const SYNCHRONIZE_MILLISECONDS: i32 = 5000;

#[derive(Clone, Copy)]
pub struct Acl {
    api: &'static Api,
}

impl Acl {
    pub fn new(api: &'static Api) -> Self {
        Self { api }
    }

    /// Gives the number of visible devices, and opens none.
    pub fn start(self) -> Result<usize, Fault> {
        let no_device = |fault| Fault { kind: FaultKind::NoDevice, ..fault };
        // SAFETY: null means no configuration file.
        match unsafe { (self.api.aclInit)(ptr::null()) } {
            Status::ACL_ERROR_REPEAT_INITIALIZE => drop(self.take_last_message()),
            status => self.check("aclInit", status).map_err(no_device)?,
        }
        let mut devices = 0;
        // SAFETY: it writes one count.
        unsafe { call!(self, aclrtGetDeviceCount(&mut devices)) }.map_err(no_device)?;
        match devices {
            0 => Err(Fault::new(FaultKind::NoDevice, "the Ascend driver shows no NPU")),
            _ => Ok(devices as usize),
        }
    }

    /// Empty if the runtime cannot tell.
    pub fn soc_name(self) -> String {
        // SAFETY: it gives a static string or null.
        unsafe { ffi::copy_text((self.api.aclrtGetSocName)()) }
    }

    pub fn physical_id(self, index: usize) -> Option<usize> {
        let (index, mut physical) = (narrow(index).ok()?, -1);
        // SAFETY: it writes one int.
        let status = unsafe { self.api.aclrtGetPhyDevIdByLogicDevId?(index, &mut physical) };
        self.succeeded(status).then(|| physical.try_into().ok())?
    }

    pub fn hccl_version(self) -> Option<String> {
        let by_name = || {
            let (mut package, mut text) = (*b"hccl\0", [0_u8; 128]);
            // SAFETY: it reads a C string, and writes at most 128 bytes.
            let status = unsafe {
                self.api.aclsysGetVersionStr?(package.as_mut_ptr().cast(), text.as_mut_ptr().cast())
            };
            self.succeeded(status).then(|| ffi::text_in(&text))
        };
        let by_number = || {
            // SAFETY: the struct is all bytes, so zeroes are a value of it.
            let mut found: Version = unsafe { std::mem::zeroed() };
            // SAFETY: it writes one such struct.
            let status =
                unsafe { self.api.aclsysGetCANNVersion?(Package::ACL_PKG_NAME_HCCL, &mut found) };
            self.succeeded(status).then(|| ffi::text_in(&found.version))
        };
        by_name().or_else(by_number).filter(|version| !version.is_empty())
    }

    /// The runtime forgets it once it has been read.
    pub fn take_last_message(self) -> String {
        // SAFETY: it gives null, or a string that lasts until this thread's next call.
        unsafe { ffi::copy_text((self.api.aclGetRecentErrMsg)()) }
    }

    /// For a call that may fail harmlessly, whose message must not be taken for a later call's.
    fn succeeded(self, status: Status) -> bool {
        if status != Status::ACL_SUCCESS {
            self.take_last_message();
        }
        status == Status::ACL_SUCCESS
    }

    fn check(self, call: &str, status: Status) -> Result<(), Fault> {
        self.check_or(FaultKind::Own, call, status)
    }

    fn check_or(self, otherwise: FaultKind, call: &str, status: Status) -> Result<(), Fault> {
        if status == Status::ACL_SUCCESS {
            return Ok(());
        }
        let message = failure(call, &status.describe(), &self.take_last_message());
        let fault = Fault::new(faults::of_acl(status, otherwise), message);
        Err(Fault { log: plog::errors(&plog::read()), ..fault })
    }
}

/// Its raw handles keep it on the thread that set the device.
pub struct Npu {
    acl: Acl,
    stream: Stream,
    marks: Events<Event>,
}

impl Npu {
    pub fn bind(acl: Acl, index: usize, devices: usize) -> Result<Self, Fault> {
        if index >= devices {
            let message =
                format!("there is no NPU {index}: the driver shows {}", count(devices, "NPU"));
            return Err(Fault::new(FaultKind::NoDevice, message));
        }
        let index = narrow(index)?;
        let mut npu = Self { acl, stream: Stream::default(), marks: Default::default() };
        // SAFETY: each call takes a number or writes one handle.
        unsafe {
            call!(acl, aclrtSetDevice(index))?;
            call!(acl, aclrtCreateStream(&mut npu.stream))?;
        }
        // Made now, so that no link's clock waits for them.
        npu.event(1).map(|_| npu)
    }

    fn event(&self, mark: usize) -> Result<Event, Fault> {
        self.marks.get(mark, || {
            let mut event = Event::default();
            // SAFETY: it writes one handle.
            unsafe { call!(self.acl, aclrtCreateEvent(&mut event)) }.map(|()| event)
        })
    }

    pub fn stream(&self) -> Stream {
        self.stream
    }
}

impl Runtime for Npu {
    fn free_memory(&self) -> Result<usize, Fault> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two sizes. A chip without HBM answers for its DDR.
        unsafe { call!(self.acl, aclrtGetMemInfo(Memory::ACL_HBM_MEM, &mut free, &mut total)) }?;
        Ok(free)
    }

    fn allocate(&self, bytes: usize) -> Result<Address, Fault> {
        let (mut memory, policy) = (ptr::null_mut(), Policy::ACL_MEM_MALLOC_HUGE_FIRST);
        // SAFETY: it writes one pointer.
        unsafe { call!(self.acl, aclrtMalloc(&mut memory, bytes, policy)) }.map(|()| memory)
    }

    fn free(&self, memory: Address) -> Result<(), Fault> {
        // SAFETY: the runtime refuses an address that is not one of its allocations.
        unsafe { call!(self.acl, aclrtFree(memory)) }
    }

    fn upload(&self, to: Address, data: &[u8]) -> Result<(), Fault> {
        let (from, bytes, up) =
            (data.as_ptr().cast(), data.len(), Direction::ACL_MEMCPY_HOST_TO_DEVICE);
        // SAFETY: it has read all of `data` when it returns, and writes only device memory.
        unsafe { call!(self.acl, aclrtMemcpy(to, bytes, from, bytes, up)) }
    }

    fn download(&self, from: Address, data: &mut [u8]) -> Result<(), Fault> {
        let (to, bytes, down) =
            (data.as_mut_ptr().cast(), data.len(), Direction::ACL_MEMCPY_DEVICE_TO_HOST);
        // SAFETY: it has written the length of `data`, and no more, when it returns.
        unsafe { call!(self.acl, aclrtMemcpy(to, bytes, from, bytes, down)) }
    }

    fn is_idle(&self) -> Result<bool, Fault> {
        let (api, mut state) = (self.acl.api, StreamStatus::default());
        // SAFETY: the stream is never destroyed, and it writes one status.
        let status = unsafe { (api.aclrtStreamQuery)(self.stream, &mut state) };
        self.acl.check_or(FaultKind::Reported, "aclrtStreamQuery", status)?;
        if state == StreamStatus::ACL_STREAM_STATUS_NOT_READY {
            return Ok(false);
        }
        // Only this tells whether the work that ended also succeeded.
        // SAFETY: the stream is never destroyed.
        let status = unsafe {
            (api.aclrtSynchronizeStreamWithTimeout)(self.stream, SYNCHRONIZE_MILLISECONDS)
        };
        self.acl
            .check_or(FaultKind::Reported, "aclrtSynchronizeStreamWithTimeout", status)
            .map(|()| true)
    }

    fn record(&self, mark: usize) -> Result<(), Fault> {
        let event = self.event(mark)?;
        // SAFETY: the event and the stream are never destroyed.
        let status = unsafe { (self.acl.api.aclrtRecordEvent)(event, self.stream) };
        // It can return the error of work that was queued before it.
        self.acl.check_or(FaultKind::Reported, "aclrtRecordEvent", status)
    }

    fn elapsed_milliseconds(&self, mark: usize) -> Result<f32, Fault> {
        let (start, end, mut milliseconds) = (self.event(mark)?, self.event(mark + 1)?, 0.0);
        // SAFETY: it writes one float, and the events are never destroyed.
        unsafe { call!(self.acl, aclrtEventElapsedTime(&mut milliseconds, start, end)) }?;
        Ok(milliseconds)
    }
}
