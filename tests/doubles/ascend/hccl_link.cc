// An HCCL communicator's device links, and its words for their failures.
#include "hccl_double.h"

namespace dbl::ascend {
namespace {

constexpr double kLinkDiagnosisSeconds = 30, kRoceRetrySeconds = 30;
constexpr int kTaskTimeout = 507048;

struct Launch {
    std::shared_ptr<Communicator> comm;
    std::shared_ptr<Stream> stream;
    Operation operation;
};
thread_local int group_depth;
thread_local vector<Launch> group;

}  // namespace

string stage(const char* tags) { return kSplitLayout ? tags : ""; }

string planted_text(const char* call, int code) {
    switch (code) {
        case kBadParameter: return format("EI0003: A parameter of [%s] is invalid.", call);
        case kNoMemory:
        case kOutOfMemory: return "EI0011: Failed to allocate NPU memory.";
        case kUnavailable:
            return "EJ0001: Failed to initialize the HCCP process. Reason: Maybe the last training process is running.";
        case kTimeout: return "EI0006: Getting socket times out. Reason: the remote rank did not answer in time.";
        case kNetwork: return "EJ0002: The network port is down.";
        case kRemote: return "EI0013: An error cqe occurred during operator execution.";
        default: return format("EI9999: [%s] failed, ret[%d].", call, code);
    }
}

Communicator::Communicator(int rank, int size) : Comm(Style::Hccl, rank, size, bound_device()) {
    execution_seconds = settings.execution_seconds;
    retransmit_seconds = host().scaled(kRoceRetrySeconds);
}

std::shared_ptr<Communicator> communicator(HcclComm handle) {
    return handles<Communicator>().get(handle, kBadPointer, "EI0003: Parameter [comm] is not a live communicator.");
}

string Communicator::describe_link(int peer) const {
    auto end = [&](int of) { return format("%s/%d", peers[of].network.ip().c_str(), peers[of].device); };
    return format(
        "createLink para:rank[%d]-localUserrank[%d]-localIpAddr[%s], "
        "remoteRank[%d]-remoteUserrank[%d]-remoteIpAddr[%s], "
        "machineType[1], linkMode[1], isUsedRdma[%d]",
        rank, rank, end(rank).c_str(), peer, peer, end(peer).c_str(), uses_roce(peer));
}

bool Communicator::uses_roce(int peer) const {
    return !is_local(peer) && (peers[rank].super_pod < 0 || peers[rank].super_pod != peers[peer].super_pod);
}

void Communicator::launch(const Operation& operation, Stream& stream) {
    for (int peer = 0; peer < size; peer++) {
        if (peers[peer].buffer_size == peers[rank].buffer_size) continue;
        throw Error{kBadParameter, format("EI0005: CMD information cclBufferSize check fail. local[%ld], remote[%ld]",
                                          peers[rank].buffer_size, peers[peer].buffer_size)};
    }
    for (const LinkId& id : missing_links(operation)) {
        require(!uses_roce(id.peer) || !host().entry("nic_down", device), kNetwork);
    }
    double deadline = now() + settings.connect_seconds + host().scaled(kLinkDiagnosisSeconds);
    try {
        connect(operation, deadline);
    } catch (const Failure& failure) {
        // A peer that has gone looks like one that is late.
        while (now() < deadline && !aborted) sleep_for(0.01);
        require(!aborted, kInternal, "the communicator was destroyed while its links were being built");
        int peer = failure.rank;
        plog(Log::Error, "HCCL",
             format("[Wait][LinkEstablish]wait socket establish timeout, role[1] rank[%d] timeout[%ld s]", rank,
                    settings.connect_timeout));
        plog(Log::Error, "HCCL", "   _________________________LINK_ERROR_INFO___________________________");
        plog(Log::Error, "HCCL",
             "   |  dest_ip(user_rank)  |   dest_port   |  src_ip(user_rank)   |   src_port   |   MyRole   |   Status  "
             " |    TlsStatus   |");
        plog(Log::Error, "HCCL",
             format("   |  %s(%d)   |  16666  |   %s(%d)   |  0  |  client  | time out |   DISABLE  | LinkInfo",
                    peers[peer].device_ip, peer, peers[rank].device_ip, rank));
        plog(Log::Error, "HCCL", stage("[InitChannelStage][Timeout]") + "Transport init error! " + describe_link(peer));
        throw Error{kTimeout};
    }
    enqueue(operation, stream);
}

Code submit(const char* call, HcclComm handle, aclrtStream stream_handle,
            const std::function<Operation(Comm&, const Effects&)>& build) {
    return entry(
        call,
        [&](const Effects& effects) {
            auto comm = communicator(handle);
            require(bound_device() == comm->device, kRuntime,
                    "EE1001: This thread has not set the communicator's device.");
            auto stream =
                handles<Stream>().get(stream_handle, kBadPointer, "EI0003: Parameter [stream] is not a live stream.");
            Operation operation = build(*comm, effects);
            if (!operation.count && operation.transfers.empty()) return;
            if (!group_depth) return comm->launch(operation, *stream);
            for (Launch& launch : group) {
                if (launch.comm == comm && launch.stream == stream && launch.operation.absorb(operation)) return;
            }
            group.push_back({comm, stream, operation});
        },
        Call::MovesData);
}

void start_group() {
    require(!host().is_early_ascend(), kNotSupported, "groups are not supported on " + host().chip);
    group_depth++;
}

void end_group() {
    require(group_depth, kNotSupported, "no group is open");
    if (--group_depth) return;
    for (Launch& launch : std::exchange(group, {})) launch.comm->launch(launch.operation, *launch.stream);
}

void Communicator::linked(const LinkId& id) { plog(Log::Run, "HCCL", describe_link(id.peer)); }

void Communicator::failed(const Failure& failure) {
    if (failure.kind == Failure::Planted) {
        plog(Log::Error, "HCCL", planted_text("task", failure.code));
        async_error = failure.code;
    } else if (failure.kind == Failure::Mismatch) {
        plog(Log::Error, "HCCL", "EI0005: CMD information check fail: " + failure.detail);
    } else if (uses_roce(failure.rank)) {
        plog(Log::Error, "HCCL",
             planted_text("task", kRemote) +
                 format(" localIp[%s], remoteIp[%s]", peers[rank].device_ip, peers[failure.rank].device_ip));
        async_error = kRemote;
    }
}

void Communicator::expired(Stream& stream) {
    plog(Log::Error, "HCCL",
         stage("[TaskExecStage][Timeout]") + "EI0002: The wait execution of the Notify register times out.");
    stream.error = kTaskTimeout;
}

}  // namespace dbl::ascend
