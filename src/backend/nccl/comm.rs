//! An NCCL communicator, non-blocking where the library can be and nothing is timed.

use std::thread;

use super::library::{Nccl, Version};
use super::log;
use super::sys::cuda::Stream;
use super::sys::nccl::{self, Config, DataType, Magic, Reduction, Setting, Status, UniqueId};
use crate::backend::accelerator::{Direction, Group, Operation, Transfer, wait_until};
use crate::backend::ffi::{call, narrow};
use crate::backend::{Collective, Element, Outcome};
use crate::protocol::{self, Fault, Meeting, Member, Membership, Transport, Workload};

const BFLOAT16_AND_AVERAGE_SINCE: Version = [2, 10, 0];
const NON_BLOCKING_SINCE: Version = [2, 14, 0];
const ALL_TO_ALL_SINCE: Version = [2, 28, 0];

const NON_BLOCKING: Config = Config {
    size: size_of::<Config>(),
    magic: Magic::NCCL_API_MAGIC,
    version: 21400,
    blocking: Setting(0),
    cgaClusterSize: Setting::NCCL_CONFIG_UNDEF_INT,
};

pub struct Comm {
    nccl: Nccl,
    /// Null once it has been aborted or destroyed.
    handle: nccl::Comm,
    stream: Stream,
    of: Membership,
    /// NCCL promises that an abort is safe only for these.
    is_non_blocking: bool,
    /// What NCCL logged during this communicator's operations, if it is a pair. The lines do not
    /// name their communicator, but only one is at work at a time.
    logged: String,
}

impl Comm {
    pub fn join(nccl: Nccl, stream: Stream, of: &Membership) -> Result<Self, Fault> {
        let Meeting::Id(id) = &of.meeting else {
            return Err(Fault::own("only HCCL can meet by a rank table"));
        };
        let internal = id.bytes[..].try_into().map_err(|_| Fault::own("the id is not NCCL's"))?;
        let (id, size, member) = (UniqueId { internal }, narrow(of.size)?, narrow(of.member)?);
        // A non-blocking communicator can start a thread for each operation, which would be timed.
        let with_config = (nccl.api.ncclCommInitRankConfig)
            .filter(|_| nccl.version >= NON_BLOCKING_SINCE && !of.is_timed);
        // Leaked, since NCCL's own thread may use both after the call has returned.
        let (handle, config) = Box::leak(Box::new((nccl::Comm::default(), NON_BLOCKING)));
        // SAFETY: the handle and the configuration stay in place for good.
        let (call, status) = unsafe {
            match with_config {
                Some(init) => ("ncclCommInitRankConfig", init(handle, size, id, member, config)),
                None => ("ncclCommInitRank", (nccl.api.ncclCommInitRank)(handle, size, id, member)),
            }
        };
        let mut comm = Self {
            nccl,
            handle: *handle,
            stream,
            of: of.clone(),
            is_non_blocking: with_config.is_some(),
            logged: String::new(),
        };
        match comm.settle(call, status) {
            Ok(()) => Ok(comm),
            Err(fault) => Err(comm.fail(fault)),
        }
    }

    fn handle(&self) -> Result<nccl::Comm, Fault> {
        match self.handle.0.is_null() {
            true => Err(Fault::own("the communicator has ended")),
            false => Ok(self.handle),
        }
    }

    /// Fails in the name of `call` if NCCL has met an error in the background.
    fn is_ready(&self, call: &str) -> Result<bool, Fault> {
        let (handle, mut state) = (self.handle()?, Status::default());
        // SAFETY: the handle is live, and it writes one status.
        unsafe { call!(self.nccl, ncclCommGetAsyncError(handle, &mut state)) }?;
        if state == Status::ncclInProgress {
            return Ok(false);
        }
        self.nccl.check(call, state).map(|()| true)
    }

    /// Waits until NCCL has done its part of a call, as it must have before the next one.
    fn settle(&self, call: &str, status: Status) -> Result<(), Fault> {
        if status != Status::ncclInProgress {
            self.nccl.check(call, status)?;
        }
        match status == Status::ncclSuccess && self.of.is_timed {
            true => Ok(()),
            false => wait_until(call, &self.of, || self.is_ready(call)),
        }
    }

    fn all_to_all_by_transfers(&mut self, operation: &Operation) -> Result<Outcome, Fault> {
        let share = operation.count * operation.workload.element.bytes();
        let sides = [(Direction::Send, operation.input), (Direction::Receive, operation.output)];
        let with = |peer| {
            sides.map(|(direction, all)| Transfer {
                direction,
                peer,
                data: all.part(peer * share, share),
            })
        };
        self.exchange(&(0..self.of.size).flat_map(with).collect::<Vec<_>>())
    }

    /// Only a pair's transports are asked for, and a large job logs a great deal.
    fn log_mark(&self) -> Option<u64> {
        (self.of.size == 2 && !self.of.is_timed).then(log::length)
    }

    /// Any operation may be the one that makes a connection.
    fn keep_log(&mut self, mark: Option<u64>) {
        if let Some(start) = mark.filter(|&start| log::length() > start) {
            self.logged += &log::read_from(start);
        }
    }

    fn lacks(&self, feature: &str) -> Outcome {
        Outcome::Unsupported(format!("NCCL {} has no {feature}", self.nccl.describe().version))
    }
}

impl Group for Comm {
    fn enqueue(&mut self, operation: &Operation) -> Result<Outcome, Fault> {
        let Workload { collective, element, reduction } = operation.workload;
        let is_recent = self.nccl.version >= BFLOAT16_AND_AVERAGE_SINCE;
        let kind = match element {
            Element::Int8 => DataType::ncclInt8,
            Element::Uint8 => DataType::ncclUint8,
            Element::Int32 => DataType::ncclInt32,
            Element::Uint32 => DataType::ncclUint32,
            Element::Int64 => DataType::ncclInt64,
            Element::Uint64 => DataType::ncclUint64,
            Element::Float16 => DataType::ncclFloat16,
            Element::Float32 => DataType::ncclFloat32,
            Element::Float64 => DataType::ncclFloat64,
            Element::Bfloat16 if is_recent => DataType::ncclBfloat16,
            Element::Bfloat16 | Element::Int16 | Element::Uint16 => {
                return Ok(self.lacks(&element.to_string()));
            }
        };
        let op = match reduction {
            protocol::Reduction::Sum => Reduction::ncclSum,
            protocol::Reduction::Prod => Reduction::ncclProd,
            protocol::Reduction::Max => Reduction::ncclMax,
            protocol::Reduction::Min => Reduction::ncclMin,
            protocol::Reduction::Avg if is_recent => Reduction::ncclAvg,
            protocol::Reduction::Avg => return Ok(self.lacks("average")),
        };
        let (api, comm, stream) = (self.nccl.api, self.handle()?, self.stream);
        let (from, to, count) =
            (operation.input.address(), operation.output.address(), operation.count);
        let mark = self.log_mark();
        let all_to_all = api.ncclAlltoAll.filter(|_| self.nccl.version >= ALL_TO_ALL_SINCE);
        // SAFETY: the handles are live. The spans are device memory of the sizes that the
        // collective needs, and stay allocated until the stream is idle.
        let status = unsafe {
            match (collective, all_to_all) {
                (Collective::Broadcast { root }, _) => {
                    (api.ncclBroadcast)(from, to, count, kind, narrow(root)?, comm, stream)
                }
                (Collective::AllReduce, _) => {
                    (api.ncclAllReduce)(from, to, count, kind, op, comm, stream)
                }
                (Collective::Reduce { root }, _) => {
                    (api.ncclReduce)(from, to, count, kind, op, narrow(root)?, comm, stream)
                }
                (Collective::AllGather, _) => {
                    (api.ncclAllGather)(from, to, count, kind, comm, stream)
                }
                (Collective::ReduceScatter, _) => {
                    (api.ncclReduceScatter)(from, to, count, kind, op, comm, stream)
                }
                (Collective::AllToAll, Some(call)) => call(from, to, count, kind, comm, stream),
                (Collective::AllToAll, None) => return self.all_to_all_by_transfers(operation),
                (Collective::Ring, _) => return Ok(self.lacks("ring collective")),
            }
        };
        self.settle(&format!("nccl{collective}"), status)?;
        self.keep_log(mark);
        Ok(Outcome::Ran)
    }

    fn exchange(&mut self, transfers: &[Transfer]) -> Result<Outcome, Fault> {
        let (api, comm, stream, kind) =
            (self.nccl.api, self.handle()?, self.stream, DataType::ncclInt8);
        let Some((send, receive)) = api.ncclSend.zip(api.ncclRecv) else {
            return Ok(self.lacks("Send and Recv"));
        };
        let mark = self.log_mark();
        // SAFETY: it takes nothing.
        unsafe { call!(self.nccl, ncclGroupStart()) }?;
        for &Transfer { direction, peer, data } in transfers {
            let (at, count, peer) = (data.address(), data.bytes(), narrow(peer)?);
            // SAFETY: the handles are live, and the span stays allocated until the stream is idle.
            let (call, status) = unsafe {
                match direction {
                    Direction::Send => ("ncclSend", send(at, count, kind, peer, comm, stream)),
                    Direction::Receive => {
                        ("ncclRecv", receive(at, count, kind, peer, comm, stream))
                    }
                }
            };
            if status != Status::ncclInProgress {
                self.nccl.check(call, status)?;
            }
        }
        // SAFETY: it takes nothing, and ends the group begun above.
        self.settle("ncclGroupEnd", unsafe { (api.ncclGroupEnd)() })?;

        self.keep_log(mark);
        Ok(Outcome::Ran)
    }

    fn poll(&mut self) -> Result<(), Fault> {
        self.is_ready("the communicator").map(drop)
    }

    fn transport(&self, direction: Direction, peer: Member) -> Option<Transport> {
        log::transport(&self.logged, &log::read_from(0), self.of.member, direction, peer)
    }

    fn fail(&mut self, fault: Fault) -> Fault {
        let fault = Fault { log: log::warnings(&log::read()), ..fault };
        let (abort, address) =
            (self.nccl.api.ncclCommAbort, std::mem::take(&mut self.handle).0 as usize);
        if self.is_non_blocking && address != 0 {
            // It stops kernels that would spin on the GPU, but it may block, so nothing waits for it.
            // SAFETY: the handle is live, and this was the only copy of it.
            let abort = move || unsafe { abort(nccl::Comm(address as _)) };
            thread::Builder::new().spawn(abort).ok();
        }
        fault
    }

    fn destroy(&mut self) -> Result<(), Fault> {
        let handle = self.handle()?;
        if let Some(finalize) = self.nccl.api.ncclCommFinalize {
            // SAFETY: the handle is live.
            self.settle("ncclCommFinalize", unsafe { finalize(handle) })?;
        }
        self.handle = nccl::Comm::default();
        // SAFETY: the handle is live, and is not used again.
        match unsafe { (self.nccl.api.ncclCommDestroy)(handle) } {
            Status::ncclInProgress => Ok(()),
            status => self.nccl.check("ncclCommDestroy", status),
        }
        .inspect(|()| log::mark_settled())
    }
}
