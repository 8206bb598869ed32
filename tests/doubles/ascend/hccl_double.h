// What the parts of libhccl.so and libhcomm.so share.
#pragma once

#include "../engine/comm.h"
#include "runtime.h"

namespace dbl::ascend {

constexpr int kBadParameter = 1, kBadPointer = 2, kNoMemory = 3, kInternal = 4, kNotSupported = 5, kUnavailable = 7,
              kTimeout = 9, kTcpConnect = 11, kRuntime = 15, kNetwork = 19, kRemote = 21, kOutOfMemory = 24;

// The environment, checked as the library checks it. Times are already scaled.
struct Settings {
    Settings();

    long connect_timeout, buffer_size, base_port;
    double connect_seconds, execution_seconds;
    bool shares_device, uses_super_pod;

    Interface host_interface() const;
};

// What each chip allows. These throw the library's error.
void check_group(const vector<Peer>& peers);
void check_pair(int device, int other);
void require_rooted_collectives();  // Broadcast, Reduce and Barrier
Type moved_type(int code);
Type reduced_type(int code, int reduction);

struct TableEntry {
    string server_id, host_ip, device_ip;
    int device;
};
vector<TableEntry> load_rank_table(const char* path);  // by rank

class Communicator : public Comm {
public:
    Communicator(int rank, int size);
    ~Communicator() override { deallocate(buffers); }

    Settings settings;
    void* buffers = nullptr;
    bool from_rank_table = false;
    std::atomic<int> async_error{0};

    // Blocks on the host while it builds the links that the operation lacks.
    void launch(const Operation& operation, Stream& stream);

private:
    bool uses_roce(int peer) const;
    string describe_link(int peer) const;
    void linked(const LinkId& id) override;
    void failed(const Failure& failure) override;
    void expired(Stream& stream) override;
};

std::shared_ptr<Communicator> communicator(HcclComm handle);
// Builds an operation from a call's arguments and launches it, or adds it to the open group.
Code submit(const char* call, HcclComm handle, aclrtStream stream,
            const std::function<Operation(Comm&, const Effects&)>& build);
void start_group();
void end_group();
string stage(const char* tags);  // only the split layout prints them
string planted_text(const char* call, int code);

template <class Body>
Code entry(const char* call, Body body, Call kind = Call::Plain) {
    try {
        body(fire_faults(call, device_for_faults(), kind));
        return {0};
    } catch (const Error& error) {
        report("HCCL", error.text.empty() ? planted_text(call, error.code) : error.text);
        return {error.code};
    } catch (const Failure& failure) {
        report("HCCL",
               format("[%s]socket %s failed: %s", call, failure.address.text().c_str(), failure.detail.c_str()));
        return {kTcpConnect};
    }
}

}  // namespace dbl::ascend
