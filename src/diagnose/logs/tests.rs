use fastrand::Rng;
use itertools::Itertools;

use super::clues::CLUES;
use super::{LastWords, Scanner, recognise};
use crate::catalogue::{self, Code, Topic, vendor};
use crate::protocol::Exit;
use crate::units::Rank;

const CASES: [&str; 4] = [
    include_str!("../../../tests/explain/cases/proven.txt"),
    include_str!("../../../tests/explain/cases/inferred.txt"),
    include_str!("../../../tests/explain/cases/survived.txt"),
    include_str!("../../../tests/explain/cases/unclear.txt"),
];

#[test]
fn the_sieve_finds_every_anchor_at_every_alignment() {
    for (number, (_, template)) in CLUES.all.iter().enumerate() {
        for offset in 0..4 {
            let (text, mut found) = ("~".repeat(offset) + template.anchor, Vec::new());
            CLUES.sieve.all(text.as_bytes(), &mut found);
            assert!(found.contains(&(number, offset)), "{text}");
        }
    }
}

#[test]
fn no_code_hides_another() {
    for code in vendor::all() {
        for name in code.names {
            let is_it = |topic| matches!(topic, Topic::Vendor(it) if it.names == code.names);
            assert!(catalogue::look_up(name).is_some_and(is_it), "{name}");
        }
    }
}

/// Real lines with pieces cut out, swapped in from others or replaced by noise.
fn mangled_log(random: &mut Rng, lines: &[&str]) -> Vec<u8> {
    let noise: [&[u8]; 10] = [
        b"\x1b[",
        b"\xff",
        b"\r",
        b"4294967295",
        "é".as_bytes(),
        b"[rank",
        b"\nsrun: error: \nb01:1:1 [0] NCCL INFO Bootstrap: Using lo:\n",
        b"loss 1.",
        b"==> a1.log <==\n",
        b"",
    ];
    let mut log = Vec::new();
    let first = random.usize(..lines.len());
    for line in lines.iter().cycle().skip(first).take(random.usize(1..12)) {
        let mut line = line.as_bytes().to_vec();
        for _ in 0..random.usize(..3) {
            let start = random.usize(..=line.len());
            let end = line.len().min(start + random.usize(..8));
            let other = lines[random.usize(..lines.len())].as_bytes();
            let piece = match random.bool() {
                true => noise[random.usize(..noise.len())],
                false => &other[random.usize(..other.len())..],
            };
            line.splice(start..end, piece.iter().copied());
        }
        log.extend(line.into_iter().chain([b'\n']));
    }
    log
}

#[test]
fn mangled_logs_give_the_same_answer_however_they_are_cut_up() {
    let lines = CASES.iter().flat_map(|cases| cases.lines()).collect_vec();
    let mut faults = 0;
    for seed in 0..1000 {
        let mut random = Rng::with_seed(seed);
        let log = mangled_log(&mut random, &lines);
        let findings = |piece: usize| {
            let mut scanner = Scanner::new();
            scanner.open("job.log");
            log.chunks(piece).for_each(|bytes| scanner.feed(bytes));
            let findings = scanner.finish().findings;
            let text = String::from_utf8_lossy(&log);
            // Colour codes are dropped from names.
            for host in
                findings.iter().flat_map(|it| &it.blame.hosts).filter(|_| !log.contains(&0x1b))
            {
                assert!(!host.is_empty() && text.contains(host), "seed {seed} blames {host:?}");
            }
            format!("{findings:?}")
        };
        let whole = findings(log.len());
        assert_eq!(whole, findings(random.usize(1..100)), "seed {seed}");
        faults += usize::from(whole.contains("severity: Error"));
    }
    assert!(faults > 400, "only {faults} logs reached the rules");
}

#[test]
fn last_words_give_a_cause_or_nothing() {
    let lost = ["x:1:2 [0] a.cc:1 NCCL WARN Connection closed by remote peer y<1>".to_owned()];
    let full = ["y:1:2 [0] a.cc:1 NCCL WARN Error: failed to extend /dev/shm/nccl-a".to_owned()];
    let causes = |lines: &[String], exit| {
        let victim = LastWords { host: "a", rank: Rank(0), lines: &lost, exit: None };
        let found = recognise(&[victim, LastWords { host: "b", rank: Rank(1), lines, exit }]);
        found.into_iter().map(|it| (it.code, it.blame.hosts, it.blame.ranks)).collect_vec()
    };
    let on_b = |code| [(code, vec!["b".to_owned()], vec![Rank(1)])];
    assert_eq!(causes(&full, Some(Exit::Status(1))), on_b(Code::ShmTooSmall));
    assert_eq!(causes(&[], Some(Exit::Signal(9))), on_b(Code::HostOomKill));
    assert_eq!(causes(&[], Some(Exit::Status(1))), []);
}
