//! `commdiag bench`: the flags of nccl-tests and hccl_test.

use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};

use super::cluster_test::TestArguments;
use super::{Error, Status};
use crate::cluster::{LinkOptions, Request, parse_timeout};
use crate::diagnose::bench::Plan;
use crate::input::InputError;
use crate::probe::{BenchTest, Test};
use crate::protocol::{Collective, Element, Reduction, Workload, name_of};
use crate::report::{SweepSettings, spell_size};
use crate::text::excerpt;

/// The first and last size of nccl-tests.
const USUAL_SIZE: usize = 32 << 20;
const LARGEST_SIZE: usize = 1 << 40;
const MOST_SIZES: usize = 10_000;
const MOST_ITERATIONS: u64 = 10_000_000;

/// Time a collective over a range of sizes, as nccl-tests and hccl_test do
///
/// The flags, and the formulas for algorithm and bus bandwidth, are those of nccl-tests. It needs
/// neither MPI nor anything built on the hosts, and checks the data on every rank.
#[derive(Args)]
#[command(
    mut_arg("ranks_per_host", |arg| arg.short('g').visible_short_alias('p').aliases(["ngpus", "npus"])),
    after_help = "\
Examples:
  commdiag bench all-reduce --hosts 'node[01-16]' -b 8 -e 8G -f 2
  commdiag bench all_gather --hostfile hosts -p 8 -b 8K -e 64M -f 2 -d bfp16
  commdiag bench all-to-all --hostfile hosts -b 1G -e 1G --duration 30m
  commdiag bench all-reduce -g 8 -b 8 -e 128M -f 2 --format nccl-tests"
)]
pub struct Arguments {
    /// The collective to time; the spellings of nccl-tests and hccl_test work too
    #[arg(ignore_case = true)]
    collective: Name,

    #[command(flatten)]
    sweep: SweepOptions,

    #[command(flatten)]
    pub(super) test: TestArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Sweep")]
struct SweepOptions {
    /// First size, such as 8, 64K or 1G [default: 32M; with no size flag at all, -b 8 -f 2]
    #[arg(short = 'b', long, value_name = "SIZE", value_parser = parse_size)]
    minbytes: Option<usize>,

    /// Last size [default: 32M]
    #[arg(short = 'e', long, value_name = "SIZE", value_parser = parse_size)]
    maxbytes: Option<usize>,

    /// Add this to each size [default: 1M]
    #[arg(short = 'i', long, value_name = "SIZE", value_parser = parse_size)]
    stepbytes: Option<usize>,

    /// Multiply each size by this instead
    #[arg(short = 'f', long, value_name = "N", value_parser = number(1))]
    stepfactor: Option<usize>,

    /// Timed iterations of each size
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20, value_parser = number(1))]
    iters: usize,

    /// Untimed iterations before them
    #[arg(short = 'w', long, alias = "warmup_iters", value_name = "N", default_value_t = 1, value_parser = number(0))]
    warmup_iters: usize,

    /// Type of the elements; fp16, fp32, fp64, bfp16 and bf16 work too
    #[arg(short = 'd', long, value_name = "TYPE", default_value = "float", ignore_case = true)]
    datatype: Element,

    /// Operation, for the collectives that reduce
    #[arg(short = 'o', long, default_value = "sum", ignore_case = true)]
    op: Reduction,

    /// Root of broadcast and reduce
    #[arg(short = 'r', long, value_name = "RANK", default_value_t = 0)]
    root: usize,

    /// Times that each size is verified on every rank; 0 turns that off
    #[arg(short = 'c', long, value_name = "N", default_value_t = 1, value_parser = number(0))]
    check: usize,

    /// Then repeat the last size for this long, and report stalls and dips
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    duration: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    #[value(aliases = ["all_reduce", "allreduce", "all_reduce_perf", "all_reduce_test"])]
    AllReduce,
    #[value(aliases = ["all_gather", "allgather", "all_gather_perf", "all_gather_test"])]
    AllGather,
    #[value(aliases = ["reduce_scatter", "reducescatter", "reduce_scatter_perf", "reduce_scatter_test"])]
    ReduceScatter,
    #[value(aliases = ["broadcast_perf", "broadcast_test"])]
    Broadcast,
    #[value(aliases = ["reduce_perf", "reduce_test"])]
    Reduce,
    #[value(aliases = ["all_to_all", "alltoall", "alltoall_perf", "alltoall_test"])]
    AllToAll,
    #[value(aliases = ["send_recv", "sendrecv", "sendrecv_perf"])]
    SendRecv,
}

fn number(least: u64) -> RangedU64ValueParser<usize> {
    (least..=MOST_ITERATIONS).into()
}

/// Every unit is binary, as in nccl-tests.
fn parse_size(text: &str) -> Result<usize, String> {
    let lower = text.trim().to_ascii_lowercase();
    let digits = lower.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let shift = match &lower[digits.len()..] {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        _ => None,
    };
    let bytes =
        shift.zip(digits.trim().parse::<f64>().ok()).map(|(by, it)| it * f64::from(1 << by));
    let bytes = bytes.filter(|bytes| (1.0..=LARGEST_SIZE as f64).contains(bytes));
    bytes.map(|bytes| bytes as usize).ok_or_else(|| {
        format!("'{}' is not a size from 1 to 1024G, such as 8, 64K or 1.5G", excerpt(text, 60))
    })
}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        let test = Test::Bench(BenchTest(self.plan()?));
        let request = Request::resolve(&self.test.cluster, &LinkOptions::default())?;
        self.test.run("bench", &request, |session| session.test(&test))
    }

    fn plan(&self) -> Result<Plan, InputError> {
        let SweepOptions { root, datatype: element, op, duration, .. } = self.sweep;
        let collective = match self.collective {
            Name::AllReduce => Collective::AllReduce,
            Name::AllGather => Collective::AllGather,
            Name::ReduceScatter => Collective::ReduceScatter,
            Name::Broadcast => Collective::Broadcast { root },
            Name::Reduce => Collective::Reduce { root },
            Name::AllToAll => Collective::AllToAll,
            Name::SendRecv => Collective::Ring,
        };
        let reduction = if collective.reduces() { op } else { Reduction::Sum };
        let plan = Plan {
            name: name_of(&self.collective),
            workload: Workload { collective, element, reduction },
            settings: self.sweep.settings(),
            burn_in: duration,
        };
        let [first, last] = [plan.settings.min_bytes, plan.settings.max_bytes];
        let spelt = |size| spell_size(size as u64);
        if first > last {
            Err(InputError::new("-b", format!("{} is more than -e, {}", spelt(first), spelt(last))))
        } else if last < element.bytes() {
            let name = name_of(&element);
            Err(InputError::new("-e", format!("{} is less than one {name}", spelt(last))))
        } else if plan.sizes().nth(MOST_SIZES).is_some() {
            let cause = format!("that makes over {MOST_SIZES} sizes; raise it, or use -f 2");
            Err(InputError::new("-i", cause))
        } else {
            Ok(plan)
        }
    }
}

impl SweepOptions {
    fn settings(&self) -> SweepSettings {
        let Self { minbytes, maxbytes, stepbytes, stepfactor, .. } = *self;
        let is_bare = [minbytes, maxbytes, stepbytes, stepfactor] == [None; 4];
        let max_bytes = maxbytes.unwrap_or(minbytes.unwrap_or(0).max(USUAL_SIZE));
        SweepSettings {
            min_bytes: minbytes.unwrap_or(if is_bare { 8 } else { max_bytes.min(USUAL_SIZE) }),
            max_bytes,
            step_bytes: stepbytes.unwrap_or(1 << 20),
            step_factor: stepfactor.unwrap_or(if is_bare { 2 } else { 1 }),
            iterations: self.iters,
            warm_ups: self.warmup_iters,
            checks: self.check,
        }
    }
}
