//! Has one process on each host describe it, and call some of its peers.

use std::time::SystemTime;

use itertools::Itertools;

use super::Session;
use crate::diagnose::preflight::{self, Listener, Network, Sounding};
use crate::diagnose::survey_trouble;
use crate::launch::Halt;
use crate::protocol::audit::{Order, Reply};
use crate::protocol::{Answer, Step};
use crate::units::{HostId, Rank, mode};

impl Session<'_> {
    pub fn preflight(&mut self) -> Result<(), Halt> {
        self.record.audit.is_wanted = true;
        let audited = self.prepare(false).and_then(|()| self.audit());
        self.record.ranks.clear();
        audited
    }

    /// Runs every check on hosts that are prepared.
    pub(super) fn audit(&mut self) -> Result<(), Halt> {
        self.progress.begin("auditing hosts", 1);
        let hosts = self.seat_one_per_host();
        let gathered = self.describe_and_call(&hosts);
        for &host in &hosts {
            self.record.troubles.extend(survey_trouble(&self.record, Rank(host.0)));
            self.kill(Rank(host.0));
        }
        self.forget_surveyors();
        self.record.ranks.clear();
        gathered.map(|()| preflight::judge(&mut self.record, self.request))
    }

    fn describe_and_call(&mut self, hosts: &[HostId]) -> Result<(), Halt> {
        let (backend, patience) = (self.backend, self.deadlines().reading());
        let library =
            |host: &HostId| Some(self.record.hosts[host.0].survey.library.as_ref()?.path.clone());
        let usual = mode(hosts.iter().filter_map(library));
        let describe = |host: &HostId| {
            let (library, usual_library) = (library(host), usual.clone());
            (*host, Order::Describe { backend, library, usual_library, patience })
        };
        for (host, reply) in self.ask_auditors(hosts.iter().map(describe).collect())? {
            if let Reply::State(state) = reply {
                self.record.audit.states.insert(host, *state);
            }
        }

        let secret = fastrand::u64(..);
        let token = |host: HostId| secret ^ host.0 as u64;
        let listen = |&host: &HostId| (host, Order::Listen { token: token(host) });
        let (asked_at, asked) = (SystemTime::now(), std::time::Instant::now());
        for (host, reply) in self.ask_auditors(hosts.iter().map(listen).collect())? {
            if let Reply::Listening { port, time } = reply {
                let ahead = match time.duration_since(asked_at) {
                    Ok(ahead) => ahead.as_secs_f64(),
                    Err(behind) => -behind.duration().as_secs_f64(),
                };
                self.record
                    .audit
                    .listeners
                    .insert(host, Listener { port, token: token(host), ahead });
            }
        }
        self.record.audit.clock_doubt = asked.elapsed();

        self.try_networks(preflight::chosen_networks(&self.record, self.request))?;
        self.try_networks(preflight::spare_networks(&self.record, self.request))?;
        self.ping(preflight::first_pings(&self.record, self.request))?;
        for _ in 0..preflight::FURTHER_ROUNDS {
            let further = preflight::further_pings(&self.record, self.request);
            if further.is_empty() {
                break;
            }
            self.ping(further)?;
        }
        Ok(())
    }

    fn ping(&mut self, planned: Vec<Sounding>) -> Result<(), Halt> {
        let patience = self.deadlines().reading();
        let mut by_host = planned.into_iter().into_group_map_by(|it| it.from.host);
        let order = |(&host, own): (&HostId, &Vec<Sounding>)| {
            (host, Order::Ping { pings: own.iter().map(|it| it.ping).collect(), patience })
        };
        for (host, reply) in self.ask_auditors(by_host.iter().map(order).collect())? {
            if let (Reply::Pinged(results), Some(own)) = (reply, by_host.get_mut(&host)) {
                own.iter_mut().zip(results).for_each(|(it, result)| it.result = result);
            }
        }
        let done = by_host.into_values().flatten().sorted_by_key(|it| it.from);
        self.record.audit.soundings.extend(done);
        Ok(())
    }

    fn try_networks(&mut self, networks: Vec<Network>) -> Result<(), Halt> {
        let (calls, patience) = (self.record.audit.plan_calls(networks), self.deadlines().call());
        let dial = calls
            .iter()
            .map(|(&host, calls)| (host, Order::Dial { calls: calls.clone(), patience }));
        for (host, reply) in self.ask_auditors(dial.collect())? {
            if let Reply::Dialled(results) = reply {
                let calls = calls[&host].iter().map(|call| (host, call.clone()));
                self.record.audit.calls.extend(calls.zip(results));
            }
        }
        Ok(())
    }

    fn ask_auditors(&mut self, orders: Vec<(HostId, Order)>) -> Result<Vec<(HostId, Reply)>, Halt> {
        let steps = orders.into_iter().map(|(host, order)| (host, Step::Audit(order)));
        let reply = |(host, answer)| match answer {
            Some(Answer::Audit(reply)) => Some((host, *reply)),
            _ => None,
        };
        Ok(self.ask_each(steps.collect())?.into_iter().filter_map(reply).collect())
    }
}
