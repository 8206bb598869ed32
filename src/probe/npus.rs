//! Asks every host about its NPUs, and gives every host a rank table.

use std::net::IpAddr;

use super::Session;
use super::progress::Progress;
use crate::diagnose::{self, interfaces};
use crate::launch::Halt;
use crate::protocol::npus::{Census, Order, Parcel, Reply, Stage};
use crate::protocol::{Answer, BackendKind, Facts, Phase, Step, Vendor};
use crate::rank_table::generate::Gathered;
use crate::units::{HostId, IpVersion, Rank};

/// The stage that failed, and each host's reason. For a host without one, the record has it.
type Setback = (Stage, Vec<(HostId, String)>);

impl<'a> Session<'a> {
    /// Comes before the others here.
    pub fn reach_npu_hosts(&mut self) -> Result<(), Halt> {
        // For its deadlines: the tools can take many seconds.
        (self.backend, self.record.backend) = (BackendKind::Hccl, BackendKind::Hccl);
        let connected = self.connect();
        self.seat_one_per_host();
        connected
    }

    /// One for each host. Where there is none, the record says why.
    pub fn read_npus(&mut self) -> Result<Vec<Option<Census>>, Halt> {
        let census = |reply| if let Some(Reply::Census(it)) = reply { Some(it) } else { None };
        Ok(self.ask_hosts("reading devices", &Order::TakeCensus)?.into_iter().map(census).collect())
    }

    /// Adds what a table needs of each host besides its NPUs. A host that has no address for its
    /// peers is left out, and the record says why.
    pub fn gather<'c>(&mut self, censuses: &'c [Option<Census>]) -> Vec<Gathered<'c>>
    where
        'a: 'c,
    {
        let (request, mut gathered) = (self.request, Vec::new());
        for ((id, target), census) in self.hosts().zip(&request.targets).zip(censuses) {
            let Some((facts, census)) = self.record.hosts[id.0].usable().zip(census.as_ref())
            else {
                continue;
            };
            let on_bus = facts.accelerators.iter().filter(|it| it.vendor == Vendor::Ascend).count();
            match self.host_address(facts, target.interfaces.first()) {
                Ok(address) => gathered.push(Gathered {
                    host: &target.host,
                    devices: target.devices.as_deref(),
                    census,
                    address,
                    on_bus,
                }),
                Err((trouble, evidence)) => self.record.troubles.push(trouble.on(id, evidence)),
            }
        }
        gathered
    }

    fn host_address(
        &self,
        facts: &Facts,
        named: Option<&String>,
    ) -> Result<IpAddr, interfaces::Refusal> {
        // --ip is for the devices, whose family need not be their host's.
        let choice = match named {
            Some(name) => interfaces::named(facts, name)?,
            None => interfaces::default(facts, false, None)?,
        };
        choice.address(choice.preferred_version().unwrap_or(IpVersion::V4))
    }

    /// Writes nothing unless every host can take it.
    pub fn distribute(
        &mut self,
        path: &str,
        table: &Parcel,
        may_replace: bool,
    ) -> Result<Option<Setback>, Halt> {
        for stage in [Stage::Prepare, Stage::Write, Stage::Check] {
            let order =
                Order::Copy { stage, path: path.to_owned(), table: table.clone(), may_replace };
            let replies = self.ask_hosts("copying the table", &order)?;
            if !replies.iter().all(|reply| matches!(reply, Some(Reply::Copied(Ok(()))))) {
                let reason = |(host, reply)| match reply {
                    Some(Reply::Copied(Err(why))) => Some((host, why)),
                    _ => None,
                };
                return Ok(Some((stage, self.hosts().zip(replies).filter_map(reason).collect())));
            }
        }
        Ok(None)
    }

    fn ask_hosts(
        &mut self,
        activity: &'static str,
        order: &Order,
    ) -> Result<Vec<Option<Reply>>, Halt> {
        self.progress.begin(activity, 1);
        let asked = self.usable_hosts::<Vec<_>>().into_iter();
        let answers =
            self.ask_each(asked.map(|host| (host, Step::Npus(order.clone()))).collect())?;
        // The command has things to say before the session ends.
        self.progress = Progress::new();
        let mut replies = vec![None; self.record.hosts.len()];
        for (HostId(host), answer) in answers {
            if let Some(Answer::Npus(reply)) = answer {
                (replies[host], self.record.ranks[host].phase) = (Some(reply), Phase::Done);
                continue;
            }
            // It is the host's trouble: the process was no rank of any job.
            self.record.troubles.extend(diagnose::survey_trouble(&self.record, Rank(host)));
            (self.record.ranks[host].fault, self.record.hosts[host].left_out) = (None, true);
        }
        Ok(replies)
    }
}
