#include "bootstrap.h"

#include "host.h"

namespace dbl {
namespace {

constexpr double kStraySeconds = 5;

struct CheckIn {
    uint64_t magic;
    int rank, size;
    Peer peer;
};

struct Root {
    Socket listener;
    uint64_t magic;
    Style style;
    vector<Peer> peers = {};
    std::map<int, Socket> callers = {};

    std::optional<CheckIn> read_check_in(const Socket& caller) const {
        try {
            auto check_in = caller.receive<CheckIn>({style == Style::Nccl ? kNever : now() + kStraySeconds});
            if (check_in.magic != magic)
                throw Failure{Failure::Mismatch, "wrong magic from " + caller.address().text()};
            return check_in;
        } catch (const Failure&) {
            if (style == Style::Nccl) throw;
            return {};
        }
    }

    void gather(double deadline) {
        while (peers.empty() || callers.size() < peers.size()) {
            Socket caller = listener.accept({deadline});
            auto check_in = read_check_in(caller);
            if (!check_in) continue;
            int rank = check_in->rank, size = check_in->size;
            if (peers.empty()) peers.resize(size);
            if (size_t(size) != peers.size()) {
                throw Failure{Failure::Mismatch,
                              format("mismatch in rank count from procs %zu : %d", peers.size(), size)};
            }
            if (callers.count(rank)) {
                throw Failure{Failure::Mismatch, format("rank %d of %d ranks has already checked in", rank, size)};
            }
            peers[rank] = check_in->peer;
            callers[rank] = std::move(caller);
        }
    }

    void answer() {
        listener = Socket();
        for (auto& [rank, caller] : callers) {
            if (style == Style::Nccl) caller = Socket::dial(peers[rank].callback, retry_seconds(style), {});
            caller.move_all(true, peers.data(), peers.size() * sizeof(Peer), {});
        }
    }
};

// A full turn, so that no rank finishes while another cannot reach its successor.
void turn_ring(const Socket& listener, const Address& successor, int size, const Patience& patience) {
    Socket next = Socket::dial(successor, retry_seconds(Style::Nccl), patience);
    Socket previous = listener.accept(patience);
    for (int step = 1; step < size; step++) {
        next.send(step, patience);
        previous.receive<int>(patience);
    }
}

void require_all_present(const vector<Peer>& peers) {
    string absent;
    for (size_t rank = 0; rank < peers.size(); rank++) {
        if (!peers[rank].pid) absent += format("%zu,", rank);
    }
    if (!absent.empty()) throw Failure{Failure::Absent, absent};
}

}  // namespace

double retry_seconds(Style style) { return style == Style::Nccl ? host().scaled(60) : kNever; }

void start_root(Socket listener, uint64_t magic, Style style, double deadline,
                std::function<void(const Failure&)> failed) {
    std::thread([root = Root{std::move(listener), magic, style}, deadline, failed]() mutable {
        try {
            try {
                root.gather(deadline);
            } catch (const Failure& failure) {
                if (failure.kind != Failure::Timeout) throw;
                failed(failure);
            }
            root.answer();
        } catch (const Failure& failure) {
            failed(failure);
        }
    }).detach();
}

vector<Peer> join(const Rendezvous& id, Style style, int rank, int size, Peer self, const Address& local,
                  const Patience& patience) {
    Socket callback, ring;
    if (style == Style::Nccl) {
        callback = Socket::listen(local);
        ring = Socket::listen(local);
        self.callback = callback.address();
        self.ring = ring.address();
    }
    Socket root = Socket::dial(id.root, retry_seconds(style), patience);
    root.send(CheckIn{id.magic, rank, size, self}, patience);
    if (style == Style::Nccl) root = callback.accept(patience);

    vector<Peer> peers(size);
    try {
        root.move_all(false, peers.data(), size * sizeof(Peer), patience);
    } catch (const Failure& failure) {
        // HCCL does not notice a root that has gone or that serves another job.
        if (style == Style::Hccl && failure.kind == Failure::Closed) patience.sleep(kNever);
        throw;
    }
    require_all_present(peers);
    if (style == Style::Nccl) turn_ring(ring, peers[(rank + 1) % size].ring, size, patience);
    return peers;
}

}  // namespace dbl
