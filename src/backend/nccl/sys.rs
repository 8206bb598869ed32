//! The raw symbols of NCCL, the CUDA driver and NVML.

pub mod nccl {
    use std::ffi::{c_char, c_void};

    use super::cuda::Stream;
    use crate::backend::ffi::library;

    library! {
        headers ["nccl.h"]
        types {
            Status(i32) = "ncclResult_t" {
                ncclSuccess = 0, ncclUnhandledCudaError = 1, ncclSystemError = 2,
                ncclInternalError = 3, ncclInvalidArgument = 4, ncclInvalidUsage = 5,
                ncclRemoteError = 6, ncclInProgress = 7,
            }
            DataType(i32) = "ncclDataType_t" {
                ncclInt8 = 0, ncclUint8 = 1, ncclInt32 = 2, ncclUint32 = 3, ncclInt64 = 4,
                ncclUint64 = 5, ncclFloat16 = 6, ncclFloat32 = 7, ncclFloat64 = 8, ncclBfloat16 = 9,
            }
            Reduction(i32) = "ncclRedOp_t" {
                ncclSum = 0, ncclProd = 1, ncclMax = 2, ncclMin = 3, ncclAvg = 4,
            }
            Magic(u32) = "unsigned" { NCCL_API_MAGIC = 0xcafe_beef }
            Setting(i32) = "int" { NCCL_CONFIG_UNDEF_INT = i32::MIN }
            Comm(*mut c_void) = "ncclComm_t" {}
        }
        structs {
            UniqueId == "ncclUniqueId" { internal: [u8; 128] }
            // As in 2.14. Later versions give the fields that they add their defaults.
            Config <= "ncclConfig_t" {
                size: usize, magic: Magic, version: u32, blocking: Setting, cgaClusterSize: Setting,
            }
        }
        required {
            fn ncclGetVersion(version: *mut i32) -> Status;
            fn ncclGetErrorString(status: Status) -> *const c_char;
            fn ncclGetUniqueId(id: *mut UniqueId) -> Status;
            fn ncclCommInitRank(comm: *mut Comm, size: i32, id: UniqueId, rank: i32) -> Status;
            fn ncclCommGetAsyncError(comm: Comm, state: *mut Status) -> Status;
            fn ncclCommAbort(comm: Comm) -> Status;
            fn ncclCommDestroy(comm: Comm) -> Status;
            fn ncclGroupStart() -> Status;
            fn ncclGroupEnd() -> Status;
            fn ncclBroadcast(input: *const c_void, output: *mut c_void, count: usize,
                kind: DataType, root: i32, comm: Comm, stream: Stream) -> Status;
            fn ncclAllReduce(input: *const c_void, output: *mut c_void, count: usize,
                kind: DataType, reduction: Reduction, comm: Comm, stream: Stream) -> Status;
            fn ncclReduce(input: *const c_void, output: *mut c_void, count: usize, kind: DataType,
                reduction: Reduction, root: i32, comm: Comm, stream: Stream) -> Status;
            fn ncclAllGather(input: *const c_void, output: *mut c_void, count: usize,
                kind: DataType, comm: Comm, stream: Stream) -> Status;
            fn ncclReduceScatter(input: *const c_void, output: *mut c_void, count: usize,
                kind: DataType, reduction: Reduction, comm: Comm, stream: Stream) -> Status;
        }
        optional {
            fn ncclGetLastError(comm: Comm) -> *const c_char;
            fn ncclCommInitRankConfig(comm: *mut Comm, size: i32, id: UniqueId, rank: i32,
                config: *mut Config) -> Status;
            fn ncclCommFinalize(comm: Comm) -> Status;
            fn ncclSend(input: *const c_void, count: usize, kind: DataType, peer: i32, comm: Comm,
                stream: Stream) -> Status;
            fn ncclRecv(output: *mut c_void, count: usize, kind: DataType, peer: i32, comm: Comm,
                stream: Stream) -> Status;
            fn ncclAlltoAll(input: *const c_void, output: *mut c_void, count: usize,
                kind: DataType, comm: Comm, stream: Stream) -> Status;
        }
    }
}

pub mod cuda {
    use std::ffi::{c_char, c_void};

    use crate::backend::ffi::library;

    library! {
        headers ["cuda.h"]
        types {
            Status(i32) = "CUresult" {
                CUDA_SUCCESS = 0, CUDA_ERROR_NVLINK_UNCORRECTABLE = 220, CUDA_ERROR_NOT_READY = 600,
            }
            StreamFlags(u32) = "unsigned" { CU_STREAM_DEFAULT = 0 }
            EventFlags(u32) = "unsigned" { CU_EVENT_DEFAULT = 0 }
            Device(i32) = "CUdevice" {}
            Pointer(u64) = "CUdeviceptr" {}
            Context(*mut c_void) = "CUcontext" {}
            Stream(*mut c_void) = "CUstream" {}
            Event(*mut c_void) = "CUevent" {}
        }
        structs {
            Uuid == "CUuuid" { bytes: [u8; 16] }
        }
        required {
            fn cuInit(flags: u32) -> Status;
            fn cuGetErrorName(status: Status, name: *mut *const c_char) -> Status;
            fn cuGetErrorString(status: Status, text: *mut *const c_char) -> Status;
            fn cuDeviceGetCount(count: *mut i32) -> Status;
            fn cuDeviceGet(device: *mut Device, index: i32) -> Status;
            fn cuDeviceGetName(name: *mut c_char, room: i32, device: Device) -> Status;
            fn cuDeviceGetPCIBusId(address: *mut c_char, room: i32, device: Device) -> Status;
            fn cuDevicePrimaryCtxRetain(context: *mut Context, device: Device) -> Status;
            fn cuCtxSetCurrent(context: Context) -> Status;
            fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> Status;
            fn cuMemAlloc_v2(memory: *mut Pointer, bytes: usize) -> Status;
            fn cuMemFree_v2(memory: Pointer) -> Status;
            fn cuMemcpyHtoD_v2(to: Pointer, from: *const c_void, bytes: usize) -> Status;
            fn cuMemcpyDtoH_v2(to: *mut c_void, from: Pointer, bytes: usize) -> Status;
            fn cuStreamCreate(stream: *mut Stream, flags: StreamFlags) -> Status;
            fn cuStreamQuery(stream: Stream) -> Status;
            fn cuEventCreate(event: *mut Event, flags: EventFlags) -> Status;
            fn cuEventRecord(event: Event, stream: Stream) -> Status;
        }
        optional {
            fn cuDeviceGetUuid_v2(uuid: *mut Uuid, device: Device) -> Status;
            fn cuEventElapsedTime_v2(milliseconds: *mut f32, start: Event, end: Event) -> Status;
            fn cuEventElapsedTime(milliseconds: *mut f32, start: Event, end: Event) -> Status;
        }
    }
}

pub mod nvml {
    use std::ffi::{c_char, c_void};

    use crate::backend::ffi::library;

    library! {
        headers ["nvml.h"]
        types {
            Status(i32) = "nvmlReturn_t" {
                NVML_SUCCESS = 0, NVML_ERROR_NOT_SUPPORTED = 3, NVML_ERROR_NO_PERMISSION = 4,
                NVML_ERROR_INSUFFICIENT_SIZE = 7, NVML_ERROR_DRIVER_NOT_LOADED = 9,
                NVML_ERROR_GPU_IS_LOST = 15, NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
                NVML_ERROR_INVALID_ARGUMENT = 2, NVML_ERROR_RESET_REQUIRED = 16, NVML_ERROR_NOT_FOUND = 6,
            }
            ErrorKind(i32) = "nvmlMemoryErrorType_t" { NVML_MEMORY_ERROR_TYPE_UNCORRECTED = 1 }
            Period(i32) = "nvmlEccCounterType_t" { NVML_VOLATILE_ECC = 0 }
            Switch(i32) = "nvmlEnableState_t" {}
            Count(u64) = "unsigned long long" {}
            FabricState(u8) = "nvmlGpuFabricState_t" {
                NVML_GPU_FABRIC_STATE_NOT_SUPPORTED = 0, NVML_GPU_FABRIC_STATE_NOT_STARTED = 1,
                NVML_GPU_FABRIC_STATE_IN_PROGRESS = 2, NVML_GPU_FABRIC_STATE_COMPLETED = 3,
            }
            Capability(i32) = "nvmlGpuP2PCapsIndex_t" { NVML_P2P_CAPS_INDEX_NVLINK = 2 }
            PeerStatus(i32) = "nvmlGpuP2PStatus_t" { NVML_P2P_STATUS_OK = 0 }
            Device(*mut c_void) = "nvmlDevice_t" {}
        }
        structs {
            Process == "nvmlProcessInfo_t" {
                pid: u32, usedGpuMemory: u64, gpuInstanceId: u32, computeInstanceId: u32,
            }
            Memory == "nvmlMemory_t" { total: u64, free: u64, used: u64 }
            Fabric == "nvmlGpuFabricInfo_t" {
                clusterUuid: [u8; 16], status: Status, cliqueId: u32, state: FabricState,
            }
        }
        required {
            fn nvmlInit_v2() -> Status;
            fn nvmlDeviceGetCount_v2(count: *mut u32) -> Status;
            fn nvmlDeviceGetHandleByIndex_v2(index: u32, device: *mut Device) -> Status;
            fn nvmlDeviceGetHandleByPciBusId_v2(address: *const c_char, device: *mut Device) -> Status;
            fn nvmlDeviceGetSerial(device: Device, serial: *mut c_char, room: u32) -> Status;
            fn nvmlDeviceGetP2PStatus(first: Device, second: Device, capability: Capability,
                status: *mut PeerStatus) -> Status;
        }
        optional {
            fn nvmlDeviceGetComputeRunningProcesses_v3(device: Device, count: *mut u32,
                processes: *mut Process) -> Status;
            fn nvmlSystemGetDriverVersion(version: *mut c_char, room: u32) -> Status;
            fn nvmlSystemGetCudaDriverVersion_v2(version: *mut i32) -> Status;
            fn nvmlDeviceGetVbiosVersion(device: Device, version: *mut c_char, room: u32) -> Status;
            fn nvmlDeviceGetMemoryInfo(device: Device, memory: *mut Memory) -> Status;
            fn nvmlDeviceGetTotalEccErrors(device: Device, kind: ErrorKind, period: Period,
                count: *mut Count) -> Status;
            fn nvmlDeviceGetRemappedRows(device: Device, corrected: *mut u32, uncorrected: *mut u32,
                is_pending: *mut u32, has_failed: *mut u32) -> Status;
            fn nvmlDeviceGetRetiredPagesPendingStatus(device: Device, state: *mut Switch) -> Status;
            fn nvmlDeviceGetNvLinkState(device: Device, link: u32, state: *mut Switch) -> Status;
            fn nvmlDeviceGetGpuFabricInfo(device: Device, fabric: *mut Fabric) -> Status;
        }
    }
}
