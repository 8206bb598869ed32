// NCCL's groups, collectives, Send and Recv. A call outside a group is a group of one.
#include "nccl_double.h"

namespace dbl::nccl {
namespace {

struct Launch {
    std::shared_ptr<Stream> stream;
    Operation operation;
};

struct Group {
    int depth = 0, error = 0;
    std::map<std::shared_ptr<Communicator>, vector<Launch>> launches;
    vector<std::shared_ptr<Communicator>> started;
};
thread_local Group group;

int end_group() {
    Group ended = std::exchange(group, {});
    if (ended.error) return ended.error;
    for (auto& [comm, launches] : ended.launches) {
        auto launch_all = [&comm = *comm, launches = launches] {
            for (const Launch& launch : launches) comm.connect(launch.operation, kNever);
            for (const Launch& launch : launches) comm.enqueue(launch.operation, *launch.stream);
        };
        bool connected = true;
        for (const Launch& launch : launches) connected &= comm->missing_links(launch.operation).empty();
        if (connected) {
            launch_all();
        } else {
            comm->start(launch_all);
            ended.started.push_back(comm);
        }
    }
    int result = 0;
    for (auto& comm : ended.started) {
        if (int outcome = comm->outcome()) result = outcome;
    }
    return result;
}

void add_to_group(const std::shared_ptr<Communicator>& comm, const std::shared_ptr<Stream>& stream,
                  const Operation& added) {
    vector<Launch>& launches = group.launches[comm];
    for (Launch& launch : launches) {
        if (launch.stream == stream && launch.operation.absorb(added)) return;
    }
    launches.push_back({stream, added});
}

Type element_type(int code, bool reduced) {
    constexpr Type kTypes[] = {Type::I8,  Type::U8,  Type::I32, Type::U32,  Type::I64, Type::U64,
                               Type::F16, Type::F32, Type::F64, Type::BF16, Type::U8,  Type::U8};
    unsigned known = version() < 22400 || reduced ? 10 : 12;  // the last two are fp8, which is only moved
    require(unsigned(code) < known, kInvalidArgument, format("invalid type %d", code));
    return kTypes[code];
}

Bytes buffer(const void* address, size_t size) {
    Bytes bytes = size ? device_bytes(address, size) : nullptr;
    if (size && !bytes)
        throw Error{kInvalidArgument, format("%p is not a valid pointer to %zu bytes of device memory", address, size)};
    return bytes;
}

void check_rank(int rank, const Comm& comm) {
    require(rank >= 0 && rank < comm.size, kInvalidArgument,
            format("invalid root %d (root should be in the 0..%d range)", rank, comm.size));
}

Code submit(const char* call, ncclComm_t handle, cudaStream_t stream_handle,
            const std::function<Operation(Comm&, const Effects&)>& build) {
    Code result = entry(
        call,
        [&](const Effects& effects) {
            auto comm = ready_communicator(handle);
            const char* bad_stream = "Cuda failure 'invalid resource handle'";
            auto stream = stream_handle ? handles<Stream>().get(stream_handle, kCudaError, bad_stream)
                                        : Stream::default_for(comm->device);
            require(stream->device == comm->device, kCudaError, bad_stream);
            Operation operation = build(*comm, effects);
            if (operation.count || !operation.transfers.empty()) add_to_group(comm, stream, operation);
            return group.depth ? 0 : end_group();
        },
        Call::MovesData);
    if (group.depth && result.value) group.error = result.value;
    return result;
}

Code collective(const char* call, Operation::Kind kind, const void* input, void* output, size_t count, int type,
                int reduction, int root, ncclComm_t handle, cudaStream_t stream) {
    return submit(call, handle, stream, [&](Comm& comm, const Effects& effects) {
        require(unsigned(reduction) <= unsigned(Reduction::Average), kInvalidArgument,
                format("invalid reduction operation %d", reduction));
        check_rank(root, comm);
        bool reduces = kind != Operation::Broadcast && kind != Operation::AllGather;
        Operation op{kind, effects, element_type(type, reduces), count, Reduction(reduction), root};
        op.input = buffer(input, op.input_size(comm.rank, comm.size));
        op.output = buffer(output, op.output_size(comm.rank, comm.size));
        return op;
    });
}

Code point_to_point(const char* call, bool sending, const void* address, size_t count, int type, int peer,
                    ncclComm_t handle, cudaStream_t stream) {
    return submit(call, handle, stream, [&](Comm& comm, const Effects& effects) {
        check_rank(peer, comm);
        size_t size = count * size_of(element_type(type, false));
        Operation op{Operation::Transfers, effects};
        op.transfers.push_back({sending, peer, buffer(address, size), size, effects});
        return op;
    });
}

}  // namespace

int outcome_or_defer(const std::shared_ptr<Communicator>& comm) {
    if (!group.depth) return comm->outcome();
    group.started.push_back(comm);
    return 0;
}

}  // namespace dbl::nccl

using namespace dbl;
using namespace dbl::nccl;

extern "C" {

ncclResult_t ncclGroupStart() {
    return entry(__func__, [](const Effects&) {
        group.depth++;
        return 0;
    });
}

ncclResult_t ncclGroupEnd() {
    bool was_open = group.depth > 0;
    group.depth -= was_open;
    Code result = entry(__func__, [&](const Effects&) {
        require(was_open, kInvalidUsage, "ncclGroupEnd: not in a group call.");
        return group.depth ? 0 : end_group();
    });
    if (!group.depth) group = {};  // a planted failure closes the group too
    return result;
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
    return collective(__func__, Operation::AllReduce, input, output, count, type, op, 0, comm, stream);
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
    return collective(__func__, Operation::Broadcast, input, output, count, type, 0, root, comm, stream);
}

ncclResult_t ncclReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
    return collective(__func__, Operation::Reduce, input, output, count, type, op, root, comm, stream);
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
    return collective(__func__, Operation::AllGather, input, output, count, type, 0, 0, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
    return collective(__func__, Operation::ReduceScatter, input, output, count, type, op, 0, comm, stream);
}

ncclResult_t ncclAlltoAll(const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t handle,
                          cudaStream_t stream) {
    return submit(__func__, handle, stream, [&](Comm& comm, const Effects& effects) {
        require(version() >= 22800, kInvalidUsage, "ncclAlltoAll does not exist in NCCL " + version_text());
        size_t size = count * size_of(element_type(type, false));
        Operation op{Operation::Transfers, effects};
        op.add_all_to_all(comm.size, buffer(input, size * comm.size), buffer(output, size * comm.size), size);
        return op;
    });
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return point_to_point(__func__, true, input, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
    return point_to_point(__func__, false, output, count, type, peer, comm, stream);
}

}  // extern "C"
