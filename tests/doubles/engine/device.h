// A process's view of its devices: numbering, contexts, memory, streams and events.
#pragma once

#include "base.h"

namespace dbl {

// Physical ids by the index that the process uses.
const vector<int>& visible_devices();
int visible_index(int device);
string device_uuid(int device);

struct Context {
    int device = -1;
    std::atomic<int> references{0};
};

Context* retain_context(int device);
bool release_context(int device);
bool is_live_context(const void* handle);
void bind_context(Context* context);
Context* bound_context();  // the calling thread's, if it is live
int bound_device();        // or -1
int device_for_faults();   // the thread's device, else the process's, else -1

// Host bytes behind a range of device memory. They outlive a free, so a running operation stays safe.
using Bytes = std::shared_ptr<char>;

// The address faults if the host touches it. Null when the device is full.
void* allocate(int device, size_t size);
bool deallocate(const void* address);
size_t free_memory(int device);
// Null unless the whole range lies in one allocation.
Bytes device_bytes(const void* address, size_t size);

class Stream {
public:
    static std::shared_ptr<Stream> start(int device, bool blocking);
    static std::shared_ptr<Stream> default_for(int device);

    int device;
    bool blocking;  // ordered with synchronous copies
    std::atomic<bool> aborted{false};
    std::atomic<int> error{0};
    double clock = 0;  // device time, which only the stream's own work reads and advances

    void enqueue(std::function<void()> work);
    bool drain(double seconds = kNever);
    void stop();  // once the queued work is done

private:
    void run();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> queue_;
    bool stopped_ = false;
};

void drain_streams(int device, bool only_blocking);

class Event {
public:
    explicit Event(bool timed) : timed(timed) {}

    const bool timed;

    void record(Stream& stream);
    bool recorded() const { return mark_ != nullptr; }
    bool reached() const { return !mark_ || !std::isnan(*mark_); }
    void await() const;
    float milliseconds_since(const Event& start) const { return (*mark_ - *start.mark_) * 1000; }

private:
    std::shared_ptr<std::atomic<double>> mark_;
};

}  // namespace dbl
