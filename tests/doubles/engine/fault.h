// Planted faults: the `fault=` lines of the host description.
#pragma once

#include "base.h"

namespace dbl {

// What the faults on one call do to the work that the call starts.
struct Effects {
    struct Slowdown {
        double factor;
        int peer;  // a device of this host, or -1 for every link
    };
    vector<Slowdown> slowdowns;
    int64_t corrupt_at = -1;
    int async_error = 0;
    bool stall = false;

    double slowdown(int peer) const;
};

enum class Call { Plain, MovesData };

// Every exported function calls this first. It may never return, and throws an `Error` with no text for `fail`.
Effects fire_faults(const char* call, int device, Call kind = Call::Plain);

// Changes one byte; an offset of -1 or past the end changes nothing.
void corrupt(char* bytes, size_t size, int64_t offset);

}  // namespace dbl
