// A message takes four trips: the receiver's `Ready`, the sender's `Offer`, the payload, and the receiver's `Landed`.
// Waiting for `Ready` makes an unmatched send block at any size. The receiver paces by holding `Landed` back.
//
// Inside a host, device time is a logical clock that travels with the messages, so CPU load cannot change it.
// Between hosts it is real time, so that faults on the network show.
#include "exchange.h"

namespace dbl {
namespace {

constexpr double kLaunchSeconds = 5e-6;
constexpr double kLatencySeconds = 10e-6;

}  // namespace

struct Note {
    uint64_t size, signature;
    int64_t corrupt_at;
    double clock, rate, slowdown;
};

enum Stage { Ready, Offer, Payload, Hold, Landed, Done };

struct Exchange::Flight {
    const Transfer& transfer;
    const Socket& socket;
    Note ours;
    Note theirs = {};
    Stage stage = Ready;
    size_t moved = 0;
    double began = 0, lands = 0;

    bool is_writing() const { return transfer.sending == (stage == Offer || stage == Payload); }
};

Exchange::Exchange(Comm& comm, const Operation& op, const Patience& patience)
    : comm_(comm),
      patience_(patience),
      collective_(op.kind != Operation::Transfers),
      signature_(collective_ ? op.kind | int(op.type) << 4 | int(op.reduction) << 8 | op.root << 12 : 0),
      elapsed_(kLaunchSeconds) {}

void Exchange::copy_to_self(const vector<Transfer>& transfers) {
    vector<const Transfer*> sends, receives;
    for (const Transfer& transfer : transfers) {
        if (transfer.peer == comm_.rank) (transfer.sending ? sends : receives).push_back(&transfer);
    }
    for (size_t i = 0; i < std::max(sends.size(), receives.size()); i++) {
        if (sends.size() != receives.size() || sends[i]->size != receives[i]->size) {
            throw Failure{Failure::Mismatch, "a send to self has no matching receive", {}, comm_.rank};
        }
        memmove(receives[i]->bytes.get(), sends[i]->bytes.get(), sends[i]->size);
    }
}

void Exchange::schedule_landing(Flight& flight) {
    const Note &ours = flight.ours, &theirs = flight.theirs;
    double seconds = kLatencySeconds + ours.size / std::min(ours.rate, theirs.rate);
    if (!comm_.is_local(flight.transfer.peer)) seconds = std::max(seconds, now() - flight.began);
    seconds *= std::max(ours.slowdown, theirs.slowdown);
    flight.lands = flight.began + seconds;
    flight.ours.clock = std::max(ours.clock, theirs.clock) + seconds;
    for (int64_t offset : {ours.corrupt_at, theirs.corrupt_at}) corrupt(flight.transfer.bytes.get(), ours.size, offset);
}

void Exchange::next_stage(Flight& flight) {
    const Note &ours = flight.ours, &theirs = flight.theirs;
    bool sending = flight.transfer.sending;
    flight.moved = 0;
    flight.stage = Stage(flight.stage + 1);
    if (flight.stage == Payload) {
        if (ours.size != theirs.size) {
            string detail = format("receiving %lu bytes instead of %lu", theirs.size, ours.size);
            throw Failure{Failure::Mismatch, detail, flight.socket.address()};
        }
        if (ours.signature != theirs.signature) {
            throw Failure{Failure::Mismatch, "the operation, type, reduction or root differs", flight.socket.address()};
        }
        flight.began = now();
    }
    if (flight.stage == Hold && !sending) schedule_landing(flight);
    if (flight.stage == Done) {
        double clock = comm_.is_local(flight.transfer.peer) ? (sending ? theirs : ours).clock : now() - began_;
        elapsed_ = std::max(elapsed_, clock);
    }
}

// Goes as far as it can without waiting.
void Exchange::advance(Flight& flight) {
    while (flight.stage != Done) {
        if (flight.stage == Hold) {
            if (now() < flight.lands) return;
        } else {
            bool writing = flight.is_writing(), payload = flight.stage == Payload;
            char* bytes = payload ? flight.transfer.bytes.get()
                                  : reinterpret_cast<char*>(writing ? &flight.ours : &flight.theirs);
            size_t size = payload ? flight.transfer.size : sizeof(Note);
            if (size) flight.moved += flight.socket.move_some(writing, bytes + flight.moved, size - flight.moved);
            if (flight.moved < size) return;
        }
        next_stage(flight);
    }
}

void Exchange::step(const vector<Transfer>& transfers) {
    copy_to_self(transfers);
    std::map<LinkId, std::deque<Flight>> queues;  // a link carries its messages in order
    for (const Transfer& transfer : transfers) {
        int peer = transfer.peer;
        if (peer == comm_.rank) continue;
        LinkId id{peer, transfer.sending, collective_};
        double rate = host().rate(comm_.path(peer), comm_.device);
        double slowdown = transfer.effects.slowdown(comm_.is_local(peer) ? comm_.peers[peer].device : -1);
        Note note{transfer.size, signature_, transfer.effects.corrupt_at, elapsed_, rate, slowdown};
        queues[id].push_back({transfer, comm_.link(id), note});
    }

    for (;;) {
        vector<pollfd> waits;
        double until = kNever;
        for (auto& [id, queue] : queues) {
            while (!queue.empty()) {
                try {
                    advance(queue.front());
                } catch (Failure& failure) {
                    failure.rank = id.peer;
                    throw;
                }
                if (queue.front().stage != Done) break;
                double clock = queue.front().ours.clock;
                queue.pop_front();
                if (!queue.empty()) queue.front().ours.clock = clock;
            }
            if (queue.empty()) continue;
            const Flight& flight = queue.front();
            if (flight.stage == Hold) until = std::min(until, flight.lands);
            else waits.push_back({flight.socket.fd(), short(flight.is_writing() ? POLLOUT : POLLIN), 0});
        }
        if (waits.empty() && until == kNever) return;
        patience_.poll(waits.data(), waits.size(), until);
    }
}

}  // namespace dbl
