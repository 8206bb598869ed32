//! Plays whole inquiries against described clusters, with no sockets and no clock.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::flaps::{self, Hiccup};
use super::reading::{Reading, Symptom, Usual};
use super::trial::Trial;
use super::{Inquiry, LinkFault, LinkResults, Measurement, Observation, Probe};
use crate::cluster::{Limits, Target};
use crate::diagnose::plan::{self, Pattern};
use crate::diagnose::topology::{Plane, Seat};
use crate::diagnose::{RankRecord, Record};
use crate::hostlist::Host;
use crate::protocol::{
    Accelerator, BackendKind, DeviceChoice, FaultKind, Inventory, PathKind, Phase,
};
use crate::report::{BlameKind, Code, Direction, Part, Severity};
use crate::units::{Bandwidth, HostId, Link, Rank};

const MESH: Pattern = Pattern::Mesh { peers: None, seed: 0, cross_rail: false };

/// `devices` of 0 is one TCP rank on each host.
fn cluster(hosts: usize, devices: usize) -> Record {
    let target = |number: usize| Target::of(Host::named(&format!("n{number:04}")).unwrap());
    let mut record = Record::new(&(0..hosts).map(target).collect_vec());
    let accelerator = |physical: usize| Accelerator {
        index: physical,
        physical,
        selector: physical.to_string(),
        model: "model".to_owned(),
        pci_address: None,
        serial: None,
        pcie: None,
        uplink: None,
        nic: None,
        users: Vec::new(),
    };
    let inventory = Arc::new(Inventory {
        devices: (0..devices).map(accelerator).collect(),
        paths: vec![vec![Some(PathKind::Nvlink); devices]; devices],
        has_own_link_per_pair: false,
        group_sizes: Vec::new(),
        reaches_other_hosts: true,
        super_pod: None,
        hidden_by: None,
        use_unknown: None,
    });
    record.backend = if devices == 0 { BackendKind::Tcp } else { BackendKind::Nccl };
    for (host, index) in (0..hosts).map(HostId).cartesian_product(0..devices.max(1)) {
        let seat = Seat {
            host,
            rail: index,
            nic: index,
            backend: record.backend,
            device: DeviceChoice::Accelerator { index },
            accelerator: (devices > 0).then(|| (Arc::clone(&inventory), index)),
            part: Part { device: (devices > 0).then_some(index), ..Part::default() },
        };
        record.topology.seats.insert(Rank(record.ranks.len()), seat);
        record.ranks.push(RankRecord::new(host, Phase::Measure));
    }
    record
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Down,
    Corrupt,
    Loss,
    /// The percentage of the rate that is left.
    Slow(u64),
}

#[derive(Clone, Debug)]
enum Place {
    Link(Link),
    /// Its paths to other hosts.
    Nic(Rank, Option<Direction>),
    /// All paths between these ranks and the others.
    Split(BTreeSet<Rank>),
}

#[derive(Clone, Debug)]
struct Planted {
    place: Place,
    effect: Effect,
    /// The round in which it begins.
    from_round: usize,
}

type Verdict = (Code, BTreeSet<Rank>, Option<Direction>);

impl Planted {
    fn hits(&self, record: &Record, link: Link) -> bool {
        let across = record.ranks[link.from.0].host != record.ranks[link.to.0].host;
        match &self.place {
            Place::Link(own) => {
                *own == link || (self.effect == Effect::Down && own.reversed() == link)
            }
            Place::Nic(rank, direction) => {
                let sends = link.from == *rank && *direction != Some(Direction::Receive);
                across && (sends || (link.to == *rank && *direction != Some(Direction::Send)))
            }
            Place::Split(side) => side.contains(&link.from) != side.contains(&link.to),
        }
    }

    fn verdict(&self) -> Verdict {
        let code = match self.effect {
            Effect::Down => Code::Unreachable,
            Effect::Corrupt => Code::CorruptData,
            Effect::Loss => Code::PacketLoss,
            Effect::Slow(_) => Code::Slow,
        };
        match &self.place {
            Place::Link(link) => (code, [link.from, link.to].into(), None),
            Place::Nic(rank, direction) => (code, [*rank].into(), *direction),
            Place::Split(side) => (code, side.clone(), None),
        }
    }
}

fn observe(effects: &[Effect], probe: Probe, noise: &mut fastrand::Rng) -> Observation {
    let failed = |kind| {
        Observation::Failed(LinkFault {
            kind,
            phase: Phase::Measure,
            message: "failed".to_owned(),
            log: Vec::new(),
        })
    };
    let percent = effects
        .iter()
        .map(|effect| if let Effect::Slow(percent) = effect { *percent } else { 100 })
        .min();
    // A slow receiver's full queue drops packets too, but only at full speed.
    let overflows =
        percent.is_some_and(|percent| percent < 50) && !matches!(probe, Probe::Paced(_));
    match () {
        _ if effects.contains(&Effect::Down) => failed(FaultKind::PeerAbsent),
        _ if effects.contains(&Effect::Corrupt) => failed(FaultKind::Corrupt),
        _ => Observation::Measured(Measurement {
            rate: Bandwidth(percent.unwrap_or(100) * noise.u64(245_000..255_000)),
            latency: Duration::from_micros(20),
            noisy: false,
            cpu_limited: false,
            paused: 0.0,
            packets: 1000,
            lost: if effects.contains(&Effect::Loss) { 50 } else { 5 * u64::from(overflows) },
            transports: [None, None],
        }),
    }
}

struct Played {
    verdicts: Vec<Verdict>,
    screen_rounds: usize,
    rounds: usize,
}

fn play(record: &Record, pattern: Pattern, faults: &[Planted]) -> Played {
    let ranks = record.fit_ranks();
    let links = plan::links(&record.topology, &ranks, pattern, None);
    let mut inquiry = Inquiry::new(&record.topology, links, Limits::default());
    let (mut noise, mut rounds, mut screen_rounds) = (fastrand::Rng::with_seed(1), 0, 0);
    while let Some(round) = inquiry.next(&record.topology, &ranks) {
        assert!(
            round.orders.iter().flat_map(|order| [order.link.from, order.link.to]).all_unique()
        );
        for order in round.orders {
            let active = faults
                .iter()
                .filter(|fault| fault.from_round <= rounds && fault.hits(record, order.link));
            let observation =
                observe(&active.map(|fault| fault.effect).collect_vec(), order.probe, &mut noise);
            inquiry.record(&record.topology, order, observation);
        }
        rounds += 1;
        screen_rounds += usize::from(round.is_screen);
    }
    let mut results = LinkResults::default();
    results.add(record, &inquiry, true);
    let findings =
        results.findings(record).into_iter().filter(|finding| finding.severity != Severity::Note);
    let verdict = |finding: crate::report::Finding| {
        let is_group = finding.blame.kind == BlameKind::Group;
        assert_eq!(is_group, finding.message.starts_with("every path"), "{finding:?}");
        (finding.code, finding.blame.ranks.into_iter().collect(), finding.blame.direction)
    };
    Played { verdicts: findings.map(verdict).sorted().collect(), screen_rounds, rounds }
}

fn expected(faults: &[Planted]) -> Vec<Verdict> {
    faults.iter().map(Planted::verdict).sorted().collect()
}

/// Faults on hosts of their own, each on a path that the pattern measures.
fn plant(
    record: &Record,
    pattern: Pattern,
    count: usize,
    random: &mut fastrand::Rng,
) -> Vec<Planted> {
    let mut links = plan::links(&record.topology, &record.fit_ranks(), pattern, None);
    random.shuffle(&mut links);
    let (mut used, mut faults) = (HashSet::<HostId>::new(), Vec::new());
    for link in links {
        let hosts = [link.from, link.to].map(|rank| record.ranks[rank.0].host);
        if faults.len() == count || hosts.iter().any(|host| used.contains(host)) {
            continue;
        }
        let effect =
            [Effect::Down, Effect::Corrupt, Effect::Loss, Effect::Slow(random.u64(10..=80))]
                [random.usize(..4)];
        let direction = [None, Some(Direction::Send), Some(Direction::Receive)][random.usize(..3)];
        let on_link = random.bool() || hosts[0] == hosts[1];
        used.extend(&hosts[..1 + usize::from(on_link)]);
        let place = if on_link { Place::Link(link) } else { Place::Nic(link.from, direction) };
        faults.push(Planted { place, effect, from_round: 0 });
    }
    faults
}

fn pattern() -> impl Strategy<Value = Pattern> {
    prop_oneof![Just(Pattern::Ring), Just(MESH)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_mesh_has_each_pair_once_in_the_fewest_rounds(hosts in 2..40usize) {
        let record = cluster(hosts, 0);
        let rounds = record.topology.rounds(plan::links(&record.topology, &record.fit_ranks(), MESH, None));
        prop_assert_eq!(rounds.concat().into_iter().unique().count(), hosts * (hosts - 1));
        prop_assert_eq!(rounds.concat().len(), hosts * (hosts - 1));
        prop_assert!(rounds.len() <= 2 * hosts, "{} rounds", rounds.len());
        for round in rounds {
            prop_assert!(round.iter().flat_map(|link| [link.from, link.to]).all_unique());
        }
    }

    #[test]
    fn each_rank_gets_its_number_of_peers(hosts in 3..40usize, peers in 1..8usize, seed: u64) {
        let (record, pattern) = (cluster(hosts, 0), Pattern::Mesh { peers: Some(peers), seed, cross_rail: false });
        let partners = plan::links(&record.topology, &record.fit_ranks(), pattern, None).into_iter().counts_by(|link| link.from);
        let wanted = peers.min(hosts - 1);
        prop_assert_eq!(partners.len(), hosts);
        // An odd number of hosts cannot all have an odd number of partners.
        prop_assert!(partners.values().all(|&n| n >= wanted) && partners.values().sum::<usize>() <= hosts * wanted + 1);
    }

    #[test]
    fn the_blame_is_what_was_planted(hosts in 3..25usize, count in 0..4usize, pattern in pattern(), seed: u64) {
        let record = cluster(hosts, 0);
        // Most hosts must be healthy, or nothing says what healthy is.
        let faults = plant(&record, pattern, count.min((hosts - 1) / 2), &mut fastrand::Rng::with_seed(seed));
        prop_assert_eq!(play(&record, pattern, &faults).verdicts, expected(&faults), "{:?}", faults);
    }

    #[test]
    fn so_it_is_with_accelerators(hosts in 3..9usize, count in 1..4usize, pattern in pattern(), seed: u64) {
        let record = cluster(hosts, 4);
        let faults = plant(&record, pattern, count.min((hosts - 1) / 2), &mut fastrand::Rng::with_seed(seed));
        prop_assert_eq!(play(&record, pattern, &faults).verdicts, expected(&faults), "{:?}", faults);
    }

    #[test]
    fn a_split_is_one_finding_and_hides_no_other(
        hosts in 5..25usize, slow: bool, others in 0..2usize, pattern in pattern(), seed: u64
    ) {
        let (record, mut random) = (cluster(hosts, 0), fastrand::Rng::with_seed(seed));
        let (first, size) = (random.usize(..hosts), random.usize(2..hosts.div_ceil(2)));
        let side: BTreeSet<Rank> = (first..first + size).map(|rank| Rank(rank % hosts)).collect();
        let split = Planted { place: Place::Split(side.clone()), effect: if slow { Effect::Slow(40) } else { Effect::Down }, from_round: 0 };
        let mut faults = plant(&record, pattern, others * usize::from(hosts - size > size + 2), &mut random);
        faults.retain(|fault| fault.verdict().1.is_disjoint(&side));
        faults.push(split);
        prop_assert_eq!(play(&record, pattern, &faults).verdicts, expected(&faults), "{:?}", faults);
    }

    #[test]
    fn a_host_that_goes_down_mid_run_is_one_finding(hosts in 4..20usize, pattern in pattern(), seed: u64) {
        let (record, mut random) = (cluster(hosts, 0), fastrand::Rng::with_seed(seed));
        let from_round = random.usize(..play(&record, pattern, &[]).rounds - 2);
        let faults = [Planted { place: Place::Nic(Rank(random.usize(..hosts)), None), effect: Effect::Down, from_round }];
        prop_assert_eq!(play(&record, pattern, &faults).verdicts, expected(&faults), "{:?}", faults);
    }
}

#[test]
fn a_link_much_slower_than_its_slow_host_is_a_second_finding() {
    let planted = |place, percent| Planted { place, effect: Effect::Slow(percent), from_round: 0 };
    let link = Link { from: Rank(2), to: Rank(3) };
    let faults =
        [planted(Place::Nic(Rank(2), Some(Direction::Send)), 70), planted(Place::Link(link), 20)];
    assert_eq!(play(&cluster(8, 0), Pattern::Ring, &faults).verdicts, expected(&faults));
}

#[test]
fn two_bad_links_at_one_host_do_not_convict_it() {
    let cut = |to| Planted {
        place: Place::Link(Link { from: Rank(2), to: Rank(to) }),
        effect: Effect::Down,
        from_round: 0,
    };
    let faults = [cut(1), cut(3)];
    assert_eq!(play(&cluster(8, 0), Pattern::Ring, &faults).verdicts, expected(&faults));
}

#[test]
fn bad_links_that_come_last_in_a_mesh_do_not_convict_their_sender() {
    let record = cluster(16, 0);
    let rounds =
        record.topology.rounds(plan::links(&record.topology, &record.fit_ranks(), MESH, None));
    let last = rounds.concat().into_iter().rev().filter(|link| link.from == Rank(4)).take(3);
    let faults = last
        .map(|link| Planted { place: Place::Link(link), effect: Effect::Slow(60), from_round: 0 })
        .collect_vec();
    assert_eq!(play(&record, MESH, &faults).verdicts, expected(&faults));
}

#[test]
fn slow_hosts_that_alternate_round_a_small_ring_are_found() {
    let slow = |rank| Planted {
        place: Place::Nic(Rank(rank), None),
        effect: Effect::Slow(60),
        from_round: 0,
    };
    for hosts in [4, 6] {
        let faults = (0..hosts).step_by(2).map(slow).collect_vec();
        assert_eq!(play(&cluster(hosts, 0), Pattern::Ring, &faults).verdicts, expected(&faults));
    }
}

#[test]
fn links_that_flap_are_each_found_and_a_stray_hiccup_blames_nobody() {
    let hiccup = |(from, to, pass)| Hiccup {
        link: Link { from: Rank(from), to: Rank(to) },
        pass,
        kind: FaultKind::Stalled,
        evidence: String::new(),
    };
    let often = (0..3).flat_map(|pass| [(0, 1, pass), (3, 4, pass), (6, 5, pass), (6, 7, pass)]);
    let hiccups = often.chain([(1, 2, 5)]).map(hiccup).collect_vec();
    let findings = flaps::findings(&cluster(8, 0), hiccups.iter().collect());
    let found = findings
        .iter()
        .map(|it| (it.severity, it.blame.ranks.iter().map(|rank| rank.0).collect_vec()));
    let errors = [vec![0, 1], vec![3, 4], vec![6]].map(|ranks| (Severity::Error, ranks));
    assert_eq!(
        found.sorted().collect_vec(),
        [&errors[..], &[(Severity::Warning, vec![])]].concat()
    );
}

/// `scripts/bench/locate` reads the line that this prints.
#[test]
fn twenty_faults_among_8192_devices_are_found_in_the_rounds_of_a_small_ring() {
    let (began, record) = (Instant::now(), cluster(1024, 8));
    let faults = plant(&record, Pattern::Ring, 20, &mut fastrand::Rng::with_seed(7));
    let played = play(&record, Pattern::Ring, &faults);
    println!(
        "{} faults, {} screen rounds, {} in all, {:?}",
        faults.len(),
        played.screen_rounds,
        played.rounds,
        began.elapsed()
    );
    assert_eq!(played.verdicts, expected(&faults));
    assert_eq!(played.screen_rounds, play(&cluster(16, 8), Pattern::Ring, &[]).screen_rounds);
}

#[test]
fn a_paused_machine_excuses_only_the_shortfall_that_its_pauses_explain() {
    let symptom = |percent| {
        let Observation::Measured(measured) =
            observe(&[Effect::Slow(percent)], Probe::Patient, &mut fastrand::Rng::with_seed(1))
        else {
            panic!()
        };
        let observation = Observation::Measured(Measurement { paused: 0.1, ..measured });
        let trials = vec![Trial { probe: Probe::Patient, round: 0, alone: true, observation }; 2];
        let usual = Usual { rate: Bandwidth(25_000_000), cpu_limited: false };
        Reading::of(Plane::Rail(0), &trials, Some(usual), &Limits::default()).unwrap().symptom
    };
    assert_eq!([75, 50].map(symptom), [None, Some(Symptom::Slow)]);
}
