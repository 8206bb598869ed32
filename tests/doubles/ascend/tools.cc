// npu-smi and hccn_tool: one program, which goes by the name that it is called by.
#include "../engine/claim.h"
#include "../engine/fault.h"
#include "../engine/host.h"

using namespace dbl;

namespace {

int chips_per_card() { return host().model == Model::A3 || host().model == Model::Ascend310P ? 2 : 1; }
int card_of(int device) { return device / chips_per_card(); }
int chip_of(int device) { return device % chips_per_card(); }
string short_name() { return host().model == Model::A3 ? "Ascend910" : host().chip.substr(strlen("Ascend")); }

bool ends_card(int device) {
    size_t next = host().index_of(device) + 1;
    return next == host().present.size() || card_of(host().present[next]) != card_of(device);
}

void rule(char fill) {
    printf("+%s+%s+%s+\n", string(27, fill).c_str(), string(15, fill).c_str(), string(52, fill).c_str());
}
void row(const string& a, const string& b, const string& c) {
    printf("| %-26s| %-14s| %-51s|\n", a.c_str(), b.c_str(), c.c_str());
}
void wide_row(const string& text) { printf("| %-95s|\n", text.c_str()); }

void print_devices() {
    bool a3 = host().model == Model::A3, inference = host().model == Model::Ascend310P;
    printf("+%s+\n", string(96, '-').c_str());
    wide_row("npu-smi 25.2.0                   Version: 25.2.0");
    rule('-');
    row("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)");
    row(a3          ? "Chip  Phy-ID"
        : inference ? "Chip  Device"
                    : "Chip",
        "Bus-Id", inference ? "AICore(%)   Memory-Usage(MB)" : "AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)");
    rule('=');
    for (int device : host().present) {
        size_t total = host().memory() / kMiB;
        string usage = format("%-4zu / %zu", host().entry("busy", device) ? total / 10 * 9 : 0, total);
        string second = a3 ? std::to_string(device) : inference ? std::to_string(host().index_of(device)) : "";
        row(format("%-6d%s", card_of(device), short_name().c_str()), "OK", "90.0        40                0    / 0");
        row(format("%-6d%s", chip_of(device), second.c_str()), host().bus_id(device),
            (inference ? "0           " : "0           0    / 0          ") + usage);
        rule(ends_card(device) ? '=' : '-');
    }
}

void print_processes() {
    rule('-');
    row("NPU     Chip", "Process id", "Process name             | Process memory(MB)");
    rule('=');
    bool card_is_idle = true;
    for (int device : host().present) {
        for (int pid : holders("context", device).pids) {
            bool is_job = pid == host().entry_number("busy", device, 0);
            row(format("%-8d%d", card_of(device), chip_of(device)), std::to_string(pid),
                format("%-25s| %zu", is_job ? "python" : "rank", is_job ? host().memory() / kMiB / 10 * 9 : 112));
            card_is_idle = false;
        }
        if (!ends_card(device)) continue;
        if (std::exchange(card_is_idle, true))
            wide_row(format("No running processes found in NPU %d", card_of(device)));
        rule('=');
    }
}

void print_mapping() {
    bool a3 = host().model == Model::A3;
    auto line = [&](const string& card, const string& chip, const string& logical, const string& physical,
                    const string& name) {
        printf("\t%-31s%-31s%-31s%-*s%-30s\n", card.c_str(), chip.c_str(), logical.c_str(), a3 ? 31 : 0,
               a3 ? physical.c_str() : "", name.c_str());
    };
    using std::to_string;
    line("NPU ID", "Chip ID", "Chip Logic ID", "Chip Phy-ID", "Chip Name");
    for (int device : host().present) {
        string card = to_string(card_of(device));
        line(card, to_string(chip_of(device)), to_string(host().index_of(device)), to_string(device),
             (a3 ? "" : "Ascend ") + short_name());
        if (ends_card(device)) line(card, to_string(chips_per_card()), "-", "-", "Mcu");
    }
}

void print_super_pod(int card, int chip) {
    int device = card * 2 + chip, server = host().number("server_index", 0);
    require(host().model == Model::A3, 1, "This device does not support querying spod-info.");
    require(chip < 2 && host().index_of(device) >= 0, 1, "Invalid card id or chip id.");
    printf("\t%-31s: %d\n", "SDID", server << 22 | card << 18 | chip << 16 | device);
    printf("\t%-31s: %d\n", "Super Pod Size", 384);
    printf("\t%-31s: %d\n", "Super Pod ID", int(host().number("super_pod", 65535)));
    printf("\t%-31s: %d\n", "Server Index", server);
}

void npu_smi(const string& arguments) {
    fire_faults("npu-smi", -1);
    unsigned card, chip;
    if (arguments == "info") {
        print_devices();
        print_processes();
    } else if (arguments == "info -m") {
        print_mapping();
    } else {
        require(sscanf(arguments.c_str(), "info -t spod-info -i %u -c %u", &card, &chip) == 2, 2,
                "Unsupported arguments: " + arguments);
        print_super_pod(card, chip);
    }
}

void hccn_tool(const string& arguments) {
    int device;
    char option[32];
    require(sscanf(arguments.c_str(), "-i %d %31s", &device, option) == 2, 2, "Unsupported arguments: " + arguments);
    bool wants_ipv6 = arguments == format("-i %d -ip -inet6 -g", device);
    require(wants_ipv6 || arguments == format("-i %d %s -g", device, option), 2, "Unsupported arguments: " + arguments);
    fire_faults("hccn_tool", device);
    require(host().index_of(device) >= 0 && host().model != Model::Ascend310P, 1,
            format("Invalid device id %d.", device));
    bool down = host().entry("nic_down", device).has_value();
    if (strcmp(option, "-ip") == 0) {
        string address = host().device_ip(device);
        require(!address.empty() && wants_ipv6 == (address.find(':') != string::npos), 1,
                "Get ipconf failed, because no ip was preset there!");
        printf(wants_ipv6 ? "ipv6_address:%s\nprefix_length:64\n" : "ipaddr:%s\nnetmask:255.255.255.0\n",
               address.c_str());
    } else if (strcmp(option, "-vnic") == 0) {
        require(host().model == Model::A3, 1, "This device does not support vnic.");
        printf("vnic link status: UP\nvnic ipaddr: 198.18.%d.%d\nvnic netmask: 255.255.255.0\n",
               100 + int(host().number("server_index", 0)), 1 + device);
    } else if (strcmp(option, "-link") == 0) {
        printf("link status: %s\n", down ? "DOWN" : "UP");
    } else {
        require(strcmp(option, "-speed") == 0, 2, "Unsupported arguments: " + arguments);
        int gigabits = host().entry_number("slow_nic", device,
                                           host().number("nic_rate", host().model == Model::Ascend910 ? 100 : 200));
        puts(down ? "Speed: Unknown!" : format("Speed: %d Mb/s", gigabits * 1000).c_str());
    }
}

}  // namespace

int main(int count, char** words) {
    string arguments;
    for (int i = 1; i < count; i++) arguments += (i > 1 ? " " : "") + string(words[i]);
    try {
        require(host().is_ascend() && !host().number("init_error", 0), 1,
                "dcmi module initialize failed. ret is -8005");
        (strcmp(program_invocation_short_name, "hccn_tool") == 0 ? hccn_tool : npu_smi)(arguments);
    } catch (const Error& error) {
        fprintf(stderr, "%s\n", error.text.empty() ? "Command failed." : error.text.c_str());
        return error.code;
    }
}
