#include "comm.h"

#include "collective.h"

namespace dbl {
namespace {

struct Hello {
    uint64_t magic;
    int rank, collective;
};

Address data_address(const Address& bootstrap) {
    string name = host().text("data_interface");
    if (name.empty()) return bootstrap;
    auto interface = first_match(interfaces(AF_UNSPEC), {"=" + name});
    if (!interface) bad_description("no address on data_interface " + name);
    return interface->address;
}

}  // namespace

size_t Operation::input_size(int rank, int ranks) const {
    if (kind == Broadcast && rank != root) return 0;
    return count * size_of(type) * (kind == ReduceScatter ? ranks : 1);
}

size_t Operation::output_size(int rank, int ranks) const {
    if (kind == Reduce && rank != root) return 0;
    return count * size_of(type) * (kind == AllGather ? ranks : 1);
}

bool Operation::absorb(const Operation& other) {
    if (kind != Transfers || other.kind != Transfers || output || other.output) return false;
    transfers.insert(transfers.end(), other.transfers.begin(), other.transfers.end());
    effects.stall |= other.effects.stall;
    effects.async_error = std::max(effects.async_error, other.effects.async_error);
    return true;
}

void Operation::add_all_to_all(int ranks, const Bytes& from, const Bytes& to, size_t size_per_rank) {
    Effects on_links{effects.slowdowns};
    for (int peer = 0; peer < ranks && size_per_rank; peer++) {
        transfers.push_back({true, peer, at(from, peer * size_per_rank), size_per_rank, on_links});
        transfers.push_back({false, peer, at(to, peer * size_per_rank), size_per_rank, on_links});
    }
    // Lets `corrupt` treat the result as one buffer.
    output = to;
    count = ranks * size_per_rank;
}

void Comm::form(const Rendezvous& id, Peer self, const Address& local, double deadline) {
    magic_ = id.magic;
    network_listener_ = Socket::listen(data_address(local));
    loopback_listener_ = Socket::listen(*parse_address("127.0.0.1"));
    self.pid = getpid();
    self.device = device;
    self.driver_index = host().index_of(device);
    self.network = network_listener_.address();
    self.loopback = loopback_listener_.address();
    peers = join(id, style, rank, size, self, local, patience(deadline));
}

vector<LinkId> Comm::missing_links(const Operation& operation) {
    std::map<LinkId, bool> wanted;
    for (const Transfer& transfer : operation.transfers) wanted[{transfer.peer, transfer.sending, false}];
    if (operation.kind != Operation::Transfers) {
        wanted[{(rank + 1) % size, true, true}];
        wanted[{(rank + size - 1) % size, false, true}];
    }
    Lock lock(links_mutex_);
    vector<LinkId> missing;
    for (auto& item : wanted) {
        if (item.first.peer != rank && !links_.count(item.first)) missing.push_back(item.first);
    }
    return missing;
}

Socket Comm::accept_link(const LinkId& id, const Patience& patience) {
    while (!early_links_.count(id)) {
        Socket caller = (is_local(id.peer) ? loopback_listener_ : network_listener_).accept(patience);
        auto hello = caller.receive<Hello>(patience);
        if (hello.magic == magic_) early_links_[{hello.rank, false, bool(hello.collective)}] = std::move(caller);
    }
    return std::move(early_links_.extract(id).mapped());
}

void Comm::connect(const Operation& operation, double deadline) {
    Patience wait = patience(deadline);
    vector<LinkId> missing = missing_links(operation);
    std::map<LinkId, Socket> made;
    auto for_each = [&](bool sending, const std::function<void(const LinkId&)>& step) {
        for (const LinkId& id : missing) {
            try {
                if (id.sending == sending) step(id);
            } catch (Failure& failure) {
                failure.rank = id.peer;
                throw;
            }
        }
    };
    // In three passes, so that ranks whose calls match never wait on each other in a circle.
    for_each(true, [&](const LinkId& id) {
        const Peer& peer = peers[id.peer];
        made[id] = Socket::dial(is_local(id.peer) ? peer.loopback : peer.network, retry_seconds(style), wait);
        made[id].send(Hello{magic_, rank, id.collective}, wait);
    });
    for_each(false, [&](const LinkId& id) {
        made[id] = accept_link(id, wait);
        made[id].send(magic_, wait);
    });
    for_each(true, [&](const LinkId& id) { made[id].receive<uint64_t>(wait); });

    for (auto& [id, socket] : made) {
        if (!is_local(id.peer)) socket.fail_if_unacknowledged_for(retransmit_seconds);
        linked(id);
    }
    Lock lock(links_mutex_);
    links_.merge(made);
}

const Socket& Comm::link(const LinkId& id) {
    Lock lock(links_mutex_);
    return links_.at(id);
}

void Comm::enqueue(Operation operation, Stream& stream) {
    pending_++;
    stream.enqueue([self = shared_from_this(), operation = std::move(operation), &stream] {
        if (!self->aborted && !stream.aborted && !stream.error) self->execute(operation, stream);
        self->pending_--;
    });
}

void Comm::execute(const Operation& operation, Stream& stream) {
    Lock one_at_a_time(running_mutex_);
    Patience wait{now() + execution_seconds, [&] { return aborted || stream.aborted; }};
    try {
        try {
            if (operation.effects.stall) wait.sleep(kNever);
            if (int code = operation.effects.async_error) throw Failure{Failure::Planted, "", {}, -1, code};
            stream.clock += run(*this, operation, wait);
        } catch (const Failure& failure) {
            if (failure.kind != Failure::Aborted && failure.kind != Failure::Timeout) failed(failure);
            wait.sleep(kNever);
        }
    } catch (const Failure& end) {
        if (end.kind == Failure::Timeout) expired(stream);
    }
}

}  // namespace dbl
