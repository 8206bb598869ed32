// Small tools that every part uses.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cmath>
#include <condition_variable>
#include <cstdarg>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace dbl {

using std::string;
using std::vector;
using Lock = std::unique_lock<std::mutex>;

constexpr double kNever = INFINITY;
constexpr size_t kMiB = 1 << 20;

// Thrown inside a call; its front logs `text` and returns `code`.
struct Error {
    int code;
    string text = "";
};

inline void require(bool holds, int code, const string& text = "") {
    if (!holds) throw Error{code, text};
}

// A result that fits both our integer typedefs and the vendors' enums.
struct Code {
    int value;
    template <class T>
    operator T() const {
        return T(value);
    }
};

// Never destroyed, because worker threads outlive `exit`.
template <class T>
T& forever() {
    static T* value = new T();
    return *value;
}

// Live handles of one type, so that a stale handle is an error and not a wild pointer.
template <class T>
class Handles {
public:
    template <class Handle>
    Handle add(std::shared_ptr<T> item) {
        Lock lock(mutex_);
        items_[item.get()] = item;
        return reinterpret_cast<Handle>(item.get());
    }
    std::shared_ptr<T> get(const void* handle, int code, const string& text = "") {
        Lock lock(mutex_);
        auto found = items_.find(handle);
        require(found != items_.end(), code, text);
        return found->second;
    }
    void remove(const void* handle) {
        Lock lock(mutex_);
        items_.erase(handle);
    }
    std::map<const void*, std::shared_ptr<T>> all() {
        Lock lock(mutex_);
        return items_;
    }

private:
    std::mutex mutex_;
    std::map<const void*, std::shared_ptr<T>> items_;
};

template <class T>
Handles<T>& handles() {
    return forever<Handles<T>>();
}

string format(const char* pattern, ...) __attribute__((format(printf, 1, 2)));
vector<string> split(const string& text, char separator);
bool starts_with(const string& text, const string& prefix);
std::optional<long> parse_integer(const string& text);
std::optional<string> read_file(const string& path);
void make_folders(const string& path);
string env(const char* name, const string& fallback = "");
string wall_clock(const char* pattern);
uint64_t random_token();
double now();
void sleep_for(double seconds);

template <size_t N>
void copy_text(char (&to)[N], const string& text) {
    to[text.copy(to, N - 1)] = '\0';
}

}  // namespace dbl
