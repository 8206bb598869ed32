#include "net.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>

namespace dbl {
namespace {

constexpr double kAbortCheckSeconds = 0.05;
constexpr double kRedialSeconds = 0.1;
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

Address address_from(const sockaddr* source) {
    Address address = {};
    address.any.sa_family = source->sa_family;
    memcpy(&address, source, address.size());
    return address;
}

std::optional<Address> look_up(const string& name, int port, int flags) {
    addrinfo hints = {}, *found;
    hints.ai_flags = flags;
    if (getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return {};
    Address address = address_from(found->ai_addr).with_port(port);
    freeaddrinfo(found);
    return address;
}

void set_option(int fd, int level, int name, int value) { setsockopt(fd, level, name, &value, sizeof value); }

}  // namespace

Address Address::with_port(int port) const {
    Address copy = *this;
    copy.v4.sin_port = htons(port);
    return copy;
}

string Address::ip() const {
    char text[NI_MAXHOST] = "";
    getnameinfo(&any, size(), text, sizeof text, nullptr, 0, NI_NUMERICHOST);
    return text;
}

std::optional<Address> parse_address(const string& ip) { return look_up(ip, 0, AI_NUMERICHOST); }
std::optional<Address> resolve(const string& name, int port) { return look_up(name, port, 0); }

bool Interface::on_subnet_of(const Address& other) const {
    if (other.any.sa_family != address.any.sa_family) return false;
    if (other.any.sa_family == AF_INET) {
        return !((other.v4.sin_addr.s_addr ^ address.v4.sin_addr.s_addr) & mask.v4.sin_addr.s_addr);
    }
    for (int i = 0; i < 16; i++) {
        if ((other.v6.sin6_addr.s6_addr[i] ^ address.v6.sin6_addr.s6_addr[i]) & mask.v6.sin6_addr.s6_addr[i])
            return false;
    }
    return true;
}

vector<Interface> interfaces(int family) {
    vector<Interface> list;
    ifaddrs* first = nullptr;
    getifaddrs(&first);
    for (ifaddrs* item = first; item; item = item->ifa_next) {
        int has = item->ifa_addr ? item->ifa_addr->sa_family : AF_UNSPEC;
        if ((has != AF_INET && has != AF_INET6) || (family != AF_UNSPEC && family != has)) continue;
        Interface next{item->ifa_name, address_from(item->ifa_addr), address_from(item->ifa_netmask),
                       bool(item->ifa_flags & IFF_RUNNING)};
        if (next.address.ip() != "::1" && !first_match(list, {"=" + next.name})) list.push_back(next);
    }
    freeifaddrs(first);
    return list;
}

bool name_matches(const string& name, string filter) {
    bool exclude = starts_with(filter, "^");
    filter.erase(0, exclude);
    bool exact = starts_with(filter, "=");
    filter.erase(0, exact);
    for (const string& item : split(filter, ',')) {
        if (exact ? name == item : starts_with(name, item)) return !exclude;
    }
    return exclude;
}

std::optional<Interface> first_match(const vector<Interface>& candidates, const vector<string>& filters) {
    for (const string& filter : filters) {
        for (const Interface& candidate : candidates) {
            if (name_matches(candidate.name, filter)) return candidate;
        }
    }
    return {};
}

bool Patience::poll(pollfd* waits, size_t count, double until) const {
    for (;;) {
        if (aborted && aborted()) throw Failure{Failure::Aborted};
        if (now() >= deadline) throw Failure{Failure::Timeout};
        double seconds = std::clamp(std::min(until, deadline) - now(), 0.0, kAbortCheckSeconds);
        timespec span{0, long(seconds * 1e9)};
        if (ppoll(waits, count, &span, nullptr) > 0) return true;
        if (now() >= until) return false;
    }
}

Socket::Socket(int fd, const Address& address) : fd_(fd), address_(address) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

Socket& Socket::operator=(Socket&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(address_, other.address_);
    return *this;
}

Socket::~Socket() {
    if (fd_ >= 0) close(fd_);
}

Socket Socket::listen(const Address& address) {
    Socket listener(socket(address.any.sa_family, SOCK_STREAM | kSocketFlags, 0), address);
    if (address.port()) set_option(listener.fd_, SOL_SOCKET, SO_REUSEADDR, 1);
    socklen_t size = address.size();
    if (bind(listener.fd_, &address.any, size) || ::listen(listener.fd_, SOMAXCONN) ||
        getsockname(listener.fd_, &listener.address_.any, &size)) {
        throw Failure{Failure::CannotListen, strerror(errno), address};
    }
    return listener;
}

Socket Socket::dial(const Address& address, double retry_seconds, const Patience& patience) {
    for (double give_up = now() + retry_seconds;; patience.sleep(kRedialSeconds)) {
        Socket attempt(socket(address.any.sa_family, SOCK_STREAM | kSocketFlags, 0), address);
        int error = connect(attempt.fd_, &address.any, address.size()) ? errno : 0;
        if (error == EINPROGRESS) {
            attempt.await(POLLOUT, patience);
            socklen_t size = sizeof error;
            getsockopt(attempt.fd_, SOL_SOCKET, SO_ERROR, &error, &size);
        }
        if (!error) return attempt;
        if (now() >= give_up) throw Failure{Failure::Unreachable, strerror(error), address};
    }
}

Socket Socket::accept(const Patience& patience) const {
    for (;;) {
        await(POLLIN, patience);
        Address peer = {};
        socklen_t size = sizeof peer;
        int fd = accept4(fd_, &peer.any, &size, kSocketFlags);
        if (fd >= 0) return Socket(fd, peer);
        if (errno == EMFILE || errno == ENFILE) throw Failure{Failure::CannotListen, strerror(errno), address_};
    }
}

void Socket::fail_if_unacknowledged_for(double seconds) const {
    set_option(fd_, IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * 1000);
}

void Socket::await(short events, const Patience& patience) const {
    pollfd wait{fd_, events, 0};
    patience.poll(&wait, 1);
}

size_t Socket::move_some(bool sending, void* bytes, size_t size) const {
    ssize_t moved = sending ? ::send(fd_, bytes, size, MSG_NOSIGNAL) : recv(fd_, bytes, size, 0);
    if (moved > 0) return moved;
    if (moved < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    throw Failure{Failure::Closed, moved ? strerror(errno) : "", address_};
}

void Socket::move_all(bool sending, void* bytes, size_t size, const Patience& patience) const {
    for (size_t done = 0; done < size;) {
        await(sending ? POLLOUT : POLLIN, patience);
        done += move_some(sending, static_cast<char*>(bytes) + done, size - done);
    }
}

}  // namespace dbl
