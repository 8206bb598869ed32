// NCCL's choice of interface, network and transport, and its words for their failures.
#include "nccl_double.h"

namespace dbl::nccl {
namespace {

string describe(const Interface& interface) { return interface.name + ":" + interface.address.text(); }

Interface choose_interface() {
    string family = setting("NCCL_SOCKET_FAMILY"), names = setting("NCCL_SOCKET_IFNAME");
    vector<Interface> candidates;
    for (const Interface& each : interfaces(family == "AF_INET"    ? AF_INET
                                            : family == "AF_INET6" ? AF_INET6
                                                                   : AF_UNSPEC)) {
        if (each.running || version() < 22800) candidates.push_back(each);
    }
    if (auto root = fixed_root()) {
        for (const Interface& candidate : candidates) {
            if (candidate.on_subnet_of(*root)) return candidate;
        }
        throw Error{kSystemError, "NET/Socket : No usable listening interface found"};
    }
    vector<string> filters = {"ib", version() < 22800 ? "^docker,lo" : "^docker,lo,virbr", "docker", "lo", "virbr"};
    if (names.size() > 1) {
        info("ENV", -1, "NCCL_SOCKET_IFNAME set by environment to " + names);
        filters = {names};
    }
    auto chosen = first_match(candidates, filters);
    require(chosen.has_value(), version() < 22800 ? kInternalError : kInvalidUsage,
            "Bootstrap : no socket interface found");
    return *chosen;
}

vector<int> usable_nics() {
    vector<int> nics;
    if (host().text("net") == "socket" || setting("NCCL_IB_DISABLE") == "1") return nics;
    string filter = setting("NCCL_IB_HCA");
    for (size_t port; (port = filter.find(":1")) != string::npos;) filter.erase(port, 2);
    for (int nic = 0; nic < host().number("nics", 0); nic++) {
        if (!host().entry("nic_down", nic) && (filter.empty() || name_matches(format("mlx5_%d", nic), filter)))
            nics.push_back(nic);
    }
    return nics;
}

Network choose_network(int device) {
    string wanted = setting("NCCL_NET"), out_of_band = describe(bootstrap_interface());
    auto allowed = [&](const char* name) { return wanted.empty() || strcasecmp(wanted.c_str(), name) == 0; };
    Network chosen;
    if (allowed("IB")) chosen.nics = usable_nics();
    chosen.is_rdma = !chosen.nics.empty();
    chosen.is_gpu_direct = chosen.is_rdma && host().text("net", "gdrdma") == "gdrdma";
    if (chosen.is_rdma) {
        const char* layer = host().text("link_layer") == "Ethernet" ? "RoCE" : "IB";
        string list;
        for (size_t i = 0; i < chosen.nics.size(); i++) list += format(" [%zu]mlx5_%d:1/%s", i, chosen.nics[i], layer);
        info("INIT,NET", device, "NET/IB : Using" + list + " [RO]; OOB " + out_of_band);
    } else {
        if (allowed("IB") && setting("NCCL_IB_DISABLE") != "1") info("INIT,NET", device, "NET/IB : No device found.");
        require(allowed("Socket"), kInvalidUsage, "Failed to initialize any NET plugin");
        info("INIT,NET", device, "NET/Socket : Using [0]" + out_of_band);
    }
    return chosen;
}

bool uses_p2p(Path path) { return path <= Path::PcieSwitch && setting("NCCL_P2P_DISABLE") != "1"; }

}  // namespace

std::optional<Address> fixed_root() {
    string id = setting("NCCL_COMM_ID");
    if (id.empty()) return {};
    size_t colon = id.rfind(':');
    string name = id[0] == '[' ? id.substr(1, colon - 2) : id.substr(0, colon);
    auto port = parse_integer(id.substr(colon + 1));
    auto address = port && colon != string::npos ? resolve(name, *port) : std::nullopt;
    require(address.has_value(), kInvalidArgument, "Invalid NCCL_COMM_ID, expected <address>:<port>");
    return address;
}

const Interface& bootstrap_interface() {
    static const Interface* chosen = [] {
        auto* interface = new Interface(choose_interface());
        const char* label = version() < 22400 ? "Bootstrap : Using " : "Bootstrap: Using ";
        info(version() < 22300 ? "INIT" : "BOOTSTRAP", -1, label + describe(*interface));
        return interface;
    }();
    return *chosen;
}

const Network& network(int device) {
    static const Network* chosen = new Network(choose_network(device));
    return *chosen;
}

int Network::index_for(int device) const {
    auto distance = [&](int nic) { return abs(nic - host().nic_of(device)); };
    return std::min_element(nics.begin(), nics.end(), [&](int a, int b) { return distance(a) < distance(b); }) -
           nics.begin();
}

Path Communicator::path(int peer) const {
    Path best = Comm::path(peer);
    return best == Path::NvLink && !uses_p2p(best) ? host().pcie_path(device, peers[peer].device) : best;
}

void Communicator::linked(const LinkId& id) {
    auto end = [&](int of) {
        if (version() >= 21803) return format("%d[%d]", of, peers[of].driver_index);
        return format("%d[%lx]", of, bus_number(peers[of].device));
    };
    string ends = id.sending ? end(rank) + " -> " + end(id.peer) : end(id.peer) + " -> " + end(rank);
    string channel = format("Channel 00/%d : ", !id.collective);
    if (!is_local(id.peer)) {
        const Network& net = network(device);
        info("INIT,NET", device,
             channel + ends +
                 format(" [%s] via NET/%s/%d%s%s", id.sending ? "send" : "receive", net.is_rdma ? "IB" : "Socket",
                        net.index_for(device), net.is_gpu_direct ? "/GDRDMA" : "", id.collective ? "" : "/Shared"));
    } else if (id.sending && uses_p2p(path(id.peer))) {
        info("INIT,P2P", device, channel + ends + (version() < 21900 ? " via P2P/IPC" : " via P2P/CUMEM"));
    } else if (id.sending) {
        info("INIT,SHM", device, "Channel 00 : " + ends + " via SHM/direct/direct");
    }
}

Error explain_socket(const Failure& failure) {
    string address = failure.address.text();
    switch (failure.kind) {
        case Failure::Unreachable:
            if (version() < 22400)
                return {kSystemError, "socketStartConnect: Connect to " + address + " failed : " + failure.detail};
            return {kRemoteError, "socketPollConnect: connect to " + address + " returned " + failure.detail +
                                      ", exceeded error retry count after 35 attempts"};
        case Failure::Closed:
            if (failure.detail.empty())
                return {kRemoteError, "socketProgress: Connection closed by remote peer " + address};
            return {kRemoteError, "socketProgressOpt: Call to recv from " + address + " failed : " + failure.detail};
        case Failure::CannotListen: return {kSystemError, "Call to bind failed : " + failure.detail};
        case Failure::Mismatch:
            return {kInvalidUsage, "NET/Socket : peer " + address + " message truncated : " + failure.detail};
        case Failure::Planted: return {failure.code};
        default: return {kInternalError, "the communicator was aborted"};
    }
}

void Communicator::failed(const Failure& failure) {
    Error error = explain_socket(failure);
    if (failure.kind == Failure::Closed) {
        if (is_local(failure.rank)) return;  // nothing watches a P2P or SHM peer
        if (network(device).is_rdma) {
            error.text = format(
                "NET/IB: Got completion from peer %s with status=12 opcode=0 len=0 vendor err 129 (Recv) hca mlx5_%d",
                failure.address.text().c_str(), network(device).nics[network(device).index_for(device)]);
        }
    }
    state = report(error, device);
}

}  // namespace dbl::nccl
