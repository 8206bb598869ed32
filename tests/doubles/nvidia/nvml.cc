// libnvidia-ml.so.1. As in the real one, CUDA_VISIBLE_DEVICES does not apply.
#include "../engine/claim.h"
#include "../engine/fault.h"
#include "../engine/host.h"
#include "abi.h"

using namespace dbl;

#ifndef VENDOR_HEADERS
using nvmlMemoryErrorType_t = int;
using nvmlEccCounterType_t = int;
struct nvmlMemory_t {
    unsigned long long total, free, used;
};
struct nvmlGpuFabricInfo_t {
    unsigned char clusterUuid[16];
    nvmlReturn_t status;
    unsigned cliqueId;
    unsigned char state;
};
#endif

namespace {

constexpr int kUninitialized = 1, kInvalidArgument = 2, kNotSupported = 3, kNotFound = 6, kInsufficientSize = 7,
              kDriverNotLoaded = 9, kVersionMismatch = 18;
constexpr int kCudaDriverMismatch = 803, kCudaFabricNotReady = 802;
constexpr int kNvLinkCapability = 2, kP2pOk = 0, kP2pTopologyNotSupported = 3, kP2pNotSupported = 5;
constexpr int kUncorrected = 1, kFabricInProgress = 2, kFabricCompleted = 3;
constexpr unsigned kNvLinks = 18;

std::atomic<int> users;
char slots[16];  // a handle is the address of its device's slot

template <class Body>
Code any_time(const char* call, int device, Body body) {
    try {
        fire_faults(call, device);
        body();
        return {0};
    } catch (const Error& error) {
        return {error.code};
    }
}

template <class Body>
Code after_init(const char* call, int device, Body body) {
    return users ? any_time(call, device, body) : Code{kUninitialized};
}

int device_of(nvmlDevice_t handle) {
    uintptr_t device;
    memcpy(&device, &handle, sizeof handle);
    device -= uintptr_t(slots);
    return device < sizeof slots ? device : -1;
}

template <class Body>
Code on_device(const char* call, nvmlDevice_t handle, Body body) {
    int device = device_of(handle);
    return after_init(call, device, [&] {
        require(device >= 0, kInvalidArgument);
        body(device);
    });
}

Code give_handle(const char* call, int device, int if_absent, nvmlDevice_t* handle) {
    return after_init(call, device, [&] {
        require(device >= 0, if_absent);
        char* slot = slots + device;
        memcpy(handle, &slot, sizeof slot);
    });
}

}  // namespace

extern "C" {

nvmlReturn_t nvmlInit_v2() {
    return any_time(__func__, -1, [] {
        int cuda_error = host().number("init_error", 0);
        require(cuda_error != kCudaDriverMismatch, kVersionMismatch);
        require(!host().is_ascend() && (!cuda_error || cuda_error == kCudaFabricNotReady), kDriverNotLoaded);
        users++;
    });
}

nvmlReturn_t nvmlShutdown() {
    return after_init(__func__, -1, [] { users--; });
}

const char* nvmlErrorString(nvmlReturn_t code) {
    any_time(__func__, -1, [] {});
    switch (int(code)) {
        case 0: return "Success";
        case kUninitialized: return "Uninitialized";
        case kInvalidArgument: return "Invalid Argument";
        case kNotSupported: return "Not Supported";
        case 4: return "Insufficient Permissions";
        case kNotFound: return "Not Found";
        case kInsufficientSize: return "Insufficient Size";
        case kDriverNotLoaded: return "Driver Not Loaded";
        case 15: return "GPU is lost";
        case kVersionMismatch: return "Driver/library version mismatch";
        default: return "Unknown Error";
    }
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
    return after_init(__func__, -1, [&] { *count = host().present.size(); });
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* handle) {
    return give_handle(__func__, index < host().present.size() ? host().present[index] : -1, kInvalidArgument, handle);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, nvmlDevice_t* handle) {
    // The domain has four digits or eight.
    const char* id = starts_with(bus_id, "00000000:") ? bus_id + 4 : bus_id;
    int match = -1;
    for (int device : host().present) {
        if (strcasecmp(id, host().bus_id(device).c_str()) == 0) match = device;
    }
    return give_handle(__func__, match, kNotFound, handle);
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t handle, char* serial, unsigned size) {
    return on_device(__func__, handle, [&](int device) {
        require(unsigned(snprintf(serial, size, "1650%09u", host().serial(device))) < size, kInsufficientSize);
    });
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
    return after_init(__func__, -1, [&] { snprintf(version, size, "%s", host().text("driver", "580.65.06").c_str()); });
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) {
    return any_time(__func__, -1, [&] { *version = host().number("cuda_driver", 13000); });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t* memory) {
    return on_device(__func__, handle, [&](int device) {
        size_t used = host().entry("busy", device) ? host().memory() / 10 * 9 : 0;
        *memory = {host().memory(), host().memory() - used, used};
    });
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t handle, nvmlMemoryErrorType_t kind, nvmlEccCounterType_t,
                                         unsigned long long* count) {
    // Every GPU has corrected a few errors.
    return on_device(__func__, handle,
                     [&](int device) { *count = kind == kUncorrected ? host().entry_number("ecc", device, 0) : 7; });
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t handle, unsigned* corrected, unsigned* uncorrected,
                                       unsigned* is_pending, unsigned* has_failed) {
    return on_device(__func__, handle, [&](int device) {
        auto state = host().entry("remap", device);
        *corrected = 1, *uncorrected = state.has_value();
        *is_pending = state == "pending", *has_failed = state == "failed";
    });
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t handle, nvmlGpuFabricInfo_t* fabric) {
    return on_device(__func__, handle, [&](int) {
        require(host().model == Model::H100, kNotSupported);
        bool is_ready = host().number("init_error", 0) != kCudaFabricNotReady;
        *fabric = {};
        fabric->state = host().number("fabric", is_ready ? kFabricCompleted : kFabricInProgress);
    });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned* count,
                                                     nvmlProcessInfo_t* processes) {
    return on_device(__func__, handle, [&](int device) {
        vector<int> pids = holders("context", device).pids;
        require(std::exchange(*count, pids.size()) >= pids.size(), kInsufficientSize);
        for (int pid : pids) {
            bool is_job = pid == host().entry_number("busy", device, 0);
            *processes++ = {unsigned(pid), is_job ? host().memory() / 10 * 9 : 512 * kMiB, UINT_MAX, UINT_MAX};
        }
    });
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t handle, unsigned link, nvmlEnableState_t* active) {
    return on_device(__func__, handle, [&](int device) {
        require(host().model == Model::H100, kNotSupported);
        require(link < kNvLinks, kInvalidArgument);
        *active = Code{host().has_nvlink(device)};
    });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t first, nvmlDevice_t second, nvmlGpuP2PCapsIndex_t capability,
                                    nvmlGpuP2PStatus_t* status) {
    return on_device(__func__, first, [&](int device) {
        require(device_of(second) >= 0, kInvalidArgument);
        Path path = host().path(device, device_of(second));
        if (capability == kNvLinkCapability) *status = Code{path == Path::NvLink ? kP2pOk : kP2pNotSupported};
        else *status = Code{path == Path::CrossSocket ? kP2pTopologyNotSupported : kP2pOk};
    });
}

}  // extern "C"
