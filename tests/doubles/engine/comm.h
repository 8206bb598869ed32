// A communicator: its ranks, its lazily made links, and the operations that it queues on streams.
#pragma once

#include "bootstrap.h"
#include "device.h"
#include "fault.h"
#include "host.h"
#include "reduce.h"

namespace dbl {

// One message, sent or received.
struct Transfer {
    bool sending;
    int peer;
    Bytes bytes;
    size_t size;
    Effects effects = {};
};

struct Operation {
    enum Kind { Transfers, AllReduce, Broadcast, Reduce, AllGather, ReduceScatter } kind;
    Effects effects;
    Type type = Type::U8;
    size_t count = 0;  // as the API counts it
    Reduction reduction = Reduction::Sum;
    int root = 0;
    Bytes input = nullptr, output = nullptr;
    vector<Transfer> transfers = {};  // progress together

    size_t input_size(int rank, int ranks) const;
    size_t output_size(int rank, int ranks) const;
    // Merges sends and receives of one group; false for anything else.
    bool absorb(const Operation& other);
    void add_all_to_all(int ranks, const Bytes& from, const Bytes& to, size_t size_per_rank);
};

inline Bytes at(const Bytes& bytes, size_t offset) { return Bytes(bytes, bytes.get() + offset); }

// Each direction has its own connection, and collectives do not share theirs with Send and Recv.
struct LinkId {
    int peer;
    bool sending, collective;
    bool operator<(const LinkId& o) const {
        return std::tie(peer, sending, collective) < std::tie(o.peer, o.sending, o.collective);
    }
};

class Comm : public std::enable_shared_from_this<Comm> {
public:
    Comm(Style style, int rank, int size, int device) : style(style), rank(rank), size(size), device(device) {}
    virtual ~Comm() = default;

    const Style style;
    const int rank, size, device;
    vector<Peer> peers;
    std::atomic<bool> aborted{false};
    double execution_seconds = kNever;
    double retransmit_seconds = 0;  // between hosts; 0 leaves it to TCP

    // `self` holds what only the front knows: host, version and settings.
    void form(const Rendezvous& id, Peer self, const Address& local, double deadline);
    vector<LinkId> missing_links(const Operation& operation);
    // Blocks until the peers make the matching call.
    void connect(const Operation& operation, double deadline);
    void enqueue(Operation operation, Stream& stream);
    bool is_idle() const { return pending_ == 0; }

    Patience patience(double deadline = kNever) const {
        return {deadline, [this] { return aborted.load(); }};
    }
    const Socket& link(const LinkId& id);
    bool is_local(int peer) const { return peers[peer].same_host(peers[rank]); }
    virtual Path path(int peer) const {
        return is_local(peer) ? host().path(device, peers[peer].device) : Path::Network;
    }

protected:
    virtual void linked(const LinkId& id) = 0;
    // The operation then stays on its stream, as a kernel would, until an abort or `execution_seconds`.
    virtual void failed(const Failure& failure) = 0;
    virtual void expired(Stream&) {}

private:
    Socket accept_link(const LinkId& id, const Patience& patience);
    void execute(const Operation& operation, Stream& stream);

    uint64_t magic_ = 0;
    Socket network_listener_, loopback_listener_;
    std::mutex links_mutex_, running_mutex_;
    std::map<LinkId, Socket> links_, early_links_;
    std::atomic<int> pending_{0};
};

}  // namespace dbl
