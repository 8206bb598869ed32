use std::path::PathBuf;

use clap::{Args, ValueEnum};
use itertools::Itertools;
use serde_json::json;

use super::convert::OrderOption;
use super::{refuse, tell_faults};
use crate::commands::{Error, Status, output};
use crate::rank_table::{Layout, Review, Row, Source, review};
use crate::report::json;

/// Print a table's servers, devices and ranks
#[derive(Args)]
#[command(after_help = "\
Examples:
  commdiag rank-table show hccl.json
  commdiag rank-table show jobstart_hccl.json --order modelarts --format json")]
pub struct Arguments {
    /// A table of any dialect, or a ConfigMap that holds one; - is standard input
    file: PathBuf,

    #[command(flatten)]
    order: OrderOption,

    /// Form of the list
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let source = Source::read(&self.file)?;
        let render = |layout: &Layout, review: &Review| match self.format {
            Format::Table => Ok(table(layout, review)),
            Format::Json => json::render(&json!({
                "dialect": layout.dialect.to_string(),
                "rank_order": layout.order,
                "ranks": Row::all_of(layout),
            })),
        };
        let (review, shown) = review(&source, &self.order.options(), render);
        match shown {
            Some(shown) => output::print(shown)?,
            None => tell_faults(&review),
        }
        Ok(match review.has_errors() {
            true => refuse("the table has errors; commdiag rank-table validate shows them"),
            false => Status::Clean,
        })
    }
}

fn table(layout: &Layout, review: &Review) -> String {
    let mut page = output::page();
    page.paragraph("", &review.headline());
    review.summary.iter().for_each(|summary| page.paragraph("  ", summary));
    page.paragraph("  rank order: ", layout.order);
    let rows = Row::all_of(layout).into_iter().map(Row::cells).collect_vec();
    let used = (0..Row::HEADINGS.len())
        .filter(|&at| rows.iter().any(|row| row[at].is_some()))
        .collect_vec();
    let cells = |row: &Vec<Option<String>>| {
        used.iter().map(|&at| row[at].clone().unwrap_or("-".into())).collect()
    };
    let headings = used.iter().map(|&at| Row::HEADINGS[at]).collect_vec();
    page.table(&headings, &rows.iter().map(cells).collect_vec());
    page.finish()
}
