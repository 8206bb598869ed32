//! `launch`, and the ways to start other than SSH. The tests that need the lab are ignored by default.

mod commands;
mod external;
mod job;
mod over_ssh;
mod slurm;
#[path = "../support/mod.rs"]
mod support;
mod variables;

use itertools::Itertools;

/// What the ranks printed, in the order of their labels.
fn sorted_lines(text: &str) -> Vec<&str> {
    text.lines().sorted().collect()
}

/// A lab whose nodes have commdiag too, as those of mpirun and srun must.
fn lab_with_binary(nodes: usize) -> support::Lab {
    let lab = support::Lab::up(nodes);
    lab.tool(&format!("put login '{}' /shared/commdiag", support::BINARY));
    lab
}

fn column(report: &support::Report, list: &str, field: &str) -> Vec<String> {
    report[list].as_array().unwrap().iter().map(|it| support::text(&it[field]).to_owned()).collect()
}
