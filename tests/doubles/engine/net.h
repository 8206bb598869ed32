// TCP with deadlines and cancellation, and the host's interfaces.
#pragma once

#include <netinet/in.h>
#include <poll.h>

#include "base.h"

namespace dbl {

union Address {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;

    socklen_t size() const { return any.sa_family == AF_INET6 ? sizeof v6 : sizeof v4; }
    int port() const { return ntohs(v4.sin_port); }
    Address with_port(int port) const;
    string ip() const;
    string text() const { return format("%s<%d>", ip().c_str(), port()); }
};

std::optional<Address> parse_address(const string& ip);
std::optional<Address> resolve(const string& name, int port = 0);

struct Interface {
    string name;
    Address address, mask;
    bool running;

    bool on_subnet_of(const Address& other) const;
};

// One address for each interface, in the kernel's order.
vector<Interface> interfaces(int family);
// Applies a `[^][=]name,name` filter, which both vendors spell alike.
bool name_matches(const string& name, string filter);
std::optional<Interface> first_match(const vector<Interface>& candidates, const vector<string>& filters);

// Why communication stopped, in neither vendor's words.
struct Failure {
    enum Kind { Aborted, Timeout, Unreachable, Closed, CannotListen, Mismatch, Absent, Planted } kind;
    string detail = "";
    Address address = {};
    int rank = -1;
    int code = 0;
};

// When to give up waiting.
struct Patience {
    double deadline = kNever;
    std::function<bool()> aborted = nullptr;

    // Returns when a descriptor is ready or at `until`; throws `Aborted` or `Timeout`.
    bool poll(pollfd* waits, size_t count, double until = kNever) const;
    void sleep(double seconds) const { poll(nullptr, 0, now() + seconds); }
};

class Socket {
public:
    Socket() = default;
    Socket(Socket&& other) noexcept { *this = std::move(other); }
    Socket& operator=(Socket&& other) noexcept;
    ~Socket();

    static Socket listen(const Address& address);
    // Retries a failed connection for `retry_seconds`.
    static Socket dial(const Address& address, double retry_seconds, const Patience& patience);
    Socket accept(const Patience& patience) const;

    int fd() const { return fd_; }
    // A listener's own address; otherwise the peer's.
    const Address& address() const { return address_; }
    void fail_if_unacknowledged_for(double seconds) const;

    // Moves what the kernel takes or has at once, which may be nothing.
    size_t move_some(bool sending, void* bytes, size_t size) const;
    void move_all(bool sending, void* bytes, size_t size, const Patience& patience) const;
    template <class T>
    void send(T message, const Patience& patience) const {
        move_all(true, &message, sizeof message, patience);
    }
    template <class T>
    T receive(const Patience& patience) const {
        T message;
        move_all(false, &message, sizeof message, patience);
        return message;
    }

private:
    Socket(int fd, const Address& address);
    void await(short events, const Patience& patience) const;

    int fd_ = -1;
    Address address_ = {};
};

}  // namespace dbl
