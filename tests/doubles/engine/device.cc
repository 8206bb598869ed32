#include "device.h"

#include <sys/mman.h>

#include "claim.h"
#include "host.h"

namespace dbl {
namespace {

Context contexts[16];
thread_local Context* thread_context;
std::atomic<int> process_device{-1};

vector<int> parse_visible_devices() {
    const char* list = getenv(host().is_ascend() ? "ASCEND_RT_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
    if (!list) return host().present;
    vector<int> visible;
    for (const string& item : split(list, ',')) {
        int match = -1;
        for (int device : host().present) {
            if (parse_integer(item) == host().index_of(device) || item == device_uuid(device)) match = device;
        }
        // Both vendors stop silently at the first entry that they dislike.
        bool descends = host().is_ascend() && !visible.empty() && match < visible.back();
        if (match < 0 || descends || std::count(visible.begin(), visible.end(), match)) break;
        visible.push_back(match);
    }
    return visible;
}

struct Memory {
    struct Allocation {
        int device;
        size_t size;
        Bytes bytes;
    };
    std::mutex mutex;
    std::map<uintptr_t, Allocation> allocations;

    size_t available(int device) const {
        size_t left = host().entry("busy", device) ? host().memory() / 10 : host().memory();
        for (auto& item : allocations) left -= item.second.device == device ? item.second.size : 0;
        return left;
    }
};

char* map_pages(size_t size, int protection) {
    void* pages = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? nullptr : static_cast<char*>(pages);
}

}  // namespace

const vector<int>& visible_devices() {
    static auto* visible = new vector<int>(parse_visible_devices());
    return *visible;
}

int visible_index(int device) {
    return std::find(visible_devices().begin(), visible_devices().end(), device) - visible_devices().begin();
}

string device_uuid(int device) { return format("GPU-%08x-0000-0000-0000-000000000000", host().serial(device)); }

Context* retain_context(int device) {
    claim("context", device);
    contexts[device].device = process_device = device;
    contexts[device].references++;
    return &contexts[device];
}

bool release_context(int device) {
    if (contexts[device].references == 0) return false;
    contexts[device].references--;
    release("context", device);
    return true;
}

bool is_live_context(const void* handle) {
    return std::any_of(std::begin(contexts), std::end(contexts), [&](auto& c) { return &c == handle && c.references; });
}

void bind_context(Context* context) { thread_context = context; }
Context* bound_context() { return is_live_context(thread_context) ? thread_context : nullptr; }
int bound_device() { return bound_context() ? bound_context()->device : -1; }

int device_for_faults() {
    if (thread_context) return thread_context->device;
    return visible_devices().size() == 1 ? visible_devices()[0] : process_device.load();
}

void* allocate(int device, size_t size) {
    Memory& memory = forever<Memory>();
    Lock lock(memory.mutex);
    char* backing = size <= memory.available(device) ? map_pages(size, PROT_READ | PROT_WRITE) : nullptr;
    if (!backing) return nullptr;
    Bytes bytes(backing, [size](char* pages) { munmap(pages, size); });
    char* address = map_pages(size, PROT_NONE);
    if (address) memory.allocations[uintptr_t(address)] = {device, size, bytes};
    return address;
}

bool deallocate(const void* address) {
    Memory& memory = forever<Memory>();
    Lock lock(memory.mutex);
    auto found = memory.allocations.find(uintptr_t(address));
    if (found == memory.allocations.end()) return false;
    munmap(const_cast<void*>(address), found->second.size);
    memory.allocations.erase(found);
    return true;
}

size_t free_memory(int device) {
    Lock lock(forever<Memory>().mutex);
    return forever<Memory>().available(device);
}

Bytes device_bytes(const void* address, size_t size) {
    Memory& memory = forever<Memory>();
    Lock lock(memory.mutex);
    auto after = memory.allocations.upper_bound(uintptr_t(address));
    if (after == memory.allocations.begin()) return nullptr;
    auto& [start, allocation] = *--after;
    size_t offset = uintptr_t(address) - start;
    if (offset > allocation.size || size > allocation.size - offset) return nullptr;
    return Bytes(allocation.bytes, allocation.bytes.get() + offset);
}

std::shared_ptr<Stream> Stream::start(int device, bool blocking) {
    auto stream = std::make_shared<Stream>();
    stream->device = device;
    stream->blocking = blocking;
    std::thread([stream] { stream->run(); }).detach();
    handles<Stream>().add<void*>(stream);
    return stream;
}

std::shared_ptr<Stream> Stream::default_for(int device) {
    static std::mutex mutex;
    Lock lock(mutex);
    auto& stream = forever<std::map<int, std::shared_ptr<Stream>>>()[device];
    if (!stream) stream = start(device, true);
    return stream;
}

void Stream::enqueue(std::function<void()> work) {
    Lock lock(mutex_);
    queue_.push_back(std::move(work));
    changed_.notify_all();
}

bool Stream::drain(double seconds) {
    Lock lock(mutex_);
    auto idle = [&] { return queue_.empty(); };
    if (seconds == kNever) changed_.wait(lock, idle);
    return idle() || (seconds > 0 && changed_.wait_for(lock, std::chrono::duration<double>(seconds), idle));
}

void Stream::stop() {
    handles<Stream>().remove(this);
    Lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
}

void Stream::run() {
    for (Lock lock(mutex_);;) {
        changed_.wait(lock, [&] { return stopped_ || !queue_.empty(); });
        if (queue_.empty()) return;
        auto work = std::move(queue_.front());
        lock.unlock();
        std::exchange(work, nullptr)();
        lock.lock();
        queue_.pop_front();  // only now, so that an empty queue means idle
        changed_.notify_all();
    }
}

void drain_streams(int device, bool only_blocking) {
    for (auto& [handle, stream] : handles<Stream>().all()) {
        if (stream->device == device && (stream->blocking || !only_blocking)) stream->drain();
    }
}

void Event::record(Stream& stream) {
    mark_ = std::make_shared<std::atomic<double>>(NAN);
    stream.enqueue([mark = mark_, &stream] { *mark = stream.clock; });
}

void Event::await() const {
    while (!reached()) sleep_for(0.001);
}

}  // namespace dbl
