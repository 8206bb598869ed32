// One rank: `client nccl|hccl RANK SIZE DEVICE STEP...` runs the steps and prints `STEP=OUTCOME` for each.
// It stops at the first error, and prints `blocked` if it is still running after $PATIENCE_MS.
#include <netinet/in.h>
#include <signal.h>

#include "stack.h"

using namespace dbl;

namespace {

constexpr size_t kCount = 1003;  // no rank count divides it
using Values = vector<int>;

Values tabulate(size_t count, const std::function<int(int)>& at) {
    Values values(count);
    for (size_t i = 0; i < count; i++) values[i] = at(i);
    return values;
}

int pattern(int rank, int index) { return rank * 100000 + index; }

struct Client : Stack {
    using Stack::Stack;
    int rank, size, device;

    void* own_pattern(size_t count) {
        return upload(tabulate(count, [&](int i) { return pattern(rank, i); }));
    }
    int sum_at(int index) const { return 100000 * size * (size - 1) / 2 + size * index; }

    void expect(void* data, size_t count, const std::function<int(int)>& at) {
        Values values = download<int>(data, count);
        for (size_t i = 0; i < count; i++) require(values[i] == at(i), 0, format(" wrong at byte %zu", i * 4));
    }

    void make_id() {
        Id id = {};
        call(pick("ncclGetUniqueId", "HcclGetRootInfo"), &id);
        FILE* file = fopen("id.draft", "w");
        fwrite(&id, sizeof id, 1, file);
        fclose(file);
        rename("id.draft", "id");
    }

    Id read_id() {
        while (!read_file("id")) usleep(2000);
        Id id;
        memcpy(&id, read_file("id")->data(), sizeof id);
        return id;
    }

    void init(bool blocking) {
        if (rank == 0 && !read_file("id")) make_id();
        join(read_id(), rank, size, blocking);
    }

    void connect_to_root_and_leave() {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        Id id = read_id();
        require(connect(fd, reinterpret_cast<sockaddr*>(id.bytes + 8), sizeof(sockaddr_in)) == 0, errno);
        close(fd);
    }

    void sum(size_t count) {
        void* data = own_pattern(count);
        all_reduce(data, count, int32());
        expect(data, count, [&](int i) { return sum_at(i); });
    }

    void collectives() {
        sum(kCount);
        sum(1);
        int root = size - 1;
        void *input = own_pattern(kCount * size), *output = allocate(kCount * size * 4), *shared = own_pattern(kCount);
        if (nccl) call("ncclBroadcast", shared, shared, kCount, int32(), root, comm, stream);
        else call("HcclBroadcast", shared, kCount, int32(), root, comm, stream);
        expect(shared, kCount, [&](int i) { return pattern(root, i); });
        call(pick("ncclReduce", "HcclReduce"), input, output, kCount, int32(), 2, root, comm, stream);
        expect(output, kCount, [&](int i) { return rank == root ? pattern(size - 1, i) : 0; });
        call(pick("ncclAllGather", "HcclAllGather"), input, output, kCount, int32(), comm, stream);
        expect(output, kCount * size, [&](int i) { return pattern(i / kCount, i % kCount); });
        call(pick("ncclReduceScatter", "HcclReduceScatter"), input, output, kCount, int32(), 0, comm, stream);
        expect(output, kCount, [&](int i) { return sum_at(rank * kCount + i); });
        if (!nccl) call("HcclBarrier", comm, stream);
    }

    void all_to_all(bool with_offsets) {
        void *input = own_pattern(kCount * size), *output = allocate(kCount * size * 4);
        vector<uint64_t> counts(size, kCount), offsets;
        for (int peer = 0; peer < size; peer++) offsets.push_back(peer * kCount);
        if (nccl) call("ncclAlltoAll", input, output, kCount, int32(), comm, stream);
        else if (!with_offsets) call("HcclAlltoAll", input, kCount, int32(), output, kCount, int32(), comm, stream);
        else
            call("HcclAlltoAllV", input, counts.data(), offsets.data(), int32(), output, counts.data(), offsets.data(),
                 int32(), comm, stream);
        expect(output, kCount * size, [&](int i) { return pattern(i / kCount, rank * kCount + i % kCount); });
    }

    // On four ranks, 1.5 sums to 6 and multiplies to 5.0625.
    void floats() {
        auto check = [&](auto value, int type, int op, decltype(value) expected) {
            void* data = upload(vector<decltype(value)>(kCount, value));
            all_reduce(data, kCount, type, op);
            for (auto got : download<decltype(value)>(data, kCount))
                require(got == expected, 0, format(" wrong for type %d", type));
        };
        check(1.5f, fp32(), 1, 5.0625f);
        check(uint16_t(0xbe00), fp16(), 0, 0xc600);
        check(uint16_t(0x3fc0), bf16(), 0, 0x40c0);
        if (nccl) check(float(rank), fp32(), 4, 1.5f);
    }

    void ring(bool together) {
        int previous = (rank + size - 1) % size;
        vector<Message> messages = {{0, own_pattern(kCount), kCount, int32(), (rank + 1) % size},
                                    {1, allocate(kCount * 4), kCount, int32(), previous}};
        if (together) post_together(messages);
        else
            for (const Message& message : messages) post(message);
        expect(messages[1].data, kCount, [&](int i) { return pattern(previous, i); });
    }

    string megabytes_per_second_from_first_to(int peer) {
        if (rank != 0 && rank != peer) return "idle";
        Message message{rank != 0, allocate(2000000), 500000, int32(), rank ? 0 : peer};
        post(message);
        void* start = mark();
        post(message);
        void* end = mark();
        wait();
        float milliseconds;
        call(pick("cuEventElapsedTime", "aclrtEventElapsedTime"), &milliseconds, start, end);
        return format("%.0f", 2000 / milliseconds);
    }

    string bus_id() {
        char id[16];
        call("cuDeviceGetPCIBusId", id, 16, device);
        return id;
    }

    string users() {
        void* handle;
        unsigned count = 4, processes[4][6];
        call("nvmlInit_v2");
        call("nvmlDeviceGetHandleByPciBusId_v2", bus_id().c_str(), &handle);
        call("nvmlDeviceGetComputeRunningProcesses_v3", handle, &count, processes);
        return format("%u,%u", count, processes[0][0]);
    }

    string run(const string& step) {
        vector<string> words = split(step, ':');
        auto number = [&](int index) { return stoi(words[index]); };
        const string& verb = words[0];
        if (verb == "open") open(device);
        else if (verb == "id") make_id();
        else if (verb == "init") init(true);
        else if (verb == "init-polled") init(false);
        else if (verb == "table") call("HcclCommInitClusterInfo", words[1].c_str(), rank, &comm);
        else if (verb == "stray") connect_to_root_and_leave();
        else if (verb == "sum") sum(words.size() > 1 ? number(1) : kCount);
        else if (verb == "post") all_reduce(allocate(64), 8, number(1), number(2));
        else if (verb == "wait") wait();
        else if (verb == "collectives") collectives();
        else if (verb == "all-to-all") all_to_all(words.size() > 1);
        else if (verb == "floats") floats();
        else if (verb == "ring") ring(true);
        else if (verb == "send-first") ring(false);
        else if (verb == "rate") return megabytes_per_second_from_first_to(number(1));
        else if (verb == "bus") return bus_id();
        else if (verb == "users") return users();
        else if (verb == "has") return symbol(words[1].c_str()) ? "yes" : "no";
        else if (verb == "allocate") allocate(number(1) * kMiB);
        else if (verb == "touch") *static_cast<volatile char*>(allocate(1)) = 0;
        else if (verb == "sleep") usleep(number(1) * 1000);
        else if (verb == "die") raise(SIGKILL);
        else if (verb == "abort") call("ncclCommAbort", std::exchange(comm, nullptr));
        else if (verb == "finalize") call("ncclCommFinalize", comm);
        else if (verb == "destroy") call(pick("ncclCommDestroy", "HcclCommDestroy"), comm);
        else if (verb == "other-thread") {
            int code = 0;
            void* data;
            std::thread([&] { code = raw(pick("cuMemAlloc_v2", "aclrtMalloc"), &data, kMiB, 0); }).join();
            require(!code, code);
        } else return "unknown step";
        return "ok";
    }
};

}  // namespace

int main(int count, char** words) {
    if (count < 5) return 2;
    setlinebuf(stdout);
    static std::atomic<const char*> step;
    std::thread([] {
        sleep_for(stoi(env("PATIENCE_MS", "20000")) / 1000.0);
        printf("%s=blocked\n", step.load());
        _exit(1);
    }).detach();

    Client client(string(words[1]) == "nccl");
    std::tie(client.rank, client.size, client.device) = std::tuple(atoi(words[2]), atoi(words[3]), atoi(words[4]));
    for (int i = 5; i < count; i++) {
        step = words[i];
        try {
            printf("%s=%s\n", words[i], client.run(words[i]).c_str());
        } catch (const Error& error) {
            printf("%s=%d%s %s\n", words[i], error.code, error.text.c_str(), client.last_error().c_str());
            return 1;
        }
    }
    puts("done");
}
