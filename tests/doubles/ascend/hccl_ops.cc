// HCCL's collectives, Send and Recv: libhccl.so in the split layout.
#include "hccl_double.h"

using namespace dbl;
using namespace dbl::ascend;

namespace {

Bytes buffer(const void* address, size_t size) {
    if (!size) return nullptr;
    Bytes bytes = device_bytes(address, size);
    if (!bytes) throw Error{kBadPointer, format("EI0003: Buffer %p is not %zu bytes of device memory.", address, size)};
    return bytes;
}

void check_rank(uint32_t rank, const Comm& comm) {
    require(rank < uint32_t(comm.size), kBadParameter,
            format("EI0003: Rank [%u] is invalid. Reason: there are %d ranks.", rank, comm.size));
}

Code collective(const char* call, Operation::Kind kind, const void* input, void* output, uint64_t count, int type,
                int reduction, uint32_t root, HcclComm handle, aclrtStream stream) {
    return submit(call, handle, stream, [&](Comm& comm, const Effects& effects) {
        if (kind == Operation::Broadcast || kind == Operation::Reduce) require_rooted_collectives();
        check_rank(root, comm);
        bool reduces = kind != Operation::Broadcast && kind != Operation::AllGather;
        require(!count || (input && output), kBadPointer, "EI0003: A buffer is null.");
        Operation op{
            kind,     effects, reduces ? reduced_type(type, reduction) : moved_type(type), count, Reduction(reduction),
            int(root)};
        op.input = buffer(input, op.input_size(comm.rank, comm.size));
        op.output = buffer(output, op.output_size(comm.rank, comm.size));
        return op;
    });
}

Code batch(const char* call, const vector<HcclSendRecvItem>& items, bool allows_self, HcclComm handle,
           aclrtStream stream) {
    return submit(call, handle, stream, [&](Comm& comm, const Effects& effects) {
        Operation op{Operation::Transfers, effects};
        for (const HcclSendRecvItem& item : items) {
            int peer = item.remoteRank;
            check_rank(peer, comm);
            require(allows_self || peer != comm.rank, kBadParameter, "EI0003: The remote rank is this rank.");
            require(unsigned(item.sendRecvType) <= 1, kBadParameter, "EI0003: Parameter [sendRecvType] is invalid.");
            if (comm.is_local(peer)) check_pair(comm.device, comm.peers[peer].device);
            size_t size = item.count * size_of(moved_type(item.dataType));
            if (size) op.transfers.push_back({item.sendRecvType == 0, peer, buffer(item.buf, size), size, effects});
        }
        return op;
    });
}

void check_all_to_all(const Comm& comm, const void* input, const void* output) {
    require(input != output, kBadParameter, "EI0003: The send and receive buffers must differ.");
    require(host().model != Model::Ascend310P || comm.size <= 4, kNotSupported,
            "AlltoAll takes at most 4 devices on " + host().chip);
}

}  // namespace

extern "C" {

HcclResult HcclAllReduce(void* input, void* output, uint64_t count, HcclDataType type, HcclReduceOp op, HcclComm comm,
                         aclrtStream stream) {
    return collective(__func__, Operation::AllReduce, input, output, count, type, op, 0, comm, stream);
}

HcclResult HcclBroadcast(void* data, uint64_t count, HcclDataType type, uint32_t root, HcclComm comm,
                         aclrtStream stream) {
    return collective(__func__, Operation::Broadcast, data, data, count, type, 0, root, comm, stream);
}

HcclResult HcclAllGather(void* input, void* output, uint64_t count, HcclDataType type, HcclComm comm,
                         aclrtStream stream) {
    return collective(__func__, Operation::AllGather, input, output, count, type, 0, 0, comm, stream);
}

HcclResult HcclReduceScatter(void* input, void* output, uint64_t count, HcclDataType type, HcclReduceOp op,
                             HcclComm comm, aclrtStream stream) {
    return collective(__func__, Operation::ReduceScatter, input, output, count, type, op, 0, comm, stream);
}

HcclResult HcclReduce(void* input, void* output, uint64_t count, HcclDataType type, HcclReduceOp op, uint32_t root,
                      HcclComm comm, aclrtStream stream) {
    return collective(__func__, Operation::Reduce, input, output, count, type, op, root, comm, stream);
}

HcclResult HcclAlltoAll(const void* input, uint64_t send_count, HcclDataType send_type, const void* output,
                        uint64_t receive_count, HcclDataType receive_type, HcclComm handle, aclrtStream stream) {
    return submit(__func__, handle, stream, [&](Comm& comm, const Effects& effects) {
        check_all_to_all(comm, input, output);
        require(send_count == receive_count && send_type == receive_type, kBadParameter,
                "EI0003: The send and receive sides differ.");
        size_t size = send_count * size_of(moved_type(send_type));
        Operation op{Operation::Transfers, effects};
        op.add_all_to_all(comm.size, buffer(input, size * comm.size), buffer(output, size * comm.size), size);
        return op;
    });
}

HcclResult HcclAlltoAllV(const void* input, const void* send_counts, const void* send_offsets, HcclDataType send_type,
                         const void* output, const void* receive_counts, const void* receive_offsets,
                         HcclDataType receive_type, HcclComm handle, aclrtStream stream) {
    return submit(__func__, handle, stream, [&](Comm& comm, const Effects& effects) {
        check_all_to_all(comm, input, output);
        Operation op{Operation::Transfers, effects};
        auto add_side = [&](bool sending, const void* base, const void* counts, const void* offsets, size_t element) {
            for (int peer = 0; peer < comm.size; peer++) {
                size_t size = static_cast<const uint64_t*>(counts)[peer] * element;
                const char* start =
                    static_cast<const char*>(base) + static_cast<const uint64_t*>(offsets)[peer] * element;
                if (size)
                    op.transfers.push_back(
                        {sending, peer, buffer(start, size), size, sending ? Effects{effects.slowdowns} : effects});
            }
        };
        add_side(true, input, send_counts, send_offsets, size_of(moved_type(send_type)));
        add_side(false, output, receive_counts, receive_offsets, size_of(moved_type(receive_type)));
        return op;
    });
}

HcclResult HcclSend(void* input, uint64_t count, HcclDataType type, uint32_t peer, HcclComm comm, aclrtStream stream) {
    return batch(__func__, {{Code{0}, input, count, type, peer}}, false, comm, stream);
}

HcclResult HcclRecv(void* output, uint64_t count, HcclDataType type, uint32_t peer, HcclComm comm, aclrtStream stream) {
    return batch(__func__, {{Code{1}, output, count, type, peer}}, false, comm, stream);
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem* items, uint32_t count, HcclComm comm, aclrtStream stream) {
    return batch(__func__, vector<HcclSendRecvItem>(items, items + count), true, comm, stream);
}

HcclResult HcclGroupStart() {
    return entry(__func__, [](const Effects&) { start_group(); });
}
HcclResult HcclGroupEnd() {
    return entry(__func__, [](const Effects&) { end_group(); });
}

}  // extern "C"
