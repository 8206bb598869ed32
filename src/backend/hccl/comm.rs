//! An HCCL communicator. Its init, and the first call of each operator, block until the peers
//! come or HCCL gives up, and nothing can abort them.

use std::ffi::CString;

use super::chip::Chip;
use super::library::Hccl;
use super::plog;
use super::sys::acl::Stream;
use super::sys::hccl::{self, DataType, Item, Reduction, RootInfo, Side, Status};
use crate::backend::accelerator::{Direction, Group, Operation, Transfer};
use crate::backend::ffi::{call, narrow};
use crate::backend::{Collective, Element, Outcome};
use crate::protocol::{self, Fault, FaultKind, Meeting, Member, Membership, Transport, Workload};

pub struct Comm {
    hccl: Hccl,
    /// Null once it has failed or been destroyed.
    handle: hccl::Comm,
    stream: Stream,
    chip: Chip,
    members: usize,
}

impl Comm {
    pub fn join(hccl: Hccl, stream: Stream, chip: Chip, of: &Membership) -> Result<Self, Fault> {
        let (size, member, mut handle) =
            (narrow(of.size)?, narrow(of.member)?, hccl::Comm::default());
        match &of.meeting {
            Meeting::Id(id) => {
                let internal =
                    id.bytes[..].try_into().map_err(|_| Fault::own("the id is not HCCL's"))?;
                let root = RootInfo { internal };
                // SAFETY: it reads one root info and writes one handle before it returns.
                unsafe { call!(hccl, HcclCommInitRootInfo(size, &root, member, &mut handle)) }?;
            }
            Meeting::RankTable(path) => {
                let (path, mut listed) = (CString::new(path.as_str()).map_err(Fault::own)?, 0);
                // SAFETY: the first reads a C string and writes one handle, which the second takes.
                unsafe {
                    call!(hccl, HcclCommInitClusterInfo(path.as_ptr(), member, &mut handle))?;
                    call!(hccl, HcclGetRankSize(handle, &mut listed))?;
                }
                // Buffers are sized by the membership, and HCCL would write past them.
                if listed != size {
                    let message = format!("the rank table has {listed} ranks, not {size}");
                    return Err(Fault::new(FaultKind::Reported, message));
                }
            }
        }
        Ok(Self { hccl, handle, stream, chip, members: of.size })
    }

    fn handle(&self) -> Result<hccl::Comm, Fault> {
        match self.handle.0.is_null() {
            true => Err(Fault::own("the communicator has ended")),
            false => Ok(self.handle),
        }
    }

    /// Why HCCL cannot run this on this chip, if it cannot.
    fn refusal(&self, operation: &Operation) -> Option<String> {
        use protocol::Reduction::{Prod, Sum};
        let Workload { collective, element, reduction } = operation.workload;
        let is_in_place = operation.input.address() == operation.output.address();
        let can_reduce = match (element, self.chip) {
            (_, Chip::Unknown) => true,
            (Element::Int8 | Element::Int32 | Element::Float16 | Element::Float32, _) => true,
            (Element::Int64, chip) => chip != Chip::Ascend310P,
            (Element::Int16, Chip::Ascend310P) => reduction == Sum,
            (Element::Int16 | Element::Bfloat16, Chip::A2 | Chip::A3) => reduction != Prod,
            _ => false,
        };
        let of_chip = self.chip.refusal(collective, element, self.members);
        of_chip.map(str::to_owned).or_else(|| match collective {
            Collective::Broadcast { .. } if !is_in_place => {
                Some("HCCL has it only in place".into())
            }
            Collective::AllToAll if is_in_place => Some("HCCL has it only out of place".into()),
            _ if collective.reduces() && !can_reduce => {
                Some(format!("this chip has no {} of {element}", protocol::name_of(&reduction)))
            }
            _ => None,
        })
    }

    /// `status` is `None` if the library lacks the function.
    fn outcome(&self, call: &str, status: Option<Status>) -> Result<Outcome, Fault> {
        match status {
            None => Ok(Outcome::Unsupported(format!("this HCCL has no {call}"))),
            // Huawei's manuals disagree on what this chip has, Send and Recv above all.
            Some(Status::HCCL_E_NOT_SUPPORT) if self.chip == Chip::Ascend310P => {
                self.hccl.acl.take_last_message();
                Ok(Outcome::Unsupported(format!("Ascend 310P does not support {call}")))
            }
            Some(status) => self.hccl.check(call, status).map(|()| Outcome::Ran),
        }
    }
}

impl Group for Comm {
    fn enqueue(&mut self, operation: &Operation) -> Result<Outcome, Fault> {
        let &Operation { workload, input, output, count } = operation;
        let Workload { collective, element, reduction } = workload;
        if let Some(reason) = self.refusal(operation) {
            return Ok(Outcome::Unsupported(reason));
        }
        let kind = match element {
            Element::Int8 => DataType::HCCL_DATA_TYPE_INT8,
            Element::Uint8 => DataType::HCCL_DATA_TYPE_UINT8,
            Element::Int16 => DataType::HCCL_DATA_TYPE_INT16,
            Element::Uint16 => DataType::HCCL_DATA_TYPE_UINT16,
            Element::Int32 => DataType::HCCL_DATA_TYPE_INT32,
            Element::Uint32 => DataType::HCCL_DATA_TYPE_UINT32,
            Element::Int64 => DataType::HCCL_DATA_TYPE_INT64,
            Element::Uint64 => DataType::HCCL_DATA_TYPE_UINT64,
            Element::Float16 => DataType::HCCL_DATA_TYPE_FP16,
            Element::Float32 => DataType::HCCL_DATA_TYPE_FP32,
            Element::Float64 => DataType::HCCL_DATA_TYPE_FP64,
            Element::Bfloat16 => DataType::HCCL_DATA_TYPE_BFP16,
        };
        let op = match reduction {
            protocol::Reduction::Sum => Reduction::HCCL_REDUCE_SUM,
            protocol::Reduction::Prod => Reduction::HCCL_REDUCE_PROD,
            protocol::Reduction::Max => Reduction::HCCL_REDUCE_MAX,
            protocol::Reduction::Min => Reduction::HCCL_REDUCE_MIN,
            protocol::Reduction::Avg => {
                return Ok(Outcome::Unsupported("HCCL has no average".into()));
            }
        };
        let (api, comm, stream) = (self.hccl.api, self.handle()?, self.stream);
        let (from, to, count) = (input.address(), output.address(), count as u64);
        // SAFETY: the handles are live. The spans are device memory of the sizes that the
        // collective needs, and stay allocated until the stream is idle.
        let status = unsafe {
            match collective {
                Collective::Broadcast { root } => {
                    let root = narrow(root)?;
                    api.HcclBroadcast.map(|call| call(to, count, kind, root, comm, stream))
                }
                Collective::AllReduce => {
                    Some((api.HcclAllReduce)(from, to, count, kind, op, comm, stream))
                }
                Collective::Reduce { root } => {
                    let root = narrow(root)?;
                    api.HcclReduce.map(|call| call(from, to, count, kind, op, root, comm, stream))
                }
                Collective::AllGather => {
                    Some((api.HcclAllGather)(from, to, count, kind, comm, stream))
                }
                Collective::ReduceScatter => {
                    api.HcclReduceScatter.map(|call| call(from, to, count, kind, op, comm, stream))
                }
                Collective::AllToAll => api
                    .HcclAlltoAll
                    .map(|call| call(from, count, kind, to, count, kind, comm, stream)),
                Collective::Ring => None,
            }
        };
        self.outcome(&format!("Hccl{collective}"), status)
    }

    fn exchange(&mut self, transfers: &[Transfer]) -> Result<Outcome, Fault> {
        let item = |transfer: &Transfer| {
            Ok(Item {
                sendRecvType: match transfer.direction {
                    Direction::Send => Side::HCCL_SEND,
                    Direction::Receive => Side::HCCL_RECV,
                },
                buf: transfer.data.address(),
                count: transfer.data.bytes() as u64,
                dataType: DataType::HCCL_DATA_TYPE_INT8,
                remoteRank: narrow(transfer.peer)?,
            })
        };
        let mut items = transfers.iter().map(item).collect::<Result<Vec<_>, Fault>>()?;
        let (api, comm, stream, length) =
            (self.hccl.api, self.handle()?, self.stream, narrow(items.len())?);
        if let [Item { sendRecvType, buf, count, dataType, remoteRank }] = items[..] {
            let (name, call) = match sendRecvType {
                Side::HCCL_SEND => ("HcclSend", api.HcclSend),
                _ => ("HcclRecv", api.HcclRecv),
            };
            // SAFETY: the handles are live, and the span stays allocated until the stream is idle.
            let status =
                call.map(|call| unsafe { call(buf, count, dataType, remoteRank, comm, stream) });
            return self.outcome(name, status);
        }
        // SAFETY: as for one transfer, and it is told how many items there are.
        let status = api
            .HcclBatchSendRecv
            .map(|call| unsafe { call(items.as_mut_ptr(), length, comm, stream) });
        self.outcome("HcclBatchSendRecv", status)
    }

    fn poll(&mut self) -> Result<(), Fault> {
        let Some(query) = self.hccl.api.HcclGetCommAsyncError else { return Ok(()) };
        let (handle, mut state) = (self.handle()?, Status::default());
        // SAFETY: the handle is live, and it writes one status.
        match unsafe { query(handle, &mut state) } {
            Status::HCCL_E_NOT_SUPPORT => Ok(()),
            status => self.hccl.check("HcclGetCommAsyncError", status),
        }?;
        self.hccl.check("the communicator", state)
    }

    /// HCCL is known to log a link's kind only when it fails.
    fn transport(&self, _: Direction, _: Member) -> Option<Transport> {
        None
    }

    /// Every way to end a communicator waits for its work, so it is left to end with the process.
    fn fail(&mut self, fault: Fault) -> Fault {
        self.handle = hccl::Comm::default();
        Fault { log: plog::errors(&plog::read()), ..fault }
    }

    fn destroy(&mut self) -> Result<(), Fault> {
        let handle = self.handle()?;
        self.handle = hccl::Comm::default();
        // SAFETY: the handle is live, and is not used again.
        unsafe { call!(self.hccl, HcclCommDestroy(handle)) }
    }
}
