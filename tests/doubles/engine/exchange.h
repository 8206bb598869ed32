// Moves the messages of one operation, paces them, and keeps the operation's device time.
#pragma once

#include "comm.h"

namespace dbl {

class Exchange {
public:
    Exchange(Comm& comm, const Operation& operation, const Patience& patience);

    // Progresses all of `transfers` together, and returns when each has met its match.
    void step(const vector<Transfer>& transfers);
    double device_seconds() const { return elapsed_; }

private:
    struct Flight;

    void advance(Flight& flight);
    void next_stage(Flight& flight);
    void schedule_landing(Flight& flight);
    void copy_to_self(const vector<Transfer>& transfers);

    Comm& comm_;
    const Patience& patience_;
    const bool collective_;
    const uint32_t signature_;
    const double began_ = now();
    double elapsed_;
};

}  // namespace dbl
