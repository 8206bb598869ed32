// What HCCL accepts: environment variables, group shapes, types and reductions.
#include "hccl_double.h"

namespace dbl::ascend {
namespace {

Error bad_variable(const char* name, const string& expected) {
    return {kBadParameter,
            format("EI0001: Environment variable [%s] is invalid. Reason: it should be %s.", name, expected.c_str())};
}

long integer_setting(const char* name, long fallback, long least, long most) {
    if (env(name).empty()) return fallback;
    long value = parse_integer(env(name)).value_or(-1);
    if (value < least || value > most) throw bad_variable(name, format("a number in [%ld, %ld]", least, most));
    return value;
}

Error bad_shape(const string& why) { return {kBadParameter, "EI0014: The ranktable is invalid. Reason: " + why}; }

void check_devices_of_host(vector<int> devices, bool only_host) {
    std::sort(devices.begin(), devices.end());
    if (std::adjacent_find(devices.begin(), devices.end()) != devices.end())
        throw bad_shape("a device id is repeated in one server.");
    size_t count = devices.size();
    if (host().model == Model::Ascend310P && !only_host) throw bad_shape("this chip supports one server only.");
    if (host().model == Model::Ascend910) {
        if (count & (count - 1)) throw bad_shape(format("a server has %zu devices, not 1, 2, 4 or 8.", count));
        if (only_host && count < 8 && devices.front() / 4 != devices.back() / 4)
            throw bad_shape("the devices must all be in 0-3 or in 4-7.");
    }
    if (host().model == Model::A2Box16 && devices.front() / 8 != devices.back() / 8) {
        for (int device : devices) {
            if (!std::count(devices.begin(), devices.end(), device ^ 8))
                check_pair(device, device < 8 ? devices.back() : devices.front());
        }
    }
}

Error bad_argument(const char* name, int value) {
    return {kNotSupported, format("EI0003: Value [%d] for parameter [%s] is invalid. Reason: %s does not support it.",
                                  value, name, host().chip.c_str())};
}

}  // namespace

Settings::Settings() {
    bool early = host().is_early_ascend();
    connect_timeout = integer_setting("HCCL_CONNECT_TIMEOUT", 120, 120, 7200);
    connect_seconds = host().scaled(connect_timeout);
    long execution = integer_setting("HCCL_EXEC_TIMEOUT", 1836, early, early ? 17340 : INT_MAX);
    if (early) execution = std::max(68L, execution / 68 * 68);
    execution_seconds = execution ? host().scaled(execution) : kNever;
    buffer_size = integer_setting("HCCL_BUFFSIZE", 200, 1, INT_MAX);
    base_port = integer_setting("HCCL_IF_BASE_PORT", 0, 1024, 65520);
    integer_setting("HCCL_RDMA_SL", 4, 0, 7);
    integer_setting("HCCL_RDMA_RETRY_CNT", 7, 1, 7);
    integer_setting("HCCL_RDMA_TIMEOUT", 20, 5, early ? 24 : 20);
    if (integer_setting("HCCL_RDMA_TC", 132, 0, 255) % 4) throw bad_variable("HCCL_RDMA_TC", "a multiple of 4");
    shares_device = !early && !env("HCCL_NPU_SOCKET_PORT_RANGE").empty();
    uses_super_pod = host().model == Model::A3 && env("HCCL_INTER_HCCS_DISABLE") != "TRUE";
}

Interface Settings::host_interface() const {
    string ip = env("HCCL_IF_IP"), names = env("HCCL_SOCKET_IFNAME");
    bool v6 = ip.empty() ? env("HCCL_SOCKET_FAMILY") == "AF_INET6" : ip.find(':') != string::npos;
    vector<Interface> candidates = interfaces(v6 ? AF_INET6 : AF_INET);
    if (!ip.empty()) {
        for (const Interface& candidate : candidates) {
            if (candidate.address.ip() == ip) return candidate;
        }
        throw bad_variable("HCCL_IF_IP", "an address of this host");
    }
    std::map<string, Interface> by_name;
    for (const Interface& candidate : candidates) by_name[candidate.name] = candidate;
    candidates.clear();
    for (auto& named : by_name) candidates.push_back(named.second);
    auto chosen =
        first_match(candidates, names.empty() ? vector<string>{"^docker,lo", "docker", "lo"} : vector<string>{names});
    if (!chosen) throw bad_variable("HCCL_SOCKET_IFNAME", "the name of an interface of this host");
    return *chosen;
}

void check_pair(int device, int other) {
    bool legal = host().model != Model::A2Box16 || device / 8 == other / 8 || device % 8 == other % 8;
    if (!legal)
        throw Error{kBadParameter,
                    format("EI0010: P2P communication failed. Reason: devices %d and %d are on different planes.",
                           device, other)};
}

void check_group(const vector<Peer>& peers) {
    std::map<string, vector<int>> hosts;
    for (const Peer& peer : peers) {
        require(strcmp(peer.version, peers[0].version) == 0, kBadParameter,
                format("EI0008: The CANN versions are inconsistent: %s and %s.", peers[0].version, peer.version));
        hosts[peer.host].push_back(peer.device);
    }
    for (auto& [name, devices] : hosts) check_devices_of_host(devices, hosts.size() == 1);
}

void require_rooted_collectives() {
    require(host().model != Model::Ascend310P, kNotSupported, "the operator is not supported on " + host().chip);
}

Type moved_type(int code) {
    constexpr Type kTypes[] = {Type::I8,  Type::I16, Type::I32, Type::F16, Type::F32, Type::I64,
                               Type::U64, Type::U8,  Type::U16, Type::U32, Type::F64, Type::BF16};
    if (size_t(code) >= std::size(kTypes) || (kTypes[code] == Type::BF16 && host().is_early_ascend()))
        throw bad_argument("dataType", code);
    return kTypes[code];
}

Type reduced_type(int code, int reduction) {
    Type type = moved_type(code);
    Model model = host().model;
    bool reducible = type == Type::I8 || type == Type::I32 || type == Type::F16 || type == Type::F32 ||
                     type == Type::BF16 || (type == Type::I16 && model != Model::Ascend910) ||
                     (type == Type::I64 && model != Model::Ascend310P);
    if (!reducible) throw bad_argument("dataType", code);
    bool gap = model == Model::Ascend310P
                   ? type == Type::I16 && Reduction(reduction) != Reduction::Sum
                   : (type == Type::I16 || type == Type::BF16) && Reduction(reduction) == Reduction::Product;
    if (gap || unsigned(reduction) > unsigned(Reduction::Min)) throw bad_argument("op", reduction);
    return type;
}

}  // namespace dbl::ascend
