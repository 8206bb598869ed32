// A claim is a locked file. A killed process leaves it unlocked, and its heartbeat dates the death.
#include "claim.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "host.h"

namespace dbl {
namespace {

constexpr double kHeartbeatSeconds = 0.1;

struct Claims {
    struct File {
        int fd, count;
    };
    std::mutex mutex;
    std::map<string, File> files;

    Claims() {
        std::thread([this] {
            for (;; sleep_for(kHeartbeatSeconds)) {
                Lock lock(mutex);
                for (auto& file : files) futimens(file.second.fd, nullptr);
            }
        }).detach();
        atexit([] {
            Lock lock(forever<Claims>().mutex);
            for (auto& file : forever<Claims>().files) unlink(file.first.c_str());
        });
    }
};

string claim_prefix(const string& what, int device) {
    return host().state_path(format("%s-%d-", what.c_str(), device));
}

}  // namespace

void claim(const string& what, int device) {
    Claims& claims = forever<Claims>();
    Lock lock(claims.mutex);
    string path = claim_prefix(what, device) + std::to_string(getpid());
    Claims::File& file = claims.files[path];
    if (file.count++) return;
    // Locked before it has its name, or a reader would take it for a dead process's.
    string draft = host().state_path(format("draft-%d", getpid()));
    file.fd = open(draft.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0666);
    if (file.fd < 0 || flock(file.fd, LOCK_EX) || rename(draft.c_str(), path.c_str())) {
        bad_description("cannot write " + path);
    }
}

void release(const string& what, int device) {
    Claims& claims = forever<Claims>();
    Lock lock(claims.mutex);
    auto file = claims.files.find(claim_prefix(what, device) + std::to_string(getpid()));
    if (file == claims.files.end() || --file->second.count) return;
    unlink(file->first.c_str());
    close(file->second.fd);
    claims.files.erase(file);
}

Holders holders(const string& what, int device) {
    Holders found;
    if (int pid = host().entry_number("busy", device, 0)) found.pids.push_back(pid);
    string prefix = claim_prefix(what, device);
    glob_t paths = {};
    glob((prefix + "*").c_str(), 0, nullptr, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0) continue;
        struct stat status;
        if (flock(fd, LOCK_SH | LOCK_NB)) {
            found.pids.push_back(atoi(paths.gl_pathv[i] + prefix.size()));
        } else if (fstat(fd, &status) == 0 && status.st_nlink) {
            timespec time;
            clock_gettime(CLOCK_REALTIME, &time);
            double age = time.tv_sec - status.st_mtim.tv_sec + (time.tv_nsec - status.st_mtim.tv_nsec) / 1e9;
            found.seconds_since_kill = std::min(found.seconds_since_kill, age);
        }
        close(fd);
    }
    globfree(&paths);
    return found;
}

}  // namespace dbl
