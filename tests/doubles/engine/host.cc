#include "host.h"

#include "net.h"

namespace dbl {
namespace {

constexpr struct {
    const char* key;
    Model model;
    const char* chip;
    int devices;
} kModels[] = {
    {"h100-nvlink", Model::H100, "NVIDIA H100 80GB HBM3", 8},
    {"pcie-only", Model::PcieOnly, "NVIDIA L40S", 8},
    {"310p", Model::Ascend310P, "Ascend310P3", 8},
    {"910", Model::Ascend910, "Ascend910B", 8},
    {"a2", Model::A2, "Ascend910B3", 8},
    {"a2-box16", Model::A2Box16, "Ascend910B2C", 16},
    {"a3", Model::A3, "Ascend910_9391", 16},
};

// In the order of `Path`; MB/s.
constexpr struct {
    const char* key;
    double fallback;
} kRates[] = {
    {"rate.nvlink", 200}, {"rate.sio", 200},         {"rate.hccs", 80},        {"rate.switch", 60},
    {"rate.socket", 40},  {"rate.cross_socket", 25}, {"rate.network", kNever},
};

constexpr char kKeys[] =
    " model name devices missing memory version init_error busy data_interface nics net link_layer nic_rate"
    " slow_nic nic_down narrow_pcie nvlink_down device_ip super_pod server_index cpulist state cool_down"
    " health firmware tls tls_expired optic bad_frames link_drops port_mtu net_health ping_dead ping_lossy hccn_tool"
    " driver cuda_driver ecc remap fabric time_scale fault rate.nvlink rate.sio rate.hccs rate.switch rate.socket rate.cross_socket rate.network ";

}  // namespace

void bad_description(const string& why) {
    fprintf(stderr, "test double: bad host description: %s\n", why.c_str());
    _exit(78);
}

Host::Host() {
    string file = env("DOUBLE_HOST", "/etc/commdiag-double.conf");
    auto content = read_file(file);
    if (!content) bad_description("cannot read " + file);
    for (const string& line : split(*content, '\n')) {
        if (line[0] == '#') continue;
        size_t equals = line.find('=');
        string key = line.substr(0, equals);
        if (equals == string::npos || !strstr(kKeys, (" " + key + " ").c_str())) bad_description(line);
        lines_.emplace_back(key, line.substr(equals + 1));
    }

    auto known = std::find_if(std::begin(kModels), std::end(kModels), [&](auto& m) { return text("model") == m.key; });
    if (known == std::end(kModels)) bad_description("model=" + text("model"));
    model = known->model;
    chip = known->chip;
    devices = number("devices", known->devices);
    if (devices < 0 || devices > 16) bad_description("devices must be 0 to 16");
    if (number("nics", 0) > devices) bad_description("more nics than devices");
    for (int device = 0; device < devices; device++) {
        if (!entry("missing", device)) present.push_back(device);
    }
    char own_name[HOST_NAME_MAX + 1] = "";
    gethostname(own_name, HOST_NAME_MAX);
    name = text("name", own_name);
}

vector<string> Host::all(const string& key) const {
    vector<string> values;
    for (auto& line : lines_) {
        if (line.first == key) values.push_back(line.second);
    }
    return values;
}

string Host::text(const string& key, const string& fallback) const {
    auto values = all(key);
    return values.empty() ? fallback : values.back();
}

double Host::number(const string& key, double fallback) const {
    string value = text(key);
    char* end;
    double parsed = strtod(value.c_str(), &end);
    if (*end) bad_description(key + "=" + value);
    return value.empty() ? fallback : parsed;
}

std::optional<string> Host::entry(const string& key, int index) const {
    for (const string& item : split(text(key), ',')) {
        size_t colon = item.find(':');
        auto listed = parse_integer(item.substr(0, colon));
        if (!listed) bad_description(key + "=" + text(key));
        if (*listed == index) return colon == string::npos ? "" : item.substr(colon + 1);
    }
    return {};
}

int Host::entry_number(const string& key, int index, int fallback) const {
    auto value = entry(key, index);
    if (value && !parse_integer(*value)) bad_description(key + " takes INDEX:NUMBER");
    return value ? *parse_integer(*value) : fallback;
}

int Host::index_of(int device) const {
    auto found = std::find(present.begin(), present.end(), device);
    return found == present.end() ? -1 : found - present.begin();
}

// The `sysfs` script lays out the same tree; the self-test compares the two.
int Host::switch_of(int device) const { return model == Model::A2Box16 ? device % 8 : device / 2; }

int Host::socket_of(int device) const {
    int switches = model == Model::A2Box16 ? 8 : (devices + 1) / 2;
    return switch_of(device) * 2 / switches;
}

string Host::bus_id(int device) const {
    // The two chips of a 310P card share one PCI function.
    int slot = model == Model::A2Box16 ? device / 8 : model == Model::Ascend310P ? 0 : device % 2;
    return format("0000:%02X:00.0", 0x1b + 0x10 * switch_of(device) + slot);
}

uint32_t Host::serial(int device) const { return std::hash<string>()(name) % 10000000 * 100 + device; }

size_t Host::memory() const { return number("memory", 65536) * kMiB; }

int Host::nic_of(int device) const { return is_ascend() ? device : device * int(number("nics", 0)) / devices; }

bool Host::has_nvlink(int device) const { return model == Model::H100 && !entry("nvlink_down", device); }

string Host::device_ip(int device) const {
    if (model == Model::Ascend310P) return "";
    if (auto given = entry("device_ip", device)) return *given;
    // Borrowing the host's last octet keeps the default distinct across a lab.
    int octet = 1;
    string wanted = text("data_interface");
    for (const Interface& interface : interfaces(AF_INET)) {
        if (wanted.empty() ? interface.name == "lo" : interface.name != wanted) continue;
        octet = ntohl(interface.address.v4.sin_addr.s_addr) & 0xff;
        break;
    }
    return format("198.19.%d.%d", 100 + device, octet);
}

string Host::state_path(const string& file) const {
    string folder = text("state", format("/tmp/commdiag-double-%d-%s", getuid(), name.c_str()));
    make_folders(folder);
    return folder + "/" + file;
}

Path Host::pcie_path(int from, int to) const {
    if (switch_of(from) == switch_of(to)) return Path::PcieSwitch;
    return socket_of(from) == socket_of(to) ? Path::SameSocket : Path::CrossSocket;
}

Path Host::path(int from, int to) const {
    if (has_nvlink(from) && has_nvlink(to)) return Path::NvLink;
    if (model == Model::A3) return from / 2 == to / 2 ? Path::Sio : Path::Hccs;
    int mesh = model == Model::Ascend910 ? 4 : model == Model::A2Box16 ? 8 : model == Model::A2 ? 16 : 1;
    return from / mesh == to / mesh ? Path::Hccs : pcie_path(from, to);
}

double Host::rate(Path path, int device) const {
    double rate = number(kRates[int(path)].key, kRates[int(path)].fallback) * 1e6;
    if (path >= Path::PcieSwitch) rate *= entry_number("narrow_pcie", device, 16) / 16.0;
    return rate;
}

const Host& host() { return forever<Host>(); }

}  // namespace dbl
