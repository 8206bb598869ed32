// npu-smi and hccn_tool: one program, which goes by the name that it is called by.
#include <fcntl.h>

#include "../engine/claim.h"
#include "../engine/fault.h"
#include "../engine/host.h"

using namespace dbl;

namespace {

int chips_per_card() { return host().model == Model::A3 || host().model == Model::Ascend310P ? 2 : 1; }
int card_of(int device) { return device / chips_per_card(); }
int chip_of(int device) { return device % chips_per_card(); }
string short_name() { return host().model == Model::A3 ? "Ascend910" : host().chip.substr(strlen("Ascend")); }

bool is_down(int device) { return host().entry("nic_down", device).has_value(); }
// The driver warns of a port that has no link.
string health(int device) { return host().entry("health", device).value_or(is_down(device) ? "Warning" : "OK"); }
void print_field(const char* name, const string& value) { printf("\t%-31s: %s\n", name, value.c_str()); }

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
    string driver = host().text("driver", "25.2.0");
    wide_row("npu-smi " + driver + "                   Version: " + driver);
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
        row(format("%-6d%s", card_of(device), short_name().c_str()), health(device),
            "90.0        40                0    / 0");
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

void print_health(int device) {
    bool is_planted = host().entry("health", device).has_value();
    print_field("Health Status", health(device));
    print_field("Error Code", is_planted ? "80E01801" : is_down(device) ? "81078603" : "NA");
    print_field("Error Information", is_planted ? "node type=HBM" : is_down(device) ? "node type=NIC" : "NA");
}

void npu_smi(const string& arguments) {
    fire_faults("npu-smi", -1);
    unsigned card, chip;
    if (arguments == "info") {
        print_devices();
        print_processes();
    } else if (arguments == "info -m") {
        print_mapping();
    } else if (sscanf(arguments.c_str(), "info -t health -i %u -c %u", &card, &chip) == 2) {
        print_health(card * chips_per_card() + chip);
    } else if (sscanf(arguments.c_str(), "info -t board -i %u", &card) == 1) {
        print_field("Serial Number", "NA");
        print_field("Firmware Version", host().text("firmware", "7.7.0.6.236"));
    } else {
        require(sscanf(arguments.c_str(), "info -t spod-info -i %u -c %u", &card, &chip) == 2, 2,
                "Unsupported arguments: " + arguments);
        print_super_pod(card, chip);
    }
}

string vnic_address(int device) {
    return format("198.18.%d.%d", 100 + int(host().number("server_index", 0)), 1 + device);
}

// Nothing is sent: the description says which addresses and pairs do not answer.
void print_ping(int device, const string& from, const string& to) {
    auto lists = [&](const char* key) {
        auto entries = split(host().text(key), ',');
        return std::any_of(entries.begin(), entries.end(), [&](const string& entry) {
            return entry == from || entry == to || entry == from + "-" + to || entry == to + "-" + from;
        });
    };
    int received = lists("ping_dead") ? 0 : lists("ping_lossy") ? 2 : 3;
    printf("device %d PING %s\n", device, to.c_str());
    for (int seq = 0; seq < 3; seq++)
        printf(seq < received ? "recv seq=%d,time=0.100000ms\n" : "recv time out seq=%d\n", seq);
    printf("3 packets transmitted, %d received, %.2f%% packet loss\n", received, (3 - received) * 100 / 3.0);
    require(received == 3, 1, "");
}

void print_optic(int device) {
    string state = host().entry("optic", device).value_or("");
    printf("optical info:\npresent              : %s\n", state == "absent" ? "not present" : "present");
    if (state == "absent" || state == "copper") return;
    printf("temperature          : %d C\nvendor serial number : OPTIC%d\n", state == "hot" ? 81 : 44, device);
    // The link does not use the last two lanes.
    for (int lane = 0; lane < 4; lane++) {
        double received = lane > 1 || is_down(device) ? 0.0001 : state == "dim" && lane == 1 ? 0.09 : 0.9;
        printf("Tx Power%d            : %.4f mW\n", lane, lane > 1 ? 0.0001 : 1.0);
        printf("Rx Power%d            : %.4f mW\n", lane, received);
    }
    puts("Temp High Thres      : 75 C\nTemp Low Thres       : -5 C");
    for (auto way : {"Tx", "Rx"})
        printf("%sPower High Thres   : 4.0000 mW\n%sPower Low Thres    : 0.2000 mW\n", way, way);
}

// Answers the queries about a port's state. False for any other.
bool print_port(int device, const string& option) {
    auto number = [&](const char* key, int fallback) { return host().entry_number(key, device, fallback); };
    if (option == "-optical") {
        print_optic(device);
    } else if (option == "-mtu") {
        printf("mtu:%d\n", number("port_mtu", 8192));
    } else if (option == "-tls") {
        printf("dev_id:%d, tls switch[%d](0:disable, 1:enable)\n", device, number("tls", 0));
        printf("dev_id:%d, [pub cert] info:\n\t end_time[Thu Jan  1 00:00:00 %d GMT]\n", device,
               host().entry("tls_expired", device) ? 2015 : 2195);
    } else if (option == "-stat") {
        printf("packet statistics:\nmac_rx_total_pkt_num:900000000\n"
               "mac_rx_fcs_err_pkt_num:%d\nroce_new_pkt_rty_num:7\n",
               number("bad_frames", 2));
    } else if (option == "-link_stat") {
        printf("[devid %d]link up count       : %d\n", device, 1 + number("link_drops", 1));
    } else if (option == "-lldp") {
        // A neighbour is heard only over a link.
        if (!is_down(device))
            printf("Port ID TLV\n\tIfname: 200GE1/0/%d\nSystem Name TLV\n\ttor-%s\n", device + 1, host().name.c_str());
    } else if (option == "-net_health") {
        printf("net health status: %s\n", host().entry("net_health", device).value_or("Success").c_str());
    } else {
        require(option != "-gateway", 1, "Get gateway failed, because no gateway was preset there!");
        return false;
    }
    return true;
}

// Every other time that it is asked one thing.
bool is_busy(const string& arguments) {
    string marker = host().state_path(format("busy-%zx", std::hash<string>()(arguments)));
    return unlink(marker.c_str()) != 0 && close(creat(marker.c_str(), 0666)) == 0;
}

void hccn_tool(const string& arguments) {
    int device;
    char option[32];
    require(sscanf(arguments.c_str(), "-i %d %31s", &device, option) == 2, 2, "Unsupported arguments: " + arguments);
    bool wants_ipv6 = arguments == format("-i %d -ip -inet6 -g", device);
    string last = arguments.substr(arguments.rfind(' ') + 1);
    string ping = format(last.find(':') == string::npos ? "-i %d %s -g address " : "-i %d %s -inet6 -g ipv6_address ",
                         device, option);
    bool is_ping = strstr(option, "ping") && arguments == ping + last;
    require(wants_ipv6 || is_ping || arguments == format("-i %d %s -g", device, option), 2,
            "Unsupported arguments: " + arguments);
    fire_faults("hccn_tool", device);
    if (is_ping) fire_faults("ping", device);
    require(host().text("hccn_tool") != "denied", 1, "permission denied: pls check this cmd run permission.");
    if (host().text("hccn_tool") == "busy" && is_busy(arguments)) {
        puts("hccn_tool is busy, please try again.");
        return;
    }
    require(host().index_of(device) >= 0 && host().model != Model::Ascend310P, 1,
            format("Invalid device id %d.", device));
    bool down = is_down(device);
    if (print_port(device, option)) return;
    if (is_ping) {
        print_ping(device, strcmp(option, "-ping") == 0 ? host().device_ip(device) : vnic_address(device), last);
    } else if (strcmp(option, "-ip") == 0) {
        string address = host().device_ip(device);
        require(!address.empty() && wants_ipv6 == (address.find(':') != string::npos), 1,
                "Get ipconf failed, because no ip was preset there!");
        printf(wants_ipv6 ? "ipv6_address:%s\nprefix_length:64\n" : "ipaddr:%s\nnetmask:255.255.255.0\n",
               address.c_str());
    } else if (strcmp(option, "-vnic") == 0) {
        require(host().model == Model::A3, 1, "This device does not support vnic.");
        printf("vnic link status: UP\nvnic ipaddr: %s\nvnic netmask: 255.255.255.0\n", vnic_address(device).c_str());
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
