// libascendcl.so, or libacl_rt.so: the ACL runtime.
#include "../engine/device.h"
#include "../engine/fault.h"
#include "../engine/host.h"
#include "runtime.h"

using namespace dbl;
using namespace dbl::ascend;

namespace {

constexpr int kInvalidParameter = 100000, kUninitialized = 100001, kRepeatedInit = 100002, kInvalidArgument = 107000,
              kInvalidDevice = 107001, kNoContext = 107002, kForeignStream = 107003, kNoTimestamp = 107006,
              kStreamAborted = 107023, kNotSupported = 207000, kOutOfMemory = 207001, kStreamTimeout = 507046;
constexpr uint32_t kEventTimeLine = 0x8;
enum Direction { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice };

std::atomic<bool> initialized;
thread_local Effects effects;  // of the call in progress

template <class Body>
Code entry(const char* call, Body body, int device = device_for_faults()) {
    try {
        effects = fire_faults(call, device);
        body();
        return {0};
    } catch (const Error& error) {
        report("ASCENDCL",
               error.text.empty() ? format("EE9999: %s failed, runtime result = %d.", call, error.code) : error.text);
        return {error.code};
    }
}

void require_driver() {
    if (int code = host().number("init_error", 0)) throw Error{code};
    require(host().is_ascend(), kInvalidDevice);
}

template <class Body>
Code on_device(const char* call, int32_t index, Body body) {
    int device = size_t(index) < visible_devices().size() ? visible_devices()[index] : -1;
    return entry(
        call,
        [&] {
            require_driver();
            require(device >= 0, kInvalidDevice,
                    format("EE1001: Invalid device id %d, valid range is [0, %zu).", index, visible_devices().size()));
            body(device);
        },
        device);
}

template <class Body>
Code in_context(const char* call, Body body) {
    return entry(call, [&] {
        require(bound_context(), kNoContext, "EE1001: The context is empty. Set a device on this thread.");
        body();
    });
}

std::shared_ptr<Stream> stream_of(aclrtStream handle) {
    auto stream = handle ? handles<Stream>().get(handle, kInvalidArgument) : Stream::default_for(bound_device());
    require(stream->device == bound_device(), kForeignStream);
    return stream;
}

std::shared_ptr<Event> event_of(aclrtEvent handle) { return handles<Event>().get(handle, kInvalidArgument); }

void synchronize(aclrtStream handle, double seconds) {
    auto stream = stream_of(handle);
    require(stream->drain(seconds), kStreamTimeout, "EE1002: Stream synchronize timeout.");
    require(!stream->aborted, kStreamAborted);
    require(!stream->error, stream->error, "EI0002: The wait execution of the Notify register times out.");
}

void destroy_stream(aclrtStream handle, bool force) {
    require(handle, kInvalidParameter);
    auto stream = stream_of(handle);
    if (force) stream->aborted = true;
    else stream->drain();
    stream->stop();
}

Bytes bytes_at(const void* address, size_t size, bool on_device) {
    Bytes bytes = device_bytes(address, on_device ? size : 0);
    require(address && on_device == bool(bytes), kInvalidArgument,
            "EE1001: The address is not memory of the stated kind and size.");
    return on_device ? bytes : Bytes(Bytes(), static_cast<char*>(const_cast<void*>(address)));
}

string package_version(bool of_driver) { return of_driver ? "25.2.0" : cann_version(); }

}  // namespace

extern "C" {

aclError aclInit(const char*) {
    return entry(__func__, [] {
        require_driver();
        require(!initialized.exchange(true), kRepeatedInit);
    });
}

aclError aclFinalize() {
    return entry(__func__, [] { require(initialized.exchange(false), kUninitialized); });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
    return entry(__func__, [&] {
        require_driver();
        *count = visible_devices().size();
    });
}

aclError aclrtSetDevice(int32_t index) {
    return on_device(__func__, index, [](int device) {
        require(initialized, kUninitialized);
        bind_context(retain_context(device));
    });
}

aclError aclrtResetDevice(int32_t index) {
    return on_device(__func__, index, [](int device) {
        drain_streams(device, false);
        require(release_context(device), kNoContext);
    });
}

aclError aclrtGetDevice(int32_t* index) {
    return in_context(__func__, [&] { *index = visible_index(bound_device()); });
}

aclError aclrtGetPhyDevIdByLogicDevId(int32_t index, int32_t* physical) {
    return on_device(__func__, index, [&](int device) { *physical = device; });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
    return in_context(__func__, [&] { *context = bound_context(); });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    return entry(__func__, [&] {
        require(is_live_context(context), kInvalidParameter);
        bind_context(static_cast<Context*>(context));
    });
}

aclError aclrtCreateStream(aclrtStream* stream) {
    return in_context(__func__, [&] { *stream = Stream::start(bound_device(), false).get(); });
}

aclError aclrtDestroyStream(aclrtStream stream) {
    return in_context(__func__, [&] { destroy_stream(stream, false); });
}
aclError aclrtDestroyStreamForce(aclrtStream stream) {
    return in_context(__func__, [&] { destroy_stream(stream, true); });
}

aclError aclrtStreamAbort(aclrtStream stream) {
    return in_context(__func__, [&] {
        require(!host().is_early_ascend(), kNotSupported);
        stream_of(stream)->aborted = true;
    });
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
    return in_context(__func__, [&] { *status = Code{!stream_of(stream)->drain(0)}; });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
    return in_context(__func__, [&] { synchronize(stream, kNever); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
    return in_context(__func__, [&] {
        require(milliseconds > 0 || milliseconds == -1, kInvalidArgument);
        synchronize(stream, milliseconds < 0 ? kNever : milliseconds / 1000.0);
    });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
    return in_context(__func__, [&] { *event = handles<Event>().add<aclrtEvent>(std::make_shared<Event>(true)); });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) {
    return in_context(
        __func__, [&] { *event = handles<Event>().add<aclrtEvent>(std::make_shared<Event>(flag & kEventTimeLine)); });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
    return in_context(__func__, [&] { handles<Event>().remove(event_of(event).get()); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
    return in_context(__func__, [&] { event_of(event)->record(*stream_of(stream)); });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
    return in_context(__func__, [&] { event_of(event)->await(); });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
    return in_context(__func__, [&] {
        auto first = event_of(start), last = event_of(end);
        for (auto& event : {first, last}) require(event->timed && event->recorded() && event->reached(), kNoTimestamp);
        *milliseconds = last->milliseconds_since(*first);
    });
}

aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy policy) {
    return in_context(__func__, [&] {
        require(size && unsigned(policy) <= 5, kInvalidParameter);
        *address = allocate(bound_device(), size);
        require(*address, kOutOfMemory, "EL0004: Failed to allocate memory.");
    });
}

aclError aclrtFree(void* address) {
    return in_context(__func__, [&] { require(deallocate(address), kInvalidArgument); });
}

aclError aclrtMallocHost(void** address, size_t size) {
    return in_context(__func__, [&] {
        require(size, kInvalidParameter);
        *address = malloc(size);
        require(*address, kOutOfMemory);
    });
}

aclError aclrtFreeHost(void* address) {
    return entry(__func__, [&] { free(address); });
}

// Like aclrtMemset, this does not wait for any stream.
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind) {
    return in_context(__func__, [&] {
        int direction = kind;
        require(size <= room && unsigned(direction) <= DeviceToDevice, kInvalidArgument);
        Bytes target = bytes_at(to, size, direction == HostToDevice || direction == DeviceToDevice);
        memmove(target.get(), bytes_at(from, size, direction >= DeviceToHost).get(), size);
        corrupt(target.get(), size, effects.corrupt_at);
    });
}

aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size) {
    return in_context(__func__, [&] {
        require(size <= room, kInvalidArgument);
        memset(bytes_at(to, size, true).get(), value, size);
    });
}

aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t* free, size_t* total) {
    return in_context(__func__, [&] {
        bool exists = attribute != 0 || host().model == Model::Ascend310P;  // the others have no DDR
        *free = exists ? free_memory(bound_device()) : 0;
        *total = exists ? host().memory() : 0;
    });
}

const char* aclrtGetSocName() { return entry(__func__, require_driver).value ? nullptr : host().chip.c_str(); }
const char* aclGetRecentErrMsg() {
    return entry(__func__, [] {}).value ? nullptr : take_recent_error();
}

aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
    return entry(__func__, [&] { std::tie(*major, *minor, *patch) = std::tuple(1, 12, 0); });
}

aclError aclsysGetCANNVersion(aclCANNPackageName package, aclCANNPackageVersion* out) {
    return entry(__func__, [&] {
        require(unsigned(package) <= 7, kInvalidParameter);
        *out = {};
        copy_text(out->version, package_version(package == 7));
    });
}

aclError aclsysGetVersionStr(char* package, char* out) {
    return entry(__func__, [&] { snprintf(out, 128, "%s", package_version(strcmp(package, "driver") == 0).c_str()); });
}

}  // extern "C"
