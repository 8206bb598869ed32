// Rank tables of version 1.0 and 1.2, in which every value that matters is a string.
#include "hccl_double.h"

namespace dbl::ascend {
namespace {

Error invalid(const string& why) { return {kBadParameter, "EI0014: The ranktable is invalid. Reason: " + why}; }

struct Json {
    string key, text;
    bool is_string = false;
    vector<Json> children;

    const Json* find(const string& name) const {
        for (const Json& child : children) {
            if (child.key == name) return &child;
        }
        return nullptr;
    }
    const Json& at(const string& name) const {
        require(find(name), kBadParameter, "EI0017: The ranktable has no field [" + name + "].");
        return *find(name);
    }
    string string_at(const string& name) const {
        if (!at(name).is_string) throw invalid("[" + name + "] is not a string.");
        return at(name).text;
    }
    string optional_at(const string& name) const { return find(name) ? string_at(name) : ""; }
    size_t number_at(const string& name) const {
        auto number = parse_integer(string_at(name));
        if (!number) throw invalid("[" + name + "] is not a number.");
        return *number;
    }
};

class Parser {
public:
    explicit Parser(const string& text) : next_(text.c_str()) {}

    Json document() {
        Json root = value();
        expect('\0');
        return root;
    }

private:
    bool take(char wanted) {
        next_ += strspn(next_, " \t\r\n");
        return *next_ == wanted && next_++;
    }
    void check(bool holds) { require(holds, kInternal, "EI0004: The ranktable is not valid JSON."); }
    void expect(char wanted) { check(take(wanted)); }

    string rest_of_string() {
        string text;
        for (; *next_ != '"'; next_++) {
            next_ += *next_ == '\\';
            check(*next_);
            text += *next_;
        }
        next_++;
        return text;
    }

    void members(Json& into, char close) {
        if (take(close)) return;
        do {
            string key;
            if (close == '}') {
                expect('"');
                key = rest_of_string();
                expect(':');
            }
            into.children.push_back(value());
            into.children.back().key = key;
        } while (take(','));
        expect(close);
    }

    Json value() {
        Json json;
        if (take('{')) {
            members(json, '}');
        } else if (take('[')) {
            members(json, ']');
        } else if ((json.is_string = take('"'))) {
            json.text = rest_of_string();
        } else {
            size_t length = strspn(next_, "0123456789+-.Eaeflnrstu");  // numbers, true, false and null
            check(length);
            next_ += length;
        }
        return json;
    }

    const char* next_;
};

}  // namespace

vector<TableEntry> load_rank_table(const char* path) {
    auto text = read_file(path);
    require(text.has_value(), kInternal, format("EI0004: The ranktable file [%s] cannot be read.", path));
    Json table = Parser(*text).document();
    string version = table.string_at("version");
    if (version != "1.0" && version != "1.2") throw invalid("version [" + version + "] is not supported.");
    if (table.string_at("status") != "completed") throw invalid("[status] is not completed.");
    const vector<Json>& servers = table.at("server_list").children;
    if (table.find("server_count") && table.number_at("server_count") != servers.size()) {
        throw invalid("[server_count] differs from the length of [server_list].");
    }

    std::map<size_t, TableEntry> ranks;
    for (const Json& server : servers) {
        for (const Json& device : server.at("device").children) {
            bool needs_ip = servers.size() > 1 && version == "1.0";
            TableEntry entry{server.string_at("server_id"), server.optional_at("host_ip"),
                             needs_ip ? device.string_at("device_ip") : device.optional_at("device_ip"),
                             int(device.number_at("device_id"))};
            if (!ranks.emplace(device.number_at("rank_id"), entry).second) throw invalid("a [rank_id] is repeated.");
        }
    }
    vector<TableEntry> entries;
    for (auto& [rank, entry] : ranks) {
        if (rank != entries.size()) throw invalid("[rank_id] does not count up from 0.");
        entries.push_back(entry);
    }
    return entries;
}

}  // namespace dbl::ascend
