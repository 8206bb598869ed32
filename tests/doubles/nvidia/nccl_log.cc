// NCCL's settings, version and log.
#include "nccl_double.h"

extern const int kBuiltRelease;

namespace dbl::nccl {
namespace {

string upper(string text) {
    for (char& letter : text) letter = toupper(letter);
    return text;
}

string short_host_name() { return host().name.substr(0, host().name.find('.')); }

struct Log {
    string level = upper(setting("NCCL_DEBUG"));
    string subsystems = upper(setting("NCCL_DEBUG_SUBSYS"));
    FILE* file = stdout;
    std::mutex mutex;
    string last_warning;

    bool shows_info() const { return level == "INFO" || level == "TRACE"; }
    bool shows_warnings() const { return shows_info() || level == "WARN"; }

    Log() {
        if (subsystems.empty()) subsystems = "INIT,BOOTSTRAP,ENV";
        string path = setting("NCCL_DEBUG_FILE");
        if (size_t at = path.find("%h"); at != string::npos) path.replace(at, 2, short_host_name());
        if (size_t at = path.find("%p"); at != string::npos) path.replace(at, 2, std::to_string(getpid()));
        if (FILE* opened = shows_warnings() ? fopen(path.c_str(), "we") : nullptr) file = opened;
    }

    void write(const string& lead, int device, const string& text) {
        fprintf(file, "%s%s:%d:%d [%d] %s\n", lead.c_str(), short_host_name().c_str(), getpid(), gettid(),
                device < 0 ? 0 : visible_index(device), text.c_str());
        fflush(file);
    }
};

// A planted failure gets a warning that the real library gives with that code.
string planted_text(int code) {
    switch (code) {
        case kCudaError: return "Cuda failure 'uncorrectable ECC error encountered'";
        case kSystemError: return "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory";
        case kRemoteError:
            return "NET/IB: Got completion from peer 0.0.0.0<0> with status=12 opcode=0 len=0 vendor err 129 (Recv)";
        default: return format("Error : %s", result_text(code));
    }
}

}  // namespace

int version() {
    int major, minor, patch;
    if (kBuiltRelease < 22800 || host().text("version").empty()) return kBuiltRelease;
    if (sscanf(host().text("version").c_str(), "%d.%d.%d", &major, &minor, &patch) != 3)
        bad_description("version is not X.Y.Z");
    return major * 10000 + minor * 100 + patch;
}

string version_text() { return format("%d.%d.%d", version() / 10000, version() / 100 % 100, version() % 100); }

string setting(const char* name) {
    if (const char* value = getenv(name)) return value;
    string key = string(name) + "=";
    for (const string& path : {env("NCCL_CONF_FILE", env("HOME") + "/.nccl.conf"), string("/etc/nccl.conf")}) {
        for (const string& line : split(read_file(path).value_or(""), '\n')) {
            if (starts_with(line, key)) return line.substr(key.size());
        }
    }
    return "";
}

void info(const char* subsystems, int device, const string& text) {
    Log& log = forever<Log>();
    auto selected = [&](const string& name) { return log.subsystems == "ALL" || name_matches(name, log.subsystems); };
    vector<string> names = split(subsystems, ',');
    if (log.shows_info() && std::any_of(names.begin(), names.end(), selected))
        log.write("", device, "NCCL INFO " + text);
}

void warn(int device, const string& text) {
    Log& log = forever<Log>();
    Lock lock(log.mutex);
    log.last_warning = text;
    string lead = version() >= 22800 ? wall_clock("\n[%F %T] ") : "\n";
    if (log.shows_warnings()) log.write(lead, device, "init.cc:100 NCCL WARN " + text);
}

string last_warning() {
    Lock lock(forever<Log>().mutex);
    return forever<Log>().last_warning;
}

const char* result_text(int code) {
    constexpr const char* kTexts[] = {"no error",
                                      "unhandled cuda error",
                                      "unhandled system error",
                                      "internal error",
                                      "invalid argument",
                                      "invalid usage",
                                      "remote process exited or there was a network error",
                                      "NCCL operation in progress"};
    return size_t(code) < std::size(kTexts) ? kTexts[code] : "unknown result code";
}

int report(const Error& error, int device) {
    warn(device, error.text.empty() ? planted_text(error.code) : error.text);
    return error.code == kRemoteError && version() < 21300 ? kSystemError : error.code;
}

}  // namespace dbl::nccl
