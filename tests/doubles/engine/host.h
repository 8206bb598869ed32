// The host description, and the hardware that follows from it. Devices are physical ids throughout.
#pragma once

#include "base.h"

namespace dbl {

enum class Model { H100, PcieOnly, Ascend310P, Ascend910, A2, A2Box16, A3 };
enum class Path { NvLink, Sio, Hccs, PcieSwitch, SameSocket, CrossSocket, Network };

// A mistake in the description is a bug in the test, so it must not look like a planted fault.
[[noreturn]] void bad_description(const string& why);

class Host {
public:
    Host();

    Model model;
    string chip;  // as the driver names it
    string name;
    int devices;
    vector<int> present;  // the devices that the driver sees, in its order

    string text(const string& key, const string& fallback = "") const;
    double number(const string& key, double fallback) const;
    vector<string> all(const string& key) const;
    // Looks `index` up in a list such as `3:8,5:4`; an entry with no value reads as empty.
    std::optional<string> entry(const string& key, int index) const;
    int entry_number(const string& key, int index, int fallback) const;

    bool is_ascend() const { return model != Model::H100 && model != Model::PcieOnly; }
    bool is_early_ascend() const { return model == Model::Ascend310P || model == Model::Ascend910; }
    int index_of(int device) const;  // in `present`, or -1
    string bus_id(int device) const;
    uint32_t serial(int device) const;
    size_t memory() const;
    int nic_of(int device) const;
    bool has_nvlink(int device) const;
    string device_ip(int device) const;
    string state_path(const string& file) const;
    // A vendor's timeout, shortened as the description asks.
    double scaled(double seconds) const { return seconds * number("time_scale", 1); }

    Path path(int from, int to) const;
    Path pcie_path(int from, int to) const;
    // Bytes per second that `device` sustains on such a path; infinite when unpaced.
    double rate(Path path, int device) const;

private:
    int switch_of(int device) const;
    int socket_of(int device) const;

    vector<std::pair<string, string>> lines_;
};

const Host& host();

}  // namespace dbl
