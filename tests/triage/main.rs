//! `commdiag triage` and `--bundle`. The tests of several hosts are ignored unless asked for, and
//! need root: see ../lab/README.md.

// These come from other commands' tests, and only a part of each is used here.
#[allow(dead_code)]
#[path = "../accelerators/checks.rs"]
mod checks;
#[allow(dead_code)]
#[path = "../accelerators/doubles.rs"]
mod doubles;
#[allow(dead_code)]
#[path = "../preflight/fleet.rs"]
mod fleet;
#[allow(dead_code)]
#[path = "../accelerators/machine.rs"]
mod machine;

mod accelerators;
mod bundle;
mod network;
#[path = "../support/mod.rs"]
mod support;
