//! `commdiag preflight`. The tests of several hosts are ignored unless asked for, and need root:
//! see ../lab/README.md.

// These three come from the accelerators' tests, and only a part of each is used here.
#[allow(dead_code)]
#[path = "../accelerators/checks.rs"]
mod checks;
#[allow(dead_code)]
#[path = "../accelerators/doubles.rs"]
mod doubles;
#[allow(dead_code)]
#[path = "../accelerators/machine.rs"]
mod machine;

mod ascend;
mod fleet;
mod hosts;
mod local;
mod network;
mod nvidia;
mod rdma;
mod real_nccl;
mod settings;
#[path = "../support/mod.rs"]
mod support;
