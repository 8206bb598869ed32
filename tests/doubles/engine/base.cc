#include "base.h"

#include <sys/random.h>
#include <sys/stat.h>

namespace dbl {

string format(const char* pattern, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    return text;
}

vector<string> split(const string& text, char separator) {
    vector<string> parts;
    for (size_t from = 0; from < text.size();) {
        size_t to = std::min(text.find(separator, from), text.size());
        if (to > from) parts.push_back(text.substr(from, to - from));
        from = to + 1;
    }
    return parts;
}

bool starts_with(const string& text, const string& prefix) { return text.rfind(prefix, 0) == 0; }

std::optional<long> parse_integer(const string& text) {
    if (text.empty() || text.find_first_not_of("0123456789") != string::npos) return {};
    return strtol(text.c_str(), nullptr, 10);
}

std::optional<string> read_file(const string& path) {
    FILE* file = fopen(path.c_str(), "re");
    if (!file) return {};
    string text;
    char block[4096];
    while (size_t size = fread(block, 1, sizeof block, file)) text.append(block, size);
    fclose(file);
    return text;
}

void make_folders(const string& path) {
    for (size_t end = 1; end <= path.size(); end++) {
        if (end == path.size() || path[end] == '/') mkdir(path.substr(0, end).c_str(), 0777);
    }
}

string env(const char* name, const string& fallback) {
    const char* value = getenv(name);
    return value && *value ? value : fallback;
}

string wall_clock(const char* pattern) {
    time_t seconds = time(nullptr);
    tm parts;
    char text[64];
    return string(text, strftime(text, sizeof text, pattern, localtime_r(&seconds, &parts)));
}

uint64_t random_token() {
    uint64_t token;
    if (getrandom(&token, sizeof token, 0) != sizeof token) abort();
    return token;
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void sleep_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

}  // namespace dbl
