//! Runs steps on groups of ranks, and tells the rank that failed from those that waited for it.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use itertools::Itertools;

use super::Session;
use super::deadlines::Deadlines;
use super::session::News;
use crate::diagnose::RankFault;
use crate::launch::Halt;
use crate::protocol::{Answer, BackendKind, Fault, FaultKind, FromRank, Phase, Step, ToRank};
use crate::units::Rank;

const LOOK_AT_DEADLINES: Duration = Duration::from_millis(10);
const STRAGGLING: Duration = Duration::from_millis(1500);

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

impl Outcome {
    pub fn answers(self) -> Result<Vec<Vec<Answer>>, Self> {
        if let Self::Done(answers) = self { Ok(answers) } else { Err(self) }
    }
}

enum Ending {
    Done,
    Failed(Fault),
    /// It answered the roll call, but had not finished.
    Waiting,
    /// The same, in a sweep, and it had given no sign of life for this long.
    Stuck(Duration),
    Lost,
}

struct Part {
    rank: Rank,
    job: usize,
    /// How many ranks the job has.
    size: usize,
    phases: VecDeque<Phase>,
    /// A step of a sweep takes as long as it takes, so its deadline runs from its last sign of life.
    is_open_ended: bool,
    entered: Duration,
    answers: Vec<Answer>,
    ending: Option<Ending>,
    ended: Duration,
    called: Option<Duration>,
}

struct Board {
    parts: Vec<Part>,
    /// For each job in trouble, when to call the roll.
    roll_calls: Vec<Option<Duration>>,
    open: HashMap<Rank, usize>,
    /// When half of the ranks had finished.
    half_finished: Option<Duration>,
    stragglers_named: bool,
}

/// The one rank that was stuck in a call for much of a `deadline`, while the others only waited.
fn lone_laggard(unfinished: &[&Part], deadline: Duration) -> Option<(Rank, Duration)> {
    let only_waited = |part: &&&Part| match &part.ending {
        Some(Ending::Failed(fault)) => {
            matches!(fault.kind, FaultKind::Stalled | FaultKind::PeerAbsent)
        }
        ending => matches!(ending, Some(Ending::Waiting)),
    };
    match unfinished.iter().filter(|part| !only_waited(part)).exactly_one() {
        Ok(&&Part { rank, ending: Some(Ending::Stuck(still)), .. }) if still >= deadline / 4 => {
            Some((rank, still))
        }
        _ => None,
    }
}

impl Session<'_> {
    /// Starts a fresh process, with its device open, for each of `ranks` that has none.
    pub(super) fn start(&mut self, ranks: impl IntoIterator<Item = Rank>) -> Result<(), Halt> {
        let idle = ranks
            .into_iter()
            .filter(|&rank| self.record.is_fit(rank) && !self.is_running(rank))
            .collect_vec();
        self.await_devices(&idle)?;
        let job = |rank: Rank| {
            let device = self.record.topology.seats[&rank].device.clone();
            vec![(rank, vec![self.load_step(rank), Step::Open(device)])]
        };
        self.run_jobs(0, idle.into_iter().map(job).collect()).map(drop)
    }

    /// Runs `jobs` side by side, on the communicators in `slot`. If one does not finish, all its
    /// ranks are killed.
    pub(super) fn run_jobs(&mut self, slot: usize, jobs: Vec<Job>) -> Result<Vec<Outcome>, Halt> {
        let mut board = Board {
            parts: Vec::new(),
            roll_calls: vec![None; jobs.len()],
            open: HashMap::new(),
            half_finished: None,
            stragglers_named: false,
        };
        for (job, parts) in jobs.into_iter().enumerate() {
            let can_run = parts.iter().all(|&(rank, _)| self.record.is_alive(rank));
            let size = parts.len();
            for (rank, steps) in parts {
                let mut part = self.part(rank, job, size, &steps);
                if can_run {
                    board.open.insert(rank, board.parts.len());
                    self.begin(&mut part, slot, steps);
                } else {
                    part.ending = Some(if self.record.is_alive(rank) {
                        Ending::Waiting
                    } else {
                        Ending::Lost
                    });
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
                self.name_stragglers(&mut board);
            }
        }
        let jobs = board.parts.into_iter().chunk_by(|part| part.job);
        Ok(jobs.into_iter().map(|(_, parts)| self.settle(parts.collect())).collect())
    }

    fn part(&self, rank: Rank, job: usize, size: usize, steps: &[Step]) -> Part {
        let (phases, entered) = (steps.iter().map(Step::phase).collect(), self.fleet.now());
        Part {
            rank,
            job,
            size,
            phases,
            is_open_ended: steps.iter().any(|step| matches!(step, Step::Bench(_))),
            entered,
            answers: Vec::new(),
            ending: None,
            ended: entered,
            called: None,
        }
    }

    fn begin(&mut self, part: &mut Part, slot: usize, steps: Vec<Step>) {
        if !self.is_running(part.rank) {
            self.spawn(part.rank);
            part.phases.push_front(Phase::Start);
        }
        let record = &mut self.record.ranks[part.rank.0];
        (record.phase, record.waited) = (part.phases[0], false);
        self.tell(part.rank, ToRank::Do { slot, steps });
    }

    fn hear(&mut self, board: &mut Board, rank: Rank, message: FromRank) {
        let Some(part) = board.open.get(&rank).map(|&index| &mut board.parts[index]) else {
            return;
        };
        let (now, deadlines) = (self.fleet.now(), self.deadlines());
        let record = &mut self.record.ranks[rank.0];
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
            FromRank::Present { .. } if part.called.is_none() => return,
            FromRank::Present { still } if part.is_open_ended => {
                let is_in_time = still < deadlines.phase(part.size);
                if is_in_time && board.roll_calls[part.job].is_none() {
                    (part.entered, part.called) = (now.saturating_sub(still), None);
                    return;
                }
                let is_stuck = still >= Deadlines::STUCK;
                let ending = if is_stuck { Ending::Stuck(still) } else { Ending::Waiting };
                return self.end(board, rank, ending);
            }
            FromRank::Present { .. } => return self.end(board, rank, Ending::Waiting),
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
            board.roll_calls[part.job]
                .get_or_insert(self.fleet.now() + self.deadlines().grace(part.size));
        }
        (part.ending, part.ended) = (Some(ending), self.fleet.now());
    }

    /// Tells whoever watches which ranks the rest are waiting for. A first use of a device can be
    /// slow, so only the deadline makes that a fault.
    fn name_stragglers(&self, board: &mut Board) {
        let now = self.fleet.now();
        if board.stragglers_named || 2 * board.open.len() > board.parts.len() {
            return;
        }
        let late =
            board.open.values().map(|&index| &board.parts[index]).filter(|part| part.size == 1);
        if now - *board.half_finished.get_or_insert(now) >= STRAGGLING
            && !self.record.topology.seats.is_empty()
        {
            board.stragglers_named = true;
            for (phase, ranks) in
                late.map(|part| (self.record.ranks[part.rank.0].phase, part.rank)).into_group_map()
            {
                self.progress.announce(&format!(
                    "waiting for {}, still in the {phase} phase",
                    self.record.describe(ranks)
                ));
            }
        }
    }

    /// Calls the roll of a job that is overdue or has lost a rank. Who does not answer is frozen.
    fn enforce_deadlines(&mut self, board: &mut Board) {
        let now = self.fleet.now();
        for (rank, index) in board.open.clone() {
            let part = &mut board.parts[index];
            let overdue = now >= part.entered + self.deadlines().phase(part.size);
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

    fn settle(&mut self, mut parts: Vec<Part>) -> Outcome {
        let unfinished =
            parts.iter().filter(|part| !matches!(part.ending, Some(Ending::Done))).collect_vec();
        let Some(phase) = unfinished.iter().filter_map(|part| part.phases.front().copied()).min()
        else {
            return Outcome::Done(parts.into_iter().map(|part| part.answers).collect());
        };
        // With no peer, or with all peers gone, it had nobody to wait for.
        if let [Part { rank, ending: Some(ending), .. }] = unfinished[..]
            && (parts.len() == 1 || phase == Phase::Destroy)
        {
            let overdue = RankFault::Overdue(self.deadlines().phase(parts.len()));
            match ending {
                Ending::Waiting => self.convict(*rank, overdue),
                Ending::Failed(fault) if parts.len() == 1 || fault.kind == FaultKind::Reported => {
                    self.convict(*rank, RankFault::Failed(fault.clone()))
                }
                _ => {}
            }
        }
        if let Some((rank, still)) = lone_laggard(&unfinished, self.deadlines().phase(parts.len()))
        {
            self.convict(rank, RankFault::Overdue(still));
        }
        let (others, culprits): (Vec<Rank>, Vec<Rank>) =
            parts.iter().map(|part| part.rank).partition(|&rank| self.record.is_alive(rank));
        let held_up = unfinished
            .iter()
            .map(|part| part.rank)
            .filter(|&rank| self.record.is_alive(rank))
            .collect_vec();
        held_up.iter().for_each(|rank| self.record.ranks[rank.0].waited = true);
        culprits.iter().for_each(|rank| self.record.ranks[rank.0].held_up.extend(&held_up));
        // Whatever they hold of the communicator is no use any more.
        others.into_iter().for_each(|rank| self.kill(rank));
        if !culprits.is_empty() {
            return Outcome::Lost;
        }
        // A vendor's first error is the likeliest cause: it makes the peers fail too.
        if self.backend != BackendKind::Tcp {
            parts.sort_by_key(|part| part.ended);
        }
        let fault = |part: Part| match part.ending {
            Some(Ending::Failed(fault)) => Some((part.rank, fault)),
            _ => None,
        };
        Outcome::Broke { phase, faults: parts.into_iter().filter_map(fault).collect() }
    }
}
