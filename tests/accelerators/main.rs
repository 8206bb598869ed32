//! The real binary on the doubles of NCCL and HCCL. Tests of one host run on loopback, as any user.
//! Those of several hosts are ignored unless asked for, and need root: see ../lab/README.md.

mod checks;
mod cluster;
mod devices;
mod doubles;
mod faults;
mod gpu_check;
mod hardware;
mod healthy;
mod last_words;
mod launch;
mod libraries;
mod machine;
mod neighbours;
mod network;
mod real_nccl;
mod rendezvous;
#[path = "../support/mod.rs"]
mod support;
mod tables;
mod variables;
