// What the parts of libnccl.so.2 share.
#pragma once

#include "../engine/comm.h"
#include "abi.h"

namespace dbl::nccl {

constexpr int kCudaError = 1, kSystemError = 2, kInternalError = 3, kInvalidArgument = 4, kInvalidUsage = 5,
              kRemoteError = 6, kInProgress = 7;

// Settings and logs.
int version();
string version_text();
string setting(const char* name);  // the environment, then the conf files
void info(const char* subsystems, int device, const string& text);
void warn(int device, const string& text);
string last_warning();
const char* result_text(int code);
int report(const Error& error, int device);  // logs it, and gives its code

// The host's networks.
std::optional<Address> fixed_root();  // NCCL_COMM_ID
const Interface& bootstrap_interface();
struct Network {
    bool is_rdma = false, is_gpu_direct = false;
    vector<int> nics;  // by the index that the logs use

    int index_for(int device) const;
};
const Network& network(int device);

class Communicator : public Comm {
public:
    using Comm::Comm;

    bool blocking = true, finalized = false;
    std::atomic<int> state{0};

    // Runs `job` on its own thread, with `state` in progress until it ends.
    void start(std::function<void()> job);
    void await_job() const;
    int outcome() const;  // waits first, if blocking
    Path path(int peer) const override;

private:
    void linked(const LinkId& id) override;
    void failed(const Failure& failure) override;
};

long bus_number(int device);  // as the logs print a PCI address
Error explain_socket(const Failure& failure);
std::shared_ptr<Communicator> communicator(ncclComm_t handle);
std::shared_ptr<Communicator> ready_communicator(ncclComm_t handle);
// The result of a call that has started a job: inside a group, `ncclGroupEnd` collects it instead.
int outcome_or_defer(const std::shared_ptr<Communicator>& comm);

// `body` takes the call's `Effects` and gives its result.
template <class Body>
Code entry(const char* call, Body body, Call kind = Call::Plain) {
    try {
        return {body(fire_faults(call, device_for_faults(), kind))};
    } catch (const Error& error) {
        return {report(error, device_for_faults())};
    } catch (const Failure& failure) {
        return {report(explain_socket(failure), device_for_faults())};
    }
}

}  // namespace dbl::nccl
