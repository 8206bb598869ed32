//! Runs steps on groups of ranks, and tells the rank that failed from those that waited for it.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use itertools::Itertools;

use super::Session;
use super::deadlines::Deadlines;
use super::session::News;
use crate::diagnose::RankFault;
use crate::launch::Halt;
use crate::protocol::{Answer, CommId, Fault, FromRank, Phase, Step, ToRank};
use crate::units::Rank;

const LOOK_AT_DEADLINES: Duration = Duration::from_millis(20);

/// Ranks that depend on each other, each with its steps.
pub(super) type Job = Vec<(Rank, Vec<Step>)>;

pub(super) enum Outcome {
    /// Each rank's answers.
    Done(Vec<Vec<Answer>>),
    /// A rank or its host failed, as the record shows. The others only waited.
    Lost,
    /// Every rank was alive, yet they did not finish.
    Broke { phase: Phase, faults: Vec<(Rank, Fault)> },
}

enum Ending {
    Done,
    Failed(Fault),
    /// It answered the roll call, but had not finished.
    Waiting,
    Lost,
}

struct Part {
    rank: Rank,
    job: usize,
    phases: VecDeque<Phase>,
    entered: Duration,
    answers: Vec<Answer>,
    ending: Option<Ending>,
    called: Option<Duration>,
}

struct Board {
    parts: Vec<Part>,
    /// For each job in trouble, when to call the roll.
    roll_calls: Vec<Option<Duration>>,
    open: HashMap<Rank, usize>,
}

impl Session<'_> {
    /// Starts a fresh process, with its device open, for each of `ranks` that has none.
    pub(super) fn start(&mut self, ranks: impl IntoIterator<Item = Rank>) -> Result<(), Halt> {
        let idle =
            ranks.into_iter().filter(|&rank| self.record.is_fit(rank) && !self.is_running(rank));
        let job = |rank: Rank| {
            let device = self.record.topology.seats[&rank].device.clone();
            vec![(
                rank,
                vec![
                    Step::Load { backend: self.record.backend, library: None },
                    Step::Open(device),
                ],
            )]
        };
        let jobs = idle.map(job).collect();
        self.run_jobs(jobs).map(drop)
    }

    /// Runs `jobs` side by side. A rank that does not finish its steps is killed.
    pub(super) fn run_jobs(&mut self, jobs: Vec<Job>) -> Result<Vec<Outcome>, Halt> {
        let mut board =
            Board { parts: Vec::new(), roll_calls: vec![None; jobs.len()], open: HashMap::new() };
        for (job, parts) in jobs.into_iter().enumerate() {
            let can_run = parts.iter().all(|&(rank, _)| self.record.is_fit(rank));
            for (rank, steps) in parts {
                let mut part = self.part(rank, job, &steps);
                if can_run {
                    board.open.insert(rank, board.parts.len());
                    self.begin(&mut part, steps);
                } else {
                    part.ending =
                        Some(if self.record.is_fit(rank) { Ending::Waiting } else { Ending::Lost });
                }
                board.parts.push(part);
            }
        }

        let mut next_look = self.fleet.now() + LOOK_AT_DEADLINES;
        while !board.open.is_empty() {
            match self.next()? {
                Some(News::From(rank, message)) => self.hear(&mut board, rank, message),
                Some(News::Lost(rank)) => self.end(&mut board, rank, Ending::Lost),
                Some(News::Settled(host)) if self.record.hosts[host.0].failure.is_some() => {
                    self.record
                        .ranks_on(host)
                        .for_each(|rank| self.end(&mut board, rank, Ending::Lost));
                }
                _ => {}
            }
            if self.fleet.now() >= next_look {
                next_look = self.fleet.now() + LOOK_AT_DEADLINES;
                self.enforce_deadlines(&mut board);
            }
        }
        let jobs = board.parts.into_iter().chunk_by(|part| part.job);
        Ok(jobs.into_iter().map(|(_, parts)| self.settle(parts.collect())).collect())
    }

    fn part(&self, rank: Rank, job: usize, steps: &[Step]) -> Part {
        let (phases, entered) = (steps.iter().map(Step::phase).collect(), self.fleet.now());
        Part { rank, job, phases, entered, answers: Vec::new(), ending: None, called: None }
    }

    fn begin(&mut self, part: &mut Part, steps: Vec<Step>) {
        if !self.is_running(part.rank) {
            self.spawn(part.rank);
            part.phases.push_front(Phase::Start);
        }
        let record = &mut self.record.ranks[part.rank.0];
        (record.phase, record.waited) = (part.phases[0], false);
        self.tell(part.rank, ToRank::Do(steps));
    }

    fn hear(&mut self, board: &mut Board, rank: Rank, message: FromRank) {
        let Some(part) = board.open.get(&rank).map(|&index| &mut board.parts[index]) else {
            return;
        };
        let (now, record) = (self.fleet.now(), &mut self.record.ranks[rank.0]);
        let took = match message {
            FromRank::Started => now - part.entered,
            FromRank::Finished { answer, took } => {
                if let Answer::Opened(opened) = &answer {
                    record.caveat.clone_from(&opened.caveat);
                }
                part.answers.push(answer);
                took
            }
            FromRank::Failed(fault) if fault.kind.is_own() => {
                self.convict(rank, RankFault::Failed(fault));
                return self.end(board, rank, Ending::Lost);
            }
            FromRank::Failed(fault) => return self.end(board, rank, Ending::Failed(fault)),
            FromRank::Present if part.called.is_some() => {
                return self.end(board, rank, Ending::Waiting);
            }
            FromRank::Present => return,
        };
        record.times.extend(part.phases.pop_front().map(|phase| (phase, took)));
        part.entered = now;
        match part.phases.front() {
            Some(&phase) => record.phase = phase,
            None => self.end(board, rank, Ending::Done),
        }
    }

    fn end(&mut self, board: &mut Board, rank: Rank, ending: Ending) {
        let Some(part) = board.open.remove(&rank).map(|index| &mut board.parts[index]) else {
            return;
        };
        if !matches!(ending, Ending::Done) {
            board.roll_calls[part.job].get_or_insert(self.fleet.now() + Deadlines::GRACE);
        }
        part.ending = Some(ending);
    }

    /// Calls the roll of a job that is overdue or has lost a rank. Who does not answer is frozen.
    fn enforce_deadlines(&mut self, board: &mut Board) {
        let now = self.fleet.now();
        for (rank, index) in board.open.clone() {
            let part = &mut board.parts[index];
            let overdue = now >= part.entered + self.deadlines.phase;
            let host = self.record.ranks[rank.0].host;
            match part.called {
                None if overdue || board.roll_calls[part.job].is_some_and(|at| now >= at) => {
                    part.called = Some(now);
                    self.tell(rank, ToRank::RollCall);
                }
                Some(called) if overdue && now >= called + Deadlines::ROLL_CALL => {
                    match self.fleet.silence(host) < Deadlines::ROLL_CALL {
                        true => self.convict(rank, RankFault::Frozen),
                        false => self.give_up(host),
                    }
                    self.end(board, rank, Ending::Lost);
                }
                _ => {}
            }
        }
    }

    fn settle(&mut self, parts: Vec<Part>) -> Outcome {
        let unfinished =
            parts.iter().filter(|part| !matches!(part.ending, Some(Ending::Done))).collect_vec();
        let Some(phase) = unfinished.iter().filter_map(|part| part.phases.front().copied()).min()
        else {
            return Outcome::Done(parts.into_iter().map(|part| part.answers).collect());
        };
        // With no peer, or with all peers gone, it had nobody to wait for.
        if let [Part { rank, ending: Some(Ending::Waiting), .. }] = unfinished[..]
            && (parts.len() == 1 || phase == Phase::Destroy)
        {
            self.convict(*rank, RankFault::Overdue(self.deadlines.phase));
        }
        let (others, culprits): (Vec<Rank>, Vec<Rank>) =
            parts.iter().map(|part| part.rank).partition(|&rank| self.record.is_fit(rank));
        let held_up = unfinished
            .iter()
            .map(|part| part.rank)
            .filter(|&rank| self.record.is_fit(rank))
            .collect_vec();
        held_up.iter().for_each(|rank| self.record.ranks[rank.0].waited = true);
        culprits.iter().for_each(|rank| self.record.ranks[rank.0].held_up.extend(&held_up));
        // Whatever they hold of the communicator is no use any more.
        others.into_iter().for_each(|rank| self.kill(rank));
        if !culprits.is_empty() {
            return Outcome::Lost;
        }
        let fault = |part: Part| match part.ending {
            Some(Ending::Failed(fault)) => Some((part.rank, fault)),
            _ => None,
        };
        Outcome::Broke { phase, faults: parts.into_iter().filter_map(fault).collect() }
    }

    /// Has each of `roots` make an id. `None` where it could not.
    pub(super) fn create_ids(
        &mut self,
        roots: impl Iterator<Item = Rank>,
    ) -> Result<Vec<Option<CommId>>, Halt> {
        let outcomes =
            self.run_jobs(roots.map(|root| vec![(root, vec![Step::CreateId])]).collect())?;
        let id = |outcome| match &outcome {
            Outcome::Done(answers)
                if let Some([Answer::Id(id)]) = answers.first().map(Vec::as_slice) =>
            {
                Some(id.clone())
            }
            _ => None,
        };
        Ok(outcomes.into_iter().map(id).collect())
    }
}
