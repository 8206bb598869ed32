// The life of an NCCL communicator.
#include "nccl_double.h"

namespace dbl::nccl {
namespace {

constexpr unsigned kConfigMagic = 0xcafebeef;
constexpr uint64_t kFixedIdMagic = 0x564ab9f2fc4b9d6c;
constexpr double kJobPollSeconds = 0.001;

// The id's first bytes are a `Rendezvous`: the magic, then the root's socket address.
static_assert(offsetof(Rendezvous, root) == 8 && sizeof(Rendezvous) <= sizeof(ncclUniqueId));

Address open_root(const Address& address, uint64_t magic) {
    Socket listener = Socket::listen(address);
    Address bound = listener.address();
    start_root(std::move(listener), magic, Style::Nccl, kNever, [](const Failure& failure) {
        warn(-1,
             failure.kind == Failure::Mismatch ? "Bootstrap Root : " + failure.detail : explain_socket(failure).text);
    });
    return bound;
}

void check_peers(const Communicator& comm) {
    for (int rank = 0; rank < comm.size; rank++) {
        const Peer& peer = comm.peers[rank];
        require(version() < 22300 || version() == atoi(peer.version), kInvalidUsage,
                format("Mismatched NCCL version detected : rank %d version %s rank %d version %d", rank, peer.version,
                       comm.rank, version()));
        for (int other = 0; other < rank; other++) {
            if (!peer.same_host(comm.peers[other]) || peer.device != comm.peers[other].device) continue;
            throw Error{kInvalidUsage, format("Duplicate GPU detected : rank %d and rank %d both on CUDA device %lx",
                                              other, rank, bus_number(peer.device))};
        }
    }
}

void log_milestone(const Communicator& comm, const char* milestone) {
    info("INIT", comm.device,
         format("comm %p rank %d nranks %d cudaDev %d busId %lx - %s", static_cast<const void*>(&comm), comm.rank,
                comm.size, visible_index(comm.device), bus_number(comm.device), milestone));
}

void initialize(Communicator& comm, const Rendezvous& id, const Effects& effects) {
    if (effects.stall) comm.patience().sleep(kNever);
    if (effects.async_error) throw Error{effects.async_error};
    bool is_rdma = network(comm.device).is_rdma;
    info("INIT", comm.device, is_rdma ? "Using network IB" : "Using network Socket");
    if (is_rdma) comm.retransmit_seconds = host().scaled(version() < 22300 ? 7.5 : 30);
    log_milestone(comm, "Init START");

    Peer self = {};
    copy_text(self.host, setting("NCCL_HOSTID").empty() ? host().name : setting("NCCL_HOSTID"));
    copy_text(self.version, std::to_string(version()));
    comm.form(id, self, bootstrap_interface().address, kNever);
    check_peers(comm);

    string order;
    for (int rank = 0; rank < comm.size; rank++) order += format(" %d", rank);
    if (comm.rank == 0) info("INIT", comm.device, "Channel 00/01 :" + order);
    info("INIT", comm.device,
         "1 coll channels, 0 collnet channels, 0 nvls channels, 1 p2p channels, 1 p2p channels per peer");
    log_milestone(comm, "Init COMPLETE");
}

bool wants_blocking(const ncclConfig_t* config) {
    if (config) {
        require(config->magic == kConfigMagic && config->size >= 24, kInvalidArgument,
                "ncclConfig_t argument not initialized");
        require(config->blocking == INT_MIN || unsigned(config->blocking) <= 1, kInvalidArgument,
                "Invalid config blocking attribute value");
    }
    string forced = setting("NCCL_COMM_BLOCKING");
    if (version() >= 21400 && !forced.empty()) return forced != "0";
    return !config || config->blocking;
}

int create(ncclComm_t* handle, int size, const ncclUniqueId& bytes, int rank, const ncclConfig_t* config,
           const Effects& effects) {
    require(handle, kInvalidArgument, "CommInitRank : newcomm argument is NULL");
    *handle = nullptr;
    bootstrap_interface();
    require(!host().number("init_error", 0), kCudaError,
            "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'");
    require(rank >= 0 && rank < size, kInvalidArgument, format("Invalid rank requested : %d/%d", rank, size));
    // The real library would quietly take device 0, which hides the mistake on rank 0.
    require(bound_context(), kCudaError, "Cuda failure 'invalid device context'");
    Rendezvous id;
    memcpy(&id, bytes.internal, sizeof id);
    int family = id.root.any.sa_family;
    require(
        family == AF_INET || family == AF_INET6, kInternalError,
        format("ncclSocketInit: connecting to address  with family %d is neither AF_INET(2) nor AF_INET6(10)", family));

    auto comm = std::make_shared<Communicator>(Style::Nccl, rank, size, bound_device());
    comm->blocking = wants_blocking(config);
    if (rank == 0) info("INIT", comm->device, "NCCL version " + version_text() + "+cuda13.0");
    if (rank == 0 && fixed_root()) open_root(*fixed_root(), id.magic);
    comm->start([&comm = *comm, id, effects] { initialize(comm, id, effects); });
    int result = outcome_or_defer(comm);
    if (result == 0 || result == kInProgress) *handle = handles<Communicator>().add<ncclComm_t>(comm);
    return result;
}

void await_operations(const Communicator& comm) {
    while (!comm.is_idle()) comm.patience().sleep(kJobPollSeconds);
}

}  // namespace

long bus_number(int device) { return strtol(host().bus_id(device).c_str() + strlen("0000:"), nullptr, 16) << 12; }

void Communicator::start(std::function<void()> job) {
    state = kInProgress;
    std::thread([this, keep_alive = shared_from_this(), job] {
        try {
            job();
            int untouched = kInProgress;  // an operation may have failed meanwhile
            state.compare_exchange_strong(untouched, 0);
        } catch (const Error& error) {
            state = report(error, device);
        } catch (const Failure& failure) {
            state = aborted ? kInternalError : report(explain_socket(failure), device);
        }
    }).detach();
}

void Communicator::await_job() const {
    while (state == kInProgress) sleep_for(kJobPollSeconds);
}

int Communicator::outcome() const {
    if (!blocking) return kInProgress;
    await_job();
    return state;
}

std::shared_ptr<Communicator> communicator(ncclComm_t handle) {
    return handles<Communicator>().get(handle, kInvalidArgument, "Error: corrupted comm object detected");
}

std::shared_ptr<Communicator> ready_communicator(ncclComm_t handle) {
    auto comm = communicator(handle);
    int state = comm->state;
    require(state == 0, state == kInProgress ? kInvalidArgument : state,
            "Attempt to use communicator before the previous operation returned ncclSuccess");
    require(!comm->finalized, kInvalidArgument, "Attempt to use a finalized communicator");
    return comm;
}

}  // namespace dbl::nccl

using namespace dbl;
using namespace dbl::nccl;

extern "C" {

ncclResult_t ncclGetVersion(int* code) {
    return entry(__func__, [&](const Effects&) {
        *code = version();
        return 0;
    });
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* bytes) {
    return entry(__func__, [&](const Effects& effects) {
        const Address& local = bootstrap_interface().address;
        auto fixed = fixed_root();
        Rendezvous id = {};
        id.magic = fixed ? kFixedIdMagic : random_token();
        id.root = fixed ? *fixed : open_root(local, id.magic);
        *bytes = {};
        memcpy(bytes->internal, &id, offsetof(Rendezvous, root) + sizeof id.root);
        corrupt(bytes->internal, sizeof *bytes, effects.corrupt_at);
        return 0;
    });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
    return entry(__func__, [&](const Effects& effects) { return create(comm, size, id, rank, nullptr, effects); });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank, ncclConfig_t* config) {
    return entry(__func__, [&](const Effects& effects) { return create(comm, size, id, rank, config, effects); });
}

ncclResult_t ncclCommFinalize(ncclComm_t handle) {
    return entry(__func__, [&](const Effects&) {
        auto comm = ready_communicator(handle);
        comm->finalized = true;
        comm->start([&comm = *comm] { await_operations(comm); });
        return outcome_or_defer(comm);
    });
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
    return entry(__func__, [&](const Effects&) {
        if (!handle) return 0;
        auto comm = communicator(handle);
        require(comm->state != kInProgress, kInvalidArgument,
                "Attempt to destroy a communicator with an operation in progress");
        await_operations(*comm);
        handles<Communicator>().remove(handle);
        log_milestone(*comm, "Destroy COMPLETE");
        return 0;
    });
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
    return entry(__func__, [&](const Effects&) {
        if (!handle) return 0;
        auto comm = communicator(handle);
        comm->aborted = true;
        comm->await_job();
        handles<Communicator>().remove(handle);
        log_milestone(*comm, "Abort COMPLETE");
        return 0;
    });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t* state) {
    return entry(__func__, [&](const Effects& effects) {
        auto comm = communicator(handle);
        if (effects.async_error) comm->state = report({effects.async_error}, comm->device);
        *state = Code{comm->state};
        return 0;
    });
}

const char* ncclGetErrorString(ncclResult_t code) {
    entry(__func__, [](const Effects&) { return 0; });
    return result_text(code);
}

const char* ncclGetLastError(ncclComm_t) {
    entry(__func__, [](const Effects&) { return 0; });
    static thread_local char text[1024];
    copy_text(text, last_warning());
    return text;
}

}  // extern "C"
