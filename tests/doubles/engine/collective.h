#pragma once

#include "comm.h"

namespace dbl {

// Runs a connected operation to its end, and returns the device time that it took.
double run(Comm& comm, const Operation& operation, const Patience& patience);

}  // namespace dbl
