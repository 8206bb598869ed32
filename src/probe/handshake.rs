//! `init-check`: forms communicators, moves verified data, and goes on without whoever fails.

use std::collections::HashSet;

use itertools::Itertools;

use super::Session;
use super::jobs::Outcome;
use super::rendezvous::Group;
use crate::cluster::{HandshakeOptions, Rendezvous};
use crate::diagnose::bench::Plan;
use crate::diagnose::{Breakdown, Record, groups};
use crate::launch::Halt;
use crate::protocol::{Answer, BackendKind, Membership, Phase, Step, ToAgent, name_of};
use crate::report::CommunicatorReport;
use crate::units::Rank;

/// Each attempt leaves out the ranks that the one before showed to be at fault.
const ATTEMPTS: usize = 3;

/// Communicators that share no rank. The first layer has the worlds, and the others divide those.
struct Layer {
    name: String,
    method: Rendezvous,
    /// Each with the world that it is part of.
    groups: Vec<(usize, Group)>,
}

/// One attempt. A failure in any communicator ends all those of its world.
struct Attempt {
    worlds: Vec<Vec<Rank>>,
    failed: HashSet<usize>,
    breakdowns: Vec<Breakdown>,
    /// A sweep is not made again: its figures would be those of another world.
    has_swept: bool,
}

impl Group {
    pub(super) fn breakdown(&self, outcome: Outcome) -> Option<Breakdown> {
        let Outcome::Broke { phase, faults } = outcome else { return None };
        Some(Breakdown {
            phase,
            members: self.members.clone(),
            faults,
            explained: false,
            recovered: false,
        })
    }
}

impl Attempt {
    fn living<'a>(&self, layer: &'a Layer) -> Vec<&'a (usize, Group)> {
        layer.groups.iter().filter(|(world, _)| !self.failed.contains(world)).collect()
    }

    fn fail(&mut self, (world, group): &(usize, Group), outcome: Outcome) {
        self.failed.insert(*world);
        self.breakdowns.extend(group.breakdown(outcome));
    }
}

impl Session<'_> {
    pub(super) fn check_init(&mut self, options: &HandshakeOptions) -> Result<(), Halt> {
        self.form_communicators(options, None)
    }

    /// With a `sweep`, the worlds run it once they are verified.
    pub(super) fn form_communicators(
        &mut self,
        options: &HandshakeOptions,
        sweep: Option<&Plan>,
    ) -> Result<(), Halt> {
        let mut method = self.first_method(options);
        let mut left_out = self.record.links.implicated.clone();
        for attempt in 0..ATTEMPTS {
            let mut pending = self.record.fit_ranks();
            pending.retain(|rank| {
                !left_out.contains(rank) && self.record.ranks[rank.0].phase != Phase::Done
            });
            let worlds = |session: &Self, ranks: &[Rank]| {
                session.record.topology.communicators(ranks, method == Rendezvous::Shm)
            };
            // A rank that is left alone proves nothing by trying again.
            let mut ranks = worlds(self, &pending)
                .into_iter()
                .filter(|world| attempt == 0 || world.len() > 1)
                .concat();
            ranks.sort();
            self.progress.begin("forming communicators", 4);
            self.start(ranks.iter().copied())?;
            ranks.retain(|&rank| self.record.is_fit(rank));
            let worlds = worlds(self, &ranks);
            if method == Rendezvous::RankTable && !self.is_whole_table(&worlds) {
                let what = "not every rank of the table can take part, so the others met through commdiag instead";
                self.record.undone.push((
                    what.to_owned(),
                    "Run it again when all its hosts and devices are there.",
                ));
                method = Rendezvous::Control;
            }

            let (failed, breakdowns) = Default::default();
            let mut attempt = Attempt { worlds, failed, breakdowns, has_swept: false };
            self.shake_hands(&mut attempt, method, options, sweep)?;
            let is_explained = attempt.breakdowns.is_empty();
            if !is_explained {
                // A sweep's fault may lie in a collective that the handshake leaves out.
                let all_collectives = options.all_collectives || attempt.has_swept;
                left_out.extend(self.look_into(attempt.breakdowns, all_collectives)?);
            }
            // Where the culprit is known, that news should not wait for the devices.
            let must_cool_down =
                !attempt.failed.is_empty() && !self.deadlines().cool_down().is_zero();
            if attempt.has_swept || (is_explained && must_cool_down && !options.waits_for_devices) {
                break;
            }
        }
        let Record { breakdowns, ranks, .. } = &mut self.record;
        for breakdown in breakdowns {
            breakdown.recovered =
                breakdown.members.iter().all(|it| ranks[it.0].phase == Phase::Done);
        }
        self.note_misfits();
        Ok(())
    }

    /// Some chips form communicators only in certain shapes, which can leave a healthy rank over.
    fn note_misfits(&mut self) {
        let mut misfits = self.record.fit_ranks();
        misfits.retain(|rank| self.record.ranks[rank.0].phase <= Phase::Device);
        if !misfits.is_empty() {
            let what = format!(
                "{} took no part, as this chip allows no communicator of that shape",
                self.record.describe(misfits)
            );
            self.record
                .undone
                .push((what, "Test all of the host's devices, or those left over with --devices."));
        }
    }

    fn first_method(&mut self, options: &HandshakeOptions) -> Rendezvous {
        if options.root >= self.record.ranks.len() {
            let what =
                format!("there is no rank {} to be the root, so the first rank was", options.root);
            self.record.undone.push((what, "Give --root a rank of this job."));
        }
        match (&self.request.rank_table, options.rendezvous) {
            (Some(table), None | Some(Rendezvous::RankTable))
                if self.backend == BackendKind::Hccl =>
            {
                let hosts = self.record.ranks.iter().map(|rank| rank.host).dedup();
                hosts.for_each(|host| {
                    self.fleet.send(host, &ToAgent::StoreRankTable(table.parcel.clone()))
                });
                Rendezvous::RankTable
            }
            (_, Some(Rendezvous::RankTable)) => {
                let what =
                    "only HCCL reads a rank table, so the ranks met through commdiag instead";
                self.record
                    .undone
                    .push((what.to_owned(), "Use --backend hccl, or another --rendezvous."));
                Rendezvous::Control
            }
            (_, method) => method.unwrap_or(Rendezvous::Control),
        }
    }

    fn is_whole_table(&self, worlds: &[Vec<Rank>]) -> bool {
        let servers = self.request.rank_table.iter().flat_map(|table| &table.servers);
        worlds.first().is_none_or(|world| {
            world.len() == servers.map(|server| server.devices.len()).sum::<usize>()
        })
    }

    fn layers(
        &self,
        worlds: &[Vec<Rank>],
        method: Rendezvous,
        options: &HandshakeOptions,
    ) -> Vec<Layer> {
        let layer = |name: &str, method, divide: &dyn Fn(&[Rank]) -> Vec<Vec<Rank>>| {
            let group = |members: Vec<Rank>| Group {
                root: members.iter().position(|rank| rank.0 == options.root).unwrap_or(0),
                members,
            };
            let groups = worlds.iter().enumerate().flat_map(|(world, ranks)| {
                divide(ranks).into_iter().map(move |it| (world, group(it)))
            });
            Layer { name: name.to_owned(), method, groups: groups.collect() }
        };
        // A table describes only the world.
        let of_parts = if method == Rendezvous::RankTable { Rendezvous::Control } else { method };
        let parts = options.groups.iter().map(|it| {
            layer(&it.name, of_parts, &|ranks| {
                groups(ranks.iter().copied(), |rank| {
                    (rank.0 / (it.size * it.stride), rank.0 % it.stride)
                })
            })
        });
        std::iter::once(layer("world", method, &|ranks| vec![ranks.to_vec()]))
            .chain(parts)
            .collect()
    }

    /// Takes all communicators through the phases in step, so that a phase's time is its own.
    fn shake_hands(
        &mut self,
        attempt: &mut Attempt,
        method: Rendezvous,
        options: &HandshakeOptions,
        sweep: Option<&Plan>,
    ) -> Result<(), Halt> {
        let layers = self.layers(&attempt.worlds, method, options);
        for (slot, layer) in layers.iter().enumerate() {
            self.join(attempt, slot, layer, options, sweep.is_some())?;
        }
        self.take_step(
            attempt,
            &layers,
            Step::Verify { all_collectives: options.all_collectives },
        )?;
        // After a failure it waits for the next attempt, in which all that is left takes part.
        if let Some(plan) =
            sweep.filter(|_| !attempt.worlds.is_empty() && attempt.failed.is_empty())
        {
            attempt.has_swept = true;
            let mut worlds = attempt.living(&layers[0]);
            // A rank that is alone has no bus, and would hide the others' figures.
            if worlds.iter().any(|(_, group)| group.members.len() > 1) {
                worlds.retain(|(_, group)| group.members.len() > 1);
            }
            let failures =
                self.sweep(plan, &worlds.iter().map(|(_, group)| group).collect_vec())?;
            for (world, failure) in worlds.into_iter().zip(failures) {
                failure.into_iter().for_each(|outcome| attempt.fail(world, outcome));
            }
        } else if sweep.is_some() {
            // No rank has passed a sweep by shaking hands.
            attempt.failed.extend(0..attempt.worlds.len());
        }
        self.take_step(attempt, &layers, Step::Destroy)?;

        for (world, ranks) in attempt.worlds.iter().enumerate() {
            for &rank in ranks {
                match attempt.failed.contains(&world) {
                    true => self.kill(rank),
                    false => self.record.ranks[rank.0].phase = Phase::Done,
                }
                self.record.ranks[rank.0].waited = attempt.failed.contains(&world);
            }
            self.record.peerless.extend(ranks.iter().exactly_one());
        }
        for layer in &layers {
            let rendezvous = name_of(&layer.method);
            self.record.communicators.extend(attempt.living(layer).into_iter().map(
                |(_, Group { members, root })| CommunicatorReport {
                    name: layer.name.clone(),
                    rendezvous: rendezvous.clone(),
                    root: members[*root],
                    ranks: members.clone(),
                },
            ));
        }
        Ok(())
    }

    fn take_step(
        &mut self,
        attempt: &mut Attempt,
        layers: &[Layer],
        step: Step,
    ) -> Result<(), Halt> {
        self.progress.advance(1);
        // The world comes last, so that it is destroyed last and its times are those kept.
        for (slot, layer) in layers.iter().enumerate().rev() {
            let groups = attempt.living(layer);
            let jobs = groups.iter().map(|(_, group)| group.job(|_| vec![step.clone()])).collect();
            for (group, outcome) in groups.into_iter().zip(self.run_jobs(slot, jobs)?) {
                match outcome.answers() {
                    Ok(answers) => self.note_skipped(answers),
                    Err(outcome) => attempt.fail(group, outcome),
                }
            }
        }
        Ok(())
    }

    fn join(
        &mut self,
        attempt: &mut Attempt,
        slot: usize,
        layer: &Layer,
        options: &HandshakeOptions,
        is_timed: bool,
    ) -> Result<(), Halt> {
        self.progress.advance(usize::from(slot == 0));
        let living = attempt.living(layer);
        let groups = living.iter().map(|(_, group)| group).collect_vec();
        let path = options.rendezvous_path.as_deref().unwrap_or(".");
        let path =
            std::path::absolute(path).map_or(path.to_owned(), |path| path.display().to_string());
        let (mut joining, mut jobs) = (Vec::new(), Vec::new());
        for (entry @ (_, group), meetings) in
            living.into_iter().zip(self.meet(&groups, layer.method, &path)?)
        {
            match meetings {
                Ok(meetings) => {
                    let (size, root, seed) = (group.members.len(), group.root, fastrand::u64(..));
                    let patience = self.deadlines().handshake_patience(size);
                    let membership = |member: usize| Membership {
                        meeting: meetings[member].clone(),
                        seed,
                        member,
                        size,
                        root,
                        is_timed,
                        patience,
                    };
                    jobs.push(group.job(|member| vec![Step::Join(membership(member))]));
                    joining.push(entry);
                }
                Err(outcome) => attempt.fail(entry, outcome),
            }
        }
        for (entry, outcome) in joining.into_iter().zip(self.run_jobs(slot, jobs)?) {
            outcome.answers().map_err(|outcome| attempt.fail(entry, outcome)).ok();
        }
        Ok(())
    }

    fn note_skipped(&mut self, answers: Vec<Vec<Answer>>) {
        for answer in answers.into_iter().flatten() {
            if let Answer::Verified { skipped } = answer {
                self.record.skipped.extend(skipped);
            }
        }
    }
}
