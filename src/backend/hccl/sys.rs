//! The raw symbols of HCCL and of the ACL runtime.

pub mod hccl {
    use std::ffi::{c_char, c_void};

    use super::acl::Stream;
    use crate::backend::ffi::library;

    library! {
        headers ["hccl/hccl.h"]
        types {
            Status(i32) = "HcclResult" {
                HCCL_SUCCESS = 0, HCCL_E_PARA = 1, HCCL_E_PTR = 2, HCCL_E_MEMORY = 3,
                HCCL_E_INTERNAL = 4, HCCL_E_NOT_SUPPORT = 5, HCCL_E_NOT_FOUND = 6,
                HCCL_E_UNAVAIL = 7, HCCL_E_SYSCALL = 8, HCCL_E_TIMEOUT = 9,
                HCCL_E_OPEN_FILE_FAILURE = 10, HCCL_E_TCP_CONNECT = 11, HCCL_E_ROCE_CONNECT = 12,
                HCCL_E_TCP_TRANSFER = 13, HCCL_E_ROCE_TRANSFER = 14, HCCL_E_RUNTIME = 15,
                HCCL_E_DRV = 16, HCCL_E_PROFILING = 17, HCCL_E_CCE = 18, HCCL_E_NETWORK = 19,
                HCCL_E_AGAIN = 20, HCCL_E_REMOTE = 21, HCCL_E_SUSPENDING = 22,
                HCCL_E_OPRETRY_FAIL = 23, HCCL_E_OOM = 24,
            }
            DataType(i32) = "HcclDataType" {
                HCCL_DATA_TYPE_INT8 = 0, HCCL_DATA_TYPE_INT16 = 1, HCCL_DATA_TYPE_INT32 = 2,
                HCCL_DATA_TYPE_FP16 = 3, HCCL_DATA_TYPE_FP32 = 4, HCCL_DATA_TYPE_INT64 = 5,
                HCCL_DATA_TYPE_UINT64 = 6, HCCL_DATA_TYPE_UINT8 = 7, HCCL_DATA_TYPE_UINT16 = 8,
                HCCL_DATA_TYPE_UINT32 = 9, HCCL_DATA_TYPE_FP64 = 10, HCCL_DATA_TYPE_BFP16 = 11,
            }
            Reduction(i32) = "HcclReduceOp" {
                HCCL_REDUCE_SUM = 0, HCCL_REDUCE_PROD = 1, HCCL_REDUCE_MAX = 2, HCCL_REDUCE_MIN = 3,
            }
            Side(i32) = "HcclSendRecvType" { HCCL_SEND = 0, HCCL_RECV = 1 }
            Comm(*mut c_void) = "HcclComm" {}
        }
        structs {
            RootInfo == "HcclRootInfo" { internal: [u8; 4108] }
            Item == "HcclSendRecvItem" {
                sendRecvType: Side, buf: *mut c_void, count: u64, dataType: DataType, remoteRank: u32,
            }
        }
        required {
            fn HcclGetRootInfo(root: *mut RootInfo) -> Status;
            fn HcclCommInitRootInfo(size: u32, root: *const RootInfo, rank: u32,
                comm: *mut Comm) -> Status;
            fn HcclCommInitClusterInfo(table: *const c_char, rank: u32, comm: *mut Comm) -> Status;
            fn HcclGetRankSize(comm: Comm, size: *mut u32) -> Status;
            fn HcclCommDestroy(comm: Comm) -> Status;
            fn HcclAllReduce(input: *mut c_void, output: *mut c_void, count: u64, kind: DataType,
                reduction: Reduction, comm: Comm, stream: Stream) -> Status;
            fn HcclAllGather(input: *mut c_void, output: *mut c_void, count: u64, kind: DataType,
                comm: Comm, stream: Stream) -> Status;
        }
        optional {
            fn HcclGetCommAsyncError(comm: Comm, state: *mut Status) -> Status;
            fn HcclBroadcast(data: *mut c_void, count: u64, kind: DataType, root: u32, comm: Comm,
                stream: Stream) -> Status;
            fn HcclReduce(input: *mut c_void, output: *mut c_void, count: u64, kind: DataType,
                reduction: Reduction, root: u32, comm: Comm, stream: Stream) -> Status;
            fn HcclReduceScatter(input: *mut c_void, output: *mut c_void, count: u64,
                kind: DataType, reduction: Reduction, comm: Comm, stream: Stream) -> Status;
            fn HcclAlltoAll(input: *const c_void, input_count: u64, input_kind: DataType,
                output: *const c_void, output_count: u64, output_kind: DataType, comm: Comm,
                stream: Stream) -> Status;
            fn HcclSend(input: *mut c_void, count: u64, kind: DataType, peer: u32, comm: Comm,
                stream: Stream) -> Status;
            fn HcclRecv(output: *mut c_void, count: u64, kind: DataType, peer: u32, comm: Comm,
                stream: Stream) -> Status;
            fn HcclBatchSendRecv(items: *mut Item, count: u32, comm: Comm, stream: Stream) -> Status;
        }
    }
}

pub mod acl {
    use std::ffi::{c_char, c_void};

    use crate::backend::ffi::library;

    library! {
        headers ["acl/acl.h", "acl/error_codes/rt_error_codes.h"]
        types {
            Status(i32) = "aclError" {
                ACL_SUCCESS = 0, ACL_ERROR_INVALID_PARAM = 100_000,
                ACL_ERROR_REPEAT_INITIALIZE = 100_002, ACL_ERROR_RT_PARAM_INVALID = 107_000,
                ACL_ERROR_RT_INVALID_DEVICEID = 107_001, ACL_ERROR_RT_CONTEXT_NULL = 107_002,
                ACL_ERROR_RT_WAIT_TIMEOUT = 107_019, ACL_ERROR_RT_TASK_TIMEOUT = 107_020,
                ACL_ERROR_RT_MEMORY_ALLOCATION = 207_001, ACL_ERROR_RT_NO_DEVICE = 207_004,
                ACL_ERROR_RT_NO_PERMISSION = 207_006, ACL_ERROR_RT_DEVICE_OOM = 207_018,
                ACL_ERROR_RT_LOST_HEARTBEAT = 507_010, ACL_ERROR_RT_AICPU_TIMEOUT = 507_017,
                ACL_ERROR_RT_AICPU_EXCEPTION = 507_018, ACL_ERROR_RT_DEV_SETUP_ERROR = 507_033,
                ACL_ERROR_RT_STREAM_SYNC_TIMEOUT = 507_046,
                ACL_ERROR_RT_FFTS_PLUS_TIMEOUT = 507_048, ACL_ERROR_RT_DEVICE_MEM_ERROR = 507_053,
                ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR = 507_054, ACL_ERROR_RT_LINK_ERROR = 507_056,
                ACL_ERROR_RT_SUSPECT_REMOTE_ERROR = 507_057,
                ACL_ERROR_RT_DRV_INTERNAL_ERROR = 507_899,
            }
            StreamStatus(i32) = "aclrtStreamStatus" { ACL_STREAM_STATUS_NOT_READY = 1 }
            Policy(i32) = "aclrtMemMallocPolicy" { ACL_MEM_MALLOC_HUGE_FIRST = 0 }
            Direction(i32) = "aclrtMemcpyKind" {
                ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST = 2,
            }
            Memory(i32) = "aclrtMemAttr" { ACL_HBM_MEM = 1 }
            Package(i32) = "aclCANNPackageName" { ACL_PKG_NAME_HCCL = 3 }
            Stream(*mut c_void) = "aclrtStream" {}
            Event(*mut c_void) = "aclrtEvent" {}
        }
        structs {
            Version == "aclCANNPackageVersion" {
                version: [u8; 128], majorVersion: [u8; 64], minorVersion: [u8; 64],
                releaseVersion: [u8; 64], patchVersion: [u8; 64], reserved: [u8; 128],
            }
        }
        required {
            fn aclInit(config: *const c_char) -> Status;
            fn aclGetRecentErrMsg() -> *const c_char;
            fn aclrtGetSocName() -> *const c_char;
            fn aclrtGetDeviceCount(count: *mut u32) -> Status;
            fn aclrtSetDevice(index: i32) -> Status;
            fn aclrtGetMemInfo(memory: Memory, free: *mut usize, total: *mut usize) -> Status;
            fn aclrtMalloc(memory: *mut *mut c_void, bytes: usize, policy: Policy) -> Status;
            fn aclrtFree(memory: *mut c_void) -> Status;
            fn aclrtMemcpy(to: *mut c_void, room: usize, from: *const c_void, bytes: usize,
                direction: Direction) -> Status;
            fn aclrtCreateStream(stream: *mut Stream) -> Status;
            fn aclrtStreamQuery(stream: Stream, status: *mut StreamStatus) -> Status;
            fn aclrtSynchronizeStreamWithTimeout(stream: Stream, milliseconds: i32) -> Status;
            fn aclrtCreateEvent(event: *mut Event) -> Status;
            fn aclrtRecordEvent(event: Event, stream: Stream) -> Status;
            fn aclrtEventElapsedTime(milliseconds: *mut f32, start: Event, end: Event) -> Status;
        }
        optional {
            fn aclsysGetVersionStr(package: *mut c_char, version: *mut c_char) -> Status;
            fn aclsysGetCANNVersion(package: Package, version: *mut Version) -> Status;
            fn aclrtGetPhyDevIdByLogicDevId(index: i32, physical: *mut i32) -> Status;
        }
    }
}
