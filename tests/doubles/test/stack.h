// Both vendors' libraries behind one set of calls, loaded by name and with the ABI's raw numbers,
// so that the test shares no declaration with the doubles. A failed call throws `dbl::Error`.
#pragma once

#include <dlfcn.h>

#include "../engine/base.h"

class Stack {
public:
    struct Id {
        char bytes[4108];
    };
    struct Message {
        int receiving;
        void* data;
        uint64_t count;
        int type, peer;
    };

    const bool nccl;
    void *comm = nullptr, *stream = nullptr;

    explicit Stack(bool nccl) : nccl(nccl), library_(dlopen(nccl ? "libnccl.so.2" : "libhccl.so", RTLD_NOW)) {
        // Separately, as a real caller would, to prove that the two libraries share their state.
        runtime_ = dlopen(nccl ? "libcuda.so.1" : "libacl_rt.so", RTLD_NOW);
        if (!runtime_) runtime_ = dlopen("libascendcl.so", RTLD_NOW);
        if (nccl) monitor_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    }

    void* symbol(const char* name) const {
        return dlsym(dbl::starts_with(name, "nvml") ? monitor_ : strstr(name, "ccl") ? library_ : runtime_, name);
    }
    template <class Result = int, class... Arguments>
    Result raw(const char* name, Arguments... arguments) {
        dbl::require(symbol(name), -1);
        return reinterpret_cast<Result (*)(Arguments...)>(symbol(name))(arguments...);
    }
    template <class... Arguments>
    void call(const char* name, Arguments... arguments) {
        int code = raw(name, arguments...);
        for (; nccl && code == 7; code = async_error()) usleep(1000);
        dbl::require(!code, code);
    }
    const char* pick(const char* nvidia, const char* ascend) const { return nccl ? nvidia : ascend; }
    int int32() const { return 2; }
    int fp16() const { return nccl ? 6 : 3; }
    int fp32() const { return nccl ? 7 : 4; }
    int bf16() const { return nccl ? 9 : 11; }

    void open(int device) {
        if (nccl) {
            void* context;
            call("cuInit", 0);
            call("cuDevicePrimaryCtxRetain", &context, device);
            call("cuCtxSetCurrent", context);
        } else {
            call("aclInit", nullptr);
            call("aclrtSetDevice", device);
        }
        call(pick("cuStreamCreate", "aclrtCreateStream"), &stream, 1);
    }

    void join(const Id& id, int rank, int size, bool blocking) {
        if (!nccl) return call("HcclCommInitRootInfo", size, &id, rank, &comm);
        struct ByValue {
            char bytes[128];
        } value;
        memcpy(&value, &id, sizeof value);
        uint32_t config[] = {24, 0, 0xcafebeef, 21400, 0, 0x80000000};
        if (blocking) call("ncclCommInitRank", &comm, size, value, rank);
        else call("ncclCommInitRankConfig", &comm, size, value, rank, config);
    }

    void* allocate(size_t size) {
        void* data;
        call(pick("cuMemAlloc_v2", "aclrtMalloc"), &data, size, 0);
        return data;
    }
    template <class T>
    void* upload(const std::vector<T>& values) {
        size_t size = values.size() * sizeof(T);
        void* data = allocate(size);
        if (nccl) call("cuMemcpyHtoD_v2", data, values.data(), size);
        else call("aclrtMemcpy", data, size, values.data(), size, 1);
        return data;
    }
    template <class T>
    std::vector<T> download(void* data, size_t count) {
        wait();
        std::vector<T> values(count);
        if (nccl) call("cuMemcpyDtoH_v2", values.data(), data, count * sizeof(T));
        else call("aclrtMemcpy", values.data(), count * sizeof(T), data, count * sizeof(T), 2);
        return values;
    }

    int async_error() {
        int state = 0;
        raw(pick("ncclCommGetAsyncError", "HcclGetCommAsyncError"), comm, &state);
        return state;
    }
    bool is_busy() {
        int status = 0;
        if (nccl) return raw("cuStreamQuery", stream) == 600;
        call("aclrtStreamQuery", stream, &status);
        return status;
    }
    void wait() {
        for (; is_busy(); usleep(1000)) {
            if (int code = comm ? async_error() : 0) throw dbl::Error{code, " async"};
        }
        call(pick("cuStreamSynchronize", "aclrtSynchronizeStream"), stream);
    }

    void all_reduce(void* data, size_t count, int type, int op = 0) {
        call(pick("ncclAllReduce", "HcclAllReduce"), data, data, count, type, op, comm, stream);
    }
    void post(const Message& m) {
        call(m.receiving ? pick("ncclRecv", "HcclRecv") : pick("ncclSend", "HcclSend"), m.data, m.count, m.type, m.peer,
             comm, stream);
    }
    void post_together(std::vector<Message> messages) {
        if (!nccl) return call("HcclBatchSendRecv", messages.data(), int(messages.size()), comm, stream);
        call("ncclGroupStart");
        for (const Message& message : messages) post(message);
        call("ncclGroupEnd");
    }

    void* mark() {
        void* event;
        call(pick("cuEventCreate", "aclrtCreateEvent"), &event, 0);
        call(pick("cuEventRecord", "aclrtRecordEvent"), event, stream);
        return event;
    }
    std::string last_error() {
        const char* name = pick("ncclGetLastError", "aclGetRecentErrMsg");
        const char* text = symbol(name) ? raw<const char*>(name, nullptr) : nullptr;
        return text ? text : "";
    }

private:
    void *library_, *runtime_, *monitor_ = nullptr;
};
