// The life of an HCCL communicator: libhcomm.so in the split layout.
#include "../engine/claim.h"
#include "hccl_double.h"

using namespace dbl;
using namespace dbl::ascend;

namespace {

constexpr int kDefaultBasePort = 60000, kPorts = 32;
constexpr double kRankGraceSeconds = 20;  // ranks outwait the root, to hear who was absent
constexpr uint32_t kConfigMagic = 0xf0f0f0f0, kNotSet = 0xffffffff;

struct RootInfo {
    char ip[64];
    uint32_t port, deployment;
    char identifier[128];
};

uint64_t magic_of(const string& text) { return std::hash<string>()(text); }

// The device's network process serves one job, and takes a while to restart after a kill.
void require_device(const Settings& settings) {
    require(bound_context(), kRuntime, "EE1001: The context is empty. Set a device on this thread.");
    Holders holding = holders("communicator", bound_device());
    require(holding.seconds_since_kill >= host().number("cool_down", 10), kUnavailable);
    for (int pid : holding.pids) {
        if (pid == getpid() || settings.shares_device) continue;
        require(!host().is_early_ascend(), kUnavailable);
        throw Error{
            kUnavailable,
            format("EI0020: Failed to enable listening for the NPU network adapter socket. Reason: The IP address %s "
                   "and port 16666 have already been bound.",
                   host().device_ip(bound_device()).c_str())};
    }
}

Socket listen_for_ranks(const Address& address, int first_port, int tries) {
    for (int port = first_port; port < first_port + tries; port++) {
        try {
            return Socket::listen(address.with_port(port));
        } catch (const Failure&) {
        }
    }
    throw Error{kUnavailable,
                format("%s: Failed to bind the IP port. Reason: The IP address %s and port %d have already been bound.",
                       kSplitLayout ? "EI0019" : "EJ0003", address.ip().c_str(), first_port)};
}

void serve(Socket listener, uint64_t magic, const Settings& settings) {
    start_root(
        std::move(listener), magic, Style::Hccl, now() + settings.connect_seconds, [settings](const Failure& failure) {
            string what = failure.kind == Failure::Timeout
                              ? format("get socket timeout! timeout[%ld s]", settings.connect_timeout)
                              : "failed: " + failure.detail;
            plog(Log::Error, "HCCL", stage("[InitGroupStage][RanktableDetect]") + "topo exchange server " + what);
        });
}

std::shared_ptr<Communicator> prepare(uint32_t rank, uint32_t size, const HcclCommConfig* config,
                                      const Effects& effects) {
    while (effects.stall) pause();
    require(rank < size, kBadParameter,
            format("EI0003: Value [%u] for parameter [rank] is invalid. Reason: there are %u ranks.", rank, size));
    auto comm = std::make_shared<Communicator>(rank, size);
    require_device(comm->settings);
    if (config) {
        require(memcmp(config->reserved + 8, &kConfigMagic, 4) == 0, kBadParameter,
                "EI0003: Parameter [config] is not initialized.");
        if (config->hcclBufferSize != kNotSet) comm->settings.buffer_size = config->hcclBufferSize;
    }
    comm->buffers = allocate(comm->device, 2 * comm->settings.buffer_size * kMiB);
    require(comm->buffers, kNoMemory);
    comm->async_error = effects.async_error;
    return comm;
}

void meet_peers(Communicator& comm, const Rendezvous& id, const Interface& interface) {
    const Settings& settings = comm.settings;
    Peer self = {};
    copy_text(self.host, host().name);
    copy_text(self.version, cann_version());
    copy_text(self.device_ip, host().device_ip(comm.device));
    self.super_pod = settings.uses_super_pod ? host().number("super_pod", -1) : -1;
    self.buffer_size = settings.buffer_size;
    plog(Log::Run, "HCCL", format("[HCCL_ENV] HCCL_CONNECT_TIMEOUT set to [%ld]s", settings.connect_timeout));
    plog(Log::Run, "HCCL",
         format("LocalRank Key Info: userRank[%d] hostIp[%s%%%s] devicePhyId[%d] deviceIp[%s]", comm.rank,
                interface.address.ip().c_str(), interface.name.c_str(), comm.device, self.device_ip));
    try {
        comm.form(id, self, interface.address, now() + settings.connect_seconds + host().scaled(kRankGraceSeconds));
    } catch (const Failure& failure) {
        if (failure.kind == Failure::CannotListen) throw;
        string what = failure.kind == Failure::Absent
                          ? " TopoDetect ERROR occur !!! fault_type[1], fault_info[\"Failed to connect agent[" +
                                failure.detail + "]\"]"
                          : format("topo exchange agent get socket timeout! timeout[%ld]", settings.connect_timeout);
        plog(Log::Error, "HCCL", stage("[InitGroupStage][RanktableDetect]") + what);
        string who = failure.kind == Failure::Absent ? "ranks [" + failure.detail + "] did not connect"
                                                     : "no answer from " + id.root.text();
        throw Error{kTimeout, "EI0015: Failed to collect the cluster information. Reason: " + who + "."};
    }
    check_group(comm.peers);
    plog(Log::Run, "HCCL",
         format("Communicator Key Info: rankSize[%d] rank[%d] devicePhyId[%d]", comm.size, comm.rank, comm.device));
}

HcclComm form(const std::shared_ptr<Communicator>& comm, const Rendezvous& id, const Interface& interface) {
    claim("communicator", comm->device);
    try {
        meet_peers(*comm, id, interface);
    } catch (...) {
        release("communicator", comm->device);
        throw;
    }
    return handles<Communicator>().add<HcclComm>(comm);
}

HcclComm from_root_info(uint32_t size, const HcclRootInfo* bytes, uint32_t rank, const HcclCommConfig* config,
                        const Effects& effects) {
    require(bytes, kBadPointer, "EI0003: Parameter [rootInfo] is null.");
    auto comm = prepare(rank, size, config, effects);
    RootInfo info;
    memcpy(&info, bytes, sizeof info);
    string ip(info.ip, strnlen(info.ip, sizeof info.ip)),
        identifier(info.identifier, strnlen(info.identifier, sizeof info.identifier));
    auto root = parse_address(ip.substr(0, ip.find('%')));
    require(root.has_value(), kBadParameter, "EI0003: Parameter [rootInfo] holds no address.");
    return form(comm, {magic_of(identifier), root->with_port(info.port)}, comm->settings.host_interface());
}

// The real library needs no host address. Device addresses lead nowhere here, so rank 0's host is the meeting place.
Address meeting_place(const TableEntry& first, bool one_server) {
    auto address = parse_address(one_server ? "127.0.0.1" : first.host_ip);
    if (!address || address->ip() == "0.0.0.0") address = resolve(first.server_id);
    if (!address) bad_description("rank 0's server needs a host_ip, or a server_id that resolves");
    return *address;
}

HcclComm from_rank_table(const char* path, uint32_t rank, const HcclCommConfig* config, const Effects& effects) {
    require(path, kBadPointer, "EI0003: Parameter [clusterInfo] is null.");
    for (auto& [handle, live] : handles<Communicator>().all()) {
        require(!live->from_rank_table || live->device != bound_device(), kUnavailable,
                "the global communicator already exists");
    }
    vector<TableEntry> table = load_rank_table(path);
    auto comm = prepare(rank, table.size(), config, effects);
    comm->from_rank_table = true;

    bool one_server = true;
    string layout;
    for (const TableEntry& entry : table) {
        one_server &= entry.server_id == table[0].server_id;
        layout += format("%s/%d,", entry.server_id.c_str(), entry.device);
    }
    const TableEntry& own = table[rank];
    require(own.device == comm->device, kBadParameter,
            format("EI0014: The ranktable is invalid. Reason: rank %u has device_id [%d] but runs on device [%d].",
                   rank, own.device, comm->device));
    require(one_server || own.device_ip.empty() || own.device_ip == host().device_ip(own.device), kBadParameter,
            format("EJ0004: Check ip fail. Reason: device %d does not have the address %s.", own.device,
                   own.device_ip.c_str()));

    const Settings& settings = comm->settings;
    int port = (settings.base_port ? settings.base_port : kDefaultBasePort) + table[0].device;
    Rendezvous id{magic_of(layout), meeting_place(table[0], one_server).with_port(port)};
    if (rank == 0) {
        Address listen_on = id.root;
        if (!one_server) {  // a host's own name may resolve differently there
            listen_on = {};
            listen_on.any.sa_family = id.root.any.sa_family;
        }
        serve(listen_for_ranks(listen_on, port, 1), id.magic, settings);
    }
    return form(comm, id, settings.host_interface());
}

}  // namespace

extern "C" {

HcclResult HcclGetRootInfo(HcclRootInfo* bytes) {
    return entry(__func__, [&](const Effects& effects) {
        require(bytes, kBadPointer, "EI0003: Parameter [rootInfo] is null.");
        Settings settings;
        require_device(settings);
        Interface interface = settings.host_interface();
        Socket listener = settings.base_port
                              ? listen_for_ranks(interface.address, settings.base_port + bound_device(), 1)
                              : listen_for_ranks(interface.address, kDefaultBasePort, kPorts);
        RootInfo info = {};
        info.port = listener.address().port();
        copy_text(info.ip, interface.address.ip() + "%" + interface.name);
        copy_text(info.identifier, format("%s_%u_%d_%lu", info.ip, info.port, bound_device(), random_token() >> 12));
        serve(std::move(listener), magic_of(info.identifier), settings);
        *bytes = {};
        memcpy(bytes, &info, sizeof info);
        corrupt(bytes->internal, sizeof *bytes, effects.corrupt_at);
    });
}

HcclResult HcclCommInitRootInfo(uint32_t size, const HcclRootInfo* info, uint32_t rank, HcclComm* comm) {
    return entry(__func__, [&](const Effects& effects) { *comm = from_root_info(size, info, rank, nullptr, effects); });
}

HcclResult HcclCommInitRootInfoConfig(uint32_t size, const HcclRootInfo* info, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm) {
    return entry(__func__, [&](const Effects& effects) { *comm = from_root_info(size, info, rank, config, effects); });
}

HcclResult HcclCommInitClusterInfo(const char* path, uint32_t rank, HcclComm* comm) {
    return entry(__func__, [&](const Effects& effects) { *comm = from_rank_table(path, rank, nullptr, effects); });
}

HcclResult HcclCommInitClusterInfoConfig(const char* path, uint32_t rank, HcclCommConfig* config, HcclComm* comm) {
    return entry(__func__, [&](const Effects& effects) { *comm = from_rank_table(path, rank, config, effects); });
}

HcclResult HcclCommDestroy(HcclComm handle) {
    return entry(__func__, [&](const Effects&) {
        auto comm = communicator(handle);
        while (!comm->is_idle()) sleep_for(0.001);
        if (kSplitLayout) comm->aborted = true;  // ends another thread's link set-up
        handles<Communicator>().remove(handle);
        release("communicator", comm->device);
    });
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank) {
    return entry(__func__, [&](const Effects&) { *rank = communicator(comm)->rank; });
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t* size) {
    return entry(__func__, [&](const Effects&) { *size = communicator(comm)->size; });
}

HcclResult HcclGetCommAsyncError(HcclComm handle, HcclResult* error) {
    return entry(__func__, [&](const Effects& effects) {
        auto comm = communicator(handle);
        if (effects.async_error) comm->async_error = effects.async_error;
        *error = Code{comm->async_error};
    });
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
    return submit(__func__, comm, stream, [](Comm&, const Effects& effects) {
        require_rooted_collectives();
        Bytes token = std::make_shared<char>();
        return Operation{Operation::AllReduce, effects, Type::U8, 1, Reduction::Sum, 0, token, token};
    });
}

const char* HcclGetErrorString(HcclResult code) {
    entry(__func__, [](const Effects&) {});
    constexpr const char* kTexts[] = {"no error",
                                      "parameter error",
                                      "empty pointer",
                                      "memory error",
                                      "internal error",
                                      "not support feature",
                                      "not found specific resource",
                                      "resource unavailable",
                                      "call system interface error",
                                      "timeout",
                                      "open file fail",
                                      "tcp connect fail",
                                      "roce connect fail",
                                      "tcp transfer fail",
                                      "roce transfer fail",
                                      "call runtime api fail",
                                      "call driver api fail",
                                      "call profiling api fail",
                                      "call cce api fail",
                                      "call network api fail",
                                      "try again",
                                      "error cqe"};
    return size_t(code) < std::size(kTexts) ? kTexts[code] : "unknown error";
}

uint32_t HcclGetCommConfigCapability() {
    return entry(__func__, [](const Effects&) {}).value ? 0 : 4;
}

}  // extern "C"
