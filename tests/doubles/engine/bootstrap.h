// The rendezvous: every rank checks in with a root and learns where the others listen.
#pragma once

#include "net.h"

namespace dbl {

// One rank, as the others see it. Sent as raw bytes: all ends are the same build.
struct Peer {
    char host[128];
    char version[32], device_ip[48];
    int pid;  // 0 in the root's answer for a rank that never came
    int device, driver_index;
    int super_pod;
    long buffer_size;
    Address callback, ring, network, loopback;

    bool same_host(const Peer& other) const { return strcmp(host, other.host) == 0; }
};

// What a unique id or root info holds.
struct Rendezvous {
    uint64_t magic;
    Address root;
};

enum class Style {
    // The root dials every rank back, the ranks then join a ring, and a stray connection is fatal.
    Nccl,
    // The root answers on each rank's own connection, and at its deadline tells them who is absent.
    Hccl,
};

// Serves one communicator from a thread of this process.
void start_root(Socket listener, uint64_t magic, Style style, double deadline,
                std::function<void(const Failure&)> failed);

// `local` is this rank's bootstrap address.
vector<Peer> join(const Rendezvous& id, Style style, int rank, int size, Peer self, const Address& local,
                  const Patience& patience);

// How long a refused connection is retried.
double retry_seconds(Style style);

}  // namespace dbl
