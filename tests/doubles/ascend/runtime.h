// What the ACL runtime offers to HCCL: the release, plog and the recent error.
#pragma once

#include "../engine/base.h"
#include "abi.h"

extern const bool kSplitLayout;

namespace dbl::ascend {

string cann_version();

enum class Log { Run, Error };
void plog(Log which, const char* module, const string& text);

// Logs `text` and leaves it for `aclGetRecentErrMsg` on this thread. It may start with a code: `EI0001: …`.
void report(const char* module, const string& text);
const char* take_recent_error();

}  // namespace dbl::ascend
