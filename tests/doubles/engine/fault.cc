#include "fault.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "host.h"

namespace dbl {
namespace {

constexpr double kPlainCallSeconds = 0.1;  // what `slow` multiplies in a call that moves no data

struct Fault {
    string line, call, action;
    double value = 0;
    long device = -1, peer = -1, offset = 0, first = 1, last = LONG_MAX, seen = 0;
    bool once = false;
};

Fault parse_fault(const string& line) {
    Fault fault;
    fault.line = line;
    auto integer = [&](const string& text) {
        if (!parse_integer(text)) bad_description("fault=" + line);
        return *parse_integer(text);
    };
    for (const string& word : split(line, ' ')) {
        auto parts = split(word, '=');
        if (word == "once") {
            fault.once = true;
            continue;
        }
        if (parts.size() != 2) bad_description("fault=" + line);
        const string &key = parts[0], &value = parts[1];
        if (key == "call") fault.call = value;
        else if (key == "device") fault.device = integer(value);
        else if (key == "peer") fault.peer = integer(value);
        else if (key == "offset") fault.offset = integer(value);
        else if (key == "nth" && value.back() == '+') fault.first = integer(value.substr(0, value.size() - 1));
        else if (key == "nth") fault.first = fault.last = integer(value);
        else if (key == "action") fault.action = value;
        else bad_description("fault=" + line);
    }
    if (size_t colon = fault.action.find(':'); colon != string::npos) {
        fault.value = atof(fault.action.c_str() + colon + 1);
        fault.action.resize(colon);
    }
    const string& action = fault.action;
    bool valid = action == "fail" || action == "async-error" || action == "slow"
                     ? fault.value >= 1
                     : action == "hang" || action == "stall" || action == "crash" || action == "corrupt";
    if (!valid) bad_description("fault=" + line);
    if (action == "corrupt" && fault.value > 0) fault.offset = fault.value;
    return fault;
}

struct Faults {
    std::mutex mutex;
    vector<Fault> list;
    Faults() {
        for (const string& line : host().all("fault")) list.push_back(parse_fault(line));
    }
};

bool first_on_host(const Fault& fault) {
    string marker = host().state_path(format("once-%zx", std::hash<string>()(fault.line)));
    int file = open(marker.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file < 0 && errno != EEXIST) bad_description("cannot write " + marker);
    return file >= 0 && close(file) == 0;
}

bool is_due(Fault& fault, const char* call, int device, Call kind) {
    if (fault.call.empty() ? kind != Call::MovesData : fault.call != call) return false;
    if (fault.device >= 0 && fault.device != device) return false;
    Lock lock(forever<Faults>().mutex);
    fault.seen++;
    return fault.seen >= fault.first && fault.seen <= fault.last && (!fault.once || first_on_host(fault));
}

[[noreturn]] void crash() {
    prctl(PR_SET_DUMPABLE, 0);  // no core file
    signal(SIGSEGV, SIG_DFL);   // the caller's runtime may have a handler that returns
    raise(SIGSEGV);
    abort();
}

}  // namespace

double Effects::slowdown(int peer) const {
    double factor = 1;
    for (const Slowdown& slow : slowdowns) {
        if (slow.peer < 0 || slow.peer == peer) factor = std::max(factor, slow.factor);
    }
    return factor;
}

Effects fire_faults(const char* call, int device, Call kind) {
    Effects effects;
    for (Fault& fault : forever<Faults>().list) {
        if (!is_due(fault, call, device, kind)) continue;
        while (fault.action == "hang") pause();
        if (fault.action == "crash") crash();
        if (fault.action == "fail") throw Error{int(fault.value)};
        if (fault.action == "stall") effects.stall = true;
        if (fault.action == "async-error") effects.async_error = fault.value;
        if (fault.action == "corrupt") effects.corrupt_at = fault.offset;
        if (fault.action == "slow") effects.slowdowns.push_back({fault.value, int(fault.peer)});
    }
    if (kind == Call::Plain && !effects.slowdowns.empty()) sleep_for(effects.slowdown(-1) * kPlainCallSeconds);
    return effects;
}

void corrupt(char* bytes, size_t size, int64_t offset) {
    // Not XOR: faults at both ends of a link would cancel.
    if (offset >= 0 && size_t(offset) < size) bytes[offset] += 0x55;
}

}  // namespace dbl
