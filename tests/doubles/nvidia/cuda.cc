// libcuda.so.1: the driver API.
#include "../engine/device.h"
#include "../engine/fault.h"
#include "../engine/host.h"
#include "abi.h"

using namespace dbl;

namespace {

constexpr int kInvalidValue = 1, kOutOfMemory = 2, kNotInitialized = 3, kNoDevice = 100, kInvalidDevice = 101,
              kInvalidContext = 201, kInvalidHandle = 400, kNotReady = 600;
constexpr unsigned kStreamNonBlocking = 1, kEventDisableTiming = 2;

constexpr struct {
    int code;
    const char *name, *text;
} kResults[] = {
    {0, "CUDA_SUCCESS", "no error"},
    {1, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {34, "CUDA_ERROR_STUB_LIBRARY", "the driver is a stub library"},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "device busy or unavailable"},
    {100, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {101, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "uncorrectable ECC error encountered"},
    {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE", "uncorrectable NVLink error"},
    {400, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {600, "CUDA_ERROR_NOT_READY", "device not ready"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY", "system not yet initialized"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "unsupported driver combination"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

std::atomic<bool> initialized;
thread_local Effects effects;  // of the call in progress

template <class Body>
Code any_time(const char* call, Body body, int device = device_for_faults()) {
    try {
        effects = fire_faults(call, device);
        body();
        return {0};
    } catch (const Error& error) {
        return {error.code};
    }
}

template <class Body>
Code after_init(const char* call, Body body, int device = device_for_faults()) {
    return initialized ? any_time(call, body, device) : Code{kNotInitialized};
}

template <class Body>
Code on_device(const char* call, CUdevice ordinal, Body body) {
    if (size_t(ordinal) >= visible_devices().size()) return {initialized ? kInvalidDevice : kNotInitialized};
    int device = visible_devices()[ordinal];
    return after_init(call, [&] { body(device); }, device);
}

template <class Body>
Code in_context(const char* call, Body body) {
    return after_init(call, [&] {
        require(bound_context(), kInvalidContext);
        body();
    });
}

std::shared_ptr<Stream> stream_of(CUstream handle) {
    return handle ? handles<Stream>().get(handle, kInvalidHandle) : Stream::default_for(bound_device());
}

std::shared_ptr<Event> event_of(CUevent handle) { return handles<Event>().get(handle, kInvalidHandle); }

Bytes bytes_at(CUdeviceptr address, size_t size) {
    Bytes bytes = device_bytes(reinterpret_cast<void*>(address), size);
    require(bytes != nullptr, kInvalidValue);
    return bytes;
}

// For the calls that run on the default stream and return when done.
Bytes settled_bytes_at(CUdeviceptr address, size_t size) {
    drain_streams(bound_device(), true);
    return bytes_at(address, size);
}

void copy(void* to, const void* from, size_t size) {
    memcpy(to, from, size);
    corrupt(static_cast<char*>(to), size, effects.corrupt_at);
}

void fill_words(const Bytes& bytes, unsigned value, size_t count) {
    std::fill_n(reinterpret_cast<unsigned*>(bytes.get()), count, value);
}

void describe(int code, const char** out, bool by_name) {
    *out = nullptr;
    for (auto& result : kResults) {
        if (result.code == code) *out = by_name ? result.name : result.text;
    }
    require(*out, kInvalidValue);
}

int attribute(int which) {
    bool hopper = host().model == Model::H100;
    switch (which) {
        case 20: return 0;  // the default compute mode
        case 75: return hopper ? 9 : 8;
        case 76: return hopper ? 0 : 9;
        case 116:
        case 124: return host().text("net", "gdrdma") == "gdrdma";
        case 132: return hopper;
        default: throw Error{kInvalidValue};
    }
}

bool can_access(int device, CUdevice peer) {
    require(size_t(peer) < visible_devices().size(), kInvalidDevice);
    int other = visible_devices()[peer];
    return other != device && host().path(device, other) != Path::CrossSocket;
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) {
    return any_time(__func__, [&] {
        require(flags == 0, kInvalidValue);
        if (int code = host().number("init_error", 0)) throw Error{code};
        require(!host().is_ascend() && !visible_devices().empty(), kNoDevice);
        initialized = true;
    });
}

CUresult cuDriverGetVersion(int* version) {
    return any_time(__func__, [&] { *version = 13000; });
}
CUresult cuGetErrorName(CUresult code, const char** name) {
    return any_time(__func__, [&] { describe(code, name, true); });
}
CUresult cuGetErrorString(CUresult code, const char** text) {
    return any_time(__func__, [&] { describe(code, text, false); });
}

CUresult cuDeviceGetCount(int* count) {
    return after_init(__func__, [&] { *count = visible_devices().size(); });
}
CUresult cuDeviceGet(CUdevice* handle, int ordinal) {
    return on_device(__func__, ordinal, [&](int) { *handle = ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice ordinal) {
    return on_device(__func__, ordinal, [&](int) { snprintf(name, size, "%s", host().chip.c_str()); });
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice ordinal) {
    return on_device(__func__, ordinal, [&](int device) { snprintf(id, size, "%s", host().bus_id(device).c_str()); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice ordinal) {
    return on_device(__func__, ordinal, [&](int device) {
        *uuid = {};
        for (int i = 0; i < 4; i++) uuid->bytes[i] = host().serial(device) >> (24 - 8 * i);
    });
}

CUresult cuDeviceTotalMem_v2(size_t* size, CUdevice ordinal) {
    return on_device(__func__, ordinal, [&](int) { *size = host().memory(); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice ordinal) {
    return on_device(__func__, ordinal, [&](int) { *value = attribute(which); });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice ordinal, CUdevice peer) {
    return on_device(__func__, ordinal, [&](int device) { *can = can_access(device, peer); });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute which, CUdevice ordinal, CUdevice peer) {
    return on_device(__func__, ordinal, [&](int device) {
        bool access = can_access(device, peer);
        require(peer != ordinal, kInvalidDevice);
        require(which >= 1 && which <= 3, kInvalidValue);
        bool nvlink = host().path(device, visible_devices()[peer]) == Path::NvLink;
        *value = which == 1 ? 0 : which == 2 ? access : nvlink;
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice ordinal) {
    return on_device(__func__, ordinal,
                     [&](int device) { *context = reinterpret_cast<CUcontext>(retain_context(device)); });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal) {
    return on_device(__func__, ordinal, [&](int device) { require(release_context(device), kInvalidContext); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
    return after_init(__func__, [&] {
        require(!context || is_live_context(context), kInvalidContext);
        bind_context(reinterpret_cast<Context*>(context));
    });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    return after_init(__func__, [&] { *context = reinterpret_cast<CUcontext>(bound_context()); });
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t size) {
    return in_context(__func__, [&] {
        require(size, kInvalidValue);
        *address = reinterpret_cast<CUdeviceptr>(allocate(bound_device(), size));
        require(*address, kOutOfMemory);
    });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    return in_context(__func__, [&] {
        drain_streams(bound_device(), false);
        require(!address || deallocate(reinterpret_cast<void*>(address)), kInvalidValue);
    });
}

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
    return in_context(__func__, [&] {
        *free = free_memory(bound_device());
        *total = host().memory();
    });
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) {
    return in_context(__func__, [&] { copy(settled_bytes_at(to, size).get(), from, size); });
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) {
    return in_context(__func__, [&] { copy(to, settled_bytes_at(from, size).get(), size); });
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
    return in_context(__func__, [&] { memset(settled_bytes_at(to, count).get(), value, count); });
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
    return in_context(__func__, [&] {
        require(to % 4 == 0, kInvalidValue);
        fill_words(settled_bytes_at(to, count * 4), value, count);
    });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return in_context(__func__, [&] {
        require(to % 4 == 0, kInvalidValue);
        stream_of(stream)->enqueue([=, bytes = bytes_at(to, count * 4)] { fill_words(bytes, value, count); });
    });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    return in_context(__func__, [&] {
        *stream = reinterpret_cast<CUstream>(Stream::start(bound_device(), !(flags & kStreamNonBlocking)).get());
    });
}

CUresult cuStreamQuery(CUstream stream) {
    return in_context(__func__, [&] { require(stream_of(stream)->drain(0), kNotReady); });
}
CUresult cuStreamSynchronize(CUstream stream) {
    return in_context(__func__, [&] { stream_of(stream)->drain(); });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    return after_init(__func__, [&] { handles<Stream>().get(stream, kInvalidHandle)->stop(); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    return in_context(__func__, [&] {
        *event = handles<Event>().add<CUevent>(std::make_shared<Event>(!(flags & kEventDisableTiming)));
    });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return in_context(__func__, [&] { event_of(event)->record(*stream_of(stream)); });
}

CUresult cuEventQuery(CUevent event) {
    return after_init(__func__, [&] { require(event_of(event)->reached(), kNotReady); });
}
CUresult cuEventSynchronize(CUevent event) {
    return after_init(__func__, [&] { event_of(event)->await(); });
}
CUresult cuEventDestroy_v2(CUevent event) {
    return after_init(__func__, [&] { handles<Event>().remove(event_of(event).get()); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    return after_init(__func__, [&] {
        auto first = event_of(start), last = event_of(end);
        require(first->timed && last->timed && first->recorded() && last->recorded(), kInvalidHandle);
        require(first->reached() && last->reached(), kNotReady);
        *milliseconds = last->milliseconds_since(*first);
    });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime(milliseconds, start, end);
}

}  // extern "C"
