// The types in NVIDIA's signatures. With the real headers, every definition is checked against its prototype.
#pragma once

#include <cstddef>

#ifdef VENDOR_HEADERS
#include <cuda.h>
#include <nccl.h>
#include <nvml.h>
// CUDA 13 declares only the newer form, and the driver exports both.
#undef cuEventElapsedTime
extern "C" decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
#else
using CUresult = int;
using CUdevice = int;
using CUdevice_attribute = int;
using CUdevice_P2PAttribute = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct CUctx_st*;
using CUstream = struct CUstream_st*;
using CUevent = struct CUevent_st*;
struct CUuuid {
    char bytes[16];
};

using cudaStream_t = CUstream;
using ncclResult_t = int;
using ncclDataType_t = int;
using ncclRedOp_t = int;
using ncclComm_t = struct ncclComm*;
struct ncclUniqueId {
    char internal[128];
};
struct ncclConfig_t {
    size_t size;
    unsigned magic, version;
    int blocking;
};

using nvmlReturn_t = int;
using nvmlEnableState_t = int;
using nvmlGpuP2PCapsIndex_t = int;
using nvmlGpuP2PStatus_t = int;
using nvmlDevice_t = struct nvmlDevice_st*;
struct nvmlProcessInfo_t {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId, computeInstanceId;
};
#endif

static_assert(sizeof(ncclUniqueId) == 128 && offsetof(ncclConfig_t, blocking) == 16);
static_assert(sizeof(nvmlProcessInfo_t) == 24 && sizeof(CUuuid) == 16);
