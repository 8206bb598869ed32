#include <sys/time.h>

#include "../engine/host.h"
#include "runtime.h"

namespace dbl::ascend {
namespace {

thread_local string recent_error;

string timestamp() {
    timeval time;
    gettimeofday(&time, nullptr);
    return wall_clock("%F-%T") + format(".%03ld.%03ld", time.tv_usec / 1000, time.tv_usec % 1000);
}

FILE* open_log(const string& kind) {
    if (env("ASCEND_SLOG_PRINT_TO_STDOUT") == "1") return stdout;
    string fallback = env("ASCEND_WORK_PATH", env("HOME") + "/ascend") + "/log";
    string folder = env("ASCEND_PROCESS_LOG_PATH", fallback) + "/" + kind + "/plog";
    make_folders(folder);
    return fopen(format("%s/plog-%d_%s000.log", folder.c_str(), getpid(), wall_clock("%Y%m%d%H%M%S").c_str()).c_str(),
                 "ae");
}

FILE* log_file(Log which) {
    if (which == Log::Run) {
        static FILE* run = open_log("run");
        return run;
    }
    static FILE* debug = env("ASCEND_GLOBAL_LOG_LEVEL") == "4" ? nullptr : open_log("debug");
    return debug;
}

}  // namespace

string cann_version() { return host().text("version", kSplitLayout ? "8.5.0" : "8.1.RC1"); }

void plog(Log which, const char* module, const string& text) {
    FILE* file = log_file(which);
    if (!file) return;
    fprintf(file, "[%s] %s(%d,%s):%s [op_base.cc:100] [%d]%s\n", which == Log::Run ? "INFO" : "ERROR", module, getpid(),
            program_invocation_short_name, timestamp().c_str(), gettid(), text.c_str());
    fflush(file);
}

void report(const char* module, const string& text) {
    plog(Log::Error, module, text);
    recent_error = text;
    constexpr size_t kAfterCode = sizeof "EI0001:";
    if (text[0] == 'E' && text.find(": ") == kAfterCode - 2) {
        recent_error.insert(kAfterCode, format("[PID: %d] %s ", getpid(), timestamp().c_str()));
    }
}

const char* take_recent_error() {
    static thread_local string taken;
    taken = std::exchange(recent_error, "");
    return taken.empty() ? nullptr : taken.c_str();
}

}  // namespace dbl::ascend
