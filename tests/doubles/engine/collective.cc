// The collectives, over a ring in rank order. A buffer is cut into one chunk for each rank.
#include "collective.h"

#include "exchange.h"

namespace dbl {
namespace {

Bytes scratch(size_t size) { return Bytes(new char[size], std::default_delete<char[]>()); }

class Ring {
public:
    Ring(const Comm& comm, const Operation& op, Exchange& exchange)
        : op_(op), exchange_(exchange), rank_(comm.rank), ranks_(comm.size), element_(size_of(op.type)) {
        bool per_rank = op.kind == Operation::AllGather || op.kind == Operation::ReduceScatter;
        count_ = op.count * (per_rank ? ranks_ : 1);
    }

    void run() {
        bool partial_output =
            op_.kind == Operation::ReduceScatter || (op_.kind == Operation::Reduce && rank_ != op_.root);
        whole_ = partial_output ? scratch(count_ * element_) : op_.output;
        if (size_t size = op_.input_size(rank_, ranks_)) {
            memmove(op_.kind == Operation::AllGather ? chunk(rank_).get() : whole_.get(), op_.input.get(), size);
        }
        if (op_.kind == Operation::Broadcast) return broadcast();
        if (op_.kind != Operation::AllGather) reduce_scatter();
        if (op_.kind != Operation::ReduceScatter) return all_gather();
        memcpy(op_.output.get(), chunk(rank_).get(), chunk_size(rank_));
    }

private:
    int wrap(int index) const { return (index % ranks_ + ranks_) % ranks_; }
    size_t offset(int index) const { return count_ * index / ranks_ * element_; }
    Bytes chunk(int index) const { return at(whole_, offset(wrap(index))); }
    size_t chunk_size(int index) const { return offset(wrap(index) + 1) - offset(wrap(index)); }

    Transfer send(int index) const {
        return {true, wrap(rank_ + 1), chunk(index), chunk_size(index), {op_.effects.slowdowns}};
    }
    Transfer receive(int index, Bytes into) const {
        return {false, wrap(rank_ - 1), into, chunk_size(index), {op_.effects.slowdowns}};
    }

    // Leaves each rank with the result for the chunk of its own number.
    void reduce_scatter() {
        Bytes arrived = scratch((count_ / ranks_ + 1) * element_);
        for (int step = 1; step < ranks_; step++) {
            int incoming = rank_ - step - 1;
            exchange_.step({send(rank_ - step), receive(incoming, arrived)});
            reduce(chunk(incoming).get(), arrived.get(), chunk_size(incoming) / element_, op_.type, op_.reduction);
        }
        if (op_.reduction == Reduction::Average)
            divide(chunk(rank_).get(), chunk_size(rank_) / element_, op_.type, ranks_);
    }

    void all_gather() {
        for (int step = 1; step < ranks_; step++) {
            exchange_.step({send(rank_ - step + 1), receive(rank_ - step, chunk(rank_ - step))});
        }
    }

    // Pipelined: a rank forwards one chunk while it receives the next.
    void broadcast() {
        int position = wrap(rank_ - op_.root);
        for (int step = 0; step <= ranks_; step++) {
            vector<Transfer> transfers;
            if (position > 0 && step < ranks_) transfers.push_back(receive(step, chunk(step)));
            if (position < ranks_ - 1 && step > 0) transfers.push_back(send(step - 1));
            exchange_.step(transfers);
        }
    }

    const Operation& op_;
    Exchange& exchange_;
    const int rank_, ranks_;
    const size_t element_;
    size_t count_;
    Bytes whole_;
};

}  // namespace

double run(Comm& comm, const Operation& operation, const Patience& patience) {
    Exchange exchange(comm, operation, patience);
    if (operation.kind == Operation::Transfers) exchange.step(operation.transfers);
    else Ring(comm, operation, exchange).run();
    corrupt(operation.output.get(), operation.output_size(comm.rank, comm.size), operation.effects.corrupt_at);
    return exchange.device_seconds();
}

}  // namespace dbl
