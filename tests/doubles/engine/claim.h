// Which processes hold a device, shared between the processes of a host through the state folder.
#pragma once

#include "base.h"

namespace dbl {

// Counted: the claim lasts until the last release, or a normal exit.
void claim(const string& what, int device);
void release(const string& what, int device);

struct Holders {
    vector<int> pids;  // including the description's `busy` process
    double seconds_since_kill = kNever;
};

Holders holders(const string& what, int device);

}  // namespace dbl
