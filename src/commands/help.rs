//! The exit statuses in each command's help, ahead of its examples.

use clap::Command;

const OF_TEST: &str = "
  0    no fault
  1    the cluster shows a fault; with --strict, also a warning
  2    commdiag could not do the job, or part of the cluster went untested
  130  interrupted";

const OF_ALL: &str = "
  0    no fault
  1    the cluster, table or log shows a fault
  2    commdiag could not do the job, or part of it went untested
  130  interrupted
  launch exits with the status of the rank that failed first.";

const OF_LAUNCH: &str = "
  0    every rank exited with 0
  N    the status of the rank that failed first, or 128 plus its signal
  1    a host was lost, or a fault kept the ranks from starting
  2    commdiag could not do the job
  130  interrupted
  141  the reader of the output went away";

const OF_EXPLAIN: &str = "
  0    the logs show no sign of a failure, or a code was explained
  1    the logs show a fault; with --strict, also a warning
  2    no cause was recognised, a log is unreadable, or the code is unknown";

const OF_REPORT: &str = "
  0    the run passed
  1    the run, or its comparison with the baseline, shows a fault
  2    the run was incomplete, or a file could not be read or written";

const OF_TABLE: &str = "
  0    success
  1    a table or a host shows a fault
  2    commdiag could not do the job
  130  interrupted";

const OF_SHOW: &str = "
  0    the table was printed
  1    the table shows a fault
  2    the file could not be read";

const OF_COMPLETIONS: &str = "
  0    the script was printed
  2    the shell is unknown";

pub fn with_exit_statuses(command: Command) -> Command {
    let statuses = match command.get_name() {
        "commdiag" => OF_ALL,
        "launch" => OF_LAUNCH,
        "explain" => OF_EXPLAIN,
        "report" => OF_REPORT,
        "rank-table" | "validate" | "generate" | "convert" | "merge" => OF_TABLE,
        "show" => OF_SHOW,
        "completions" => OF_COMPLETIONS,
        _ => OF_TEST,
    };
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let ending = format!("Exit status:{statuses}\n\n{examples}");
    command.after_help(ending).mut_subcommands(with_exit_statuses)
}
