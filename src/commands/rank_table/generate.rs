use clap::{Args, ValueEnum};

use super::sink::{Approved, Sink, SinkOptions};
use super::{note, refuse, remote, tell_findings};
use crate::cluster::{ClusterOptions, Request};
use crate::commands::{Error, Status};
use crate::input::InputError;
use crate::launch::Halt;
use crate::probe::Session;
use crate::protocol::npus::Chip;
use crate::rank_table::generate::{Wishes, generate};
use crate::rank_table::{Form, Table, description};
use crate::report::Severity;

/// Make a table from the hosts' own devices and addresses, or offline from YAML
#[derive(Args)]
#[command(
    mut_args = remote::for_generate,
    mut_arg("config", |it| it.help("YAML: the usual config, or a list of `servers` with their devices, to contact no host")),
    mut_arg("devices", |it| it.help("Devices of each host, by physical id and in rank order: 0-3,6 [default: all]")),
    mut_arg("iface", |it| it.help("Interface whose address is the host_ip [default: what HCCL_IF_IP or HCCL_SOCKET_IFNAME selects, else the one the host was reached on]")),
    mut_arg("ip", |it| it.help("IP version of the devices' addresses [default: 4 where they have it]")),
    mut_arg("ranks_per_host", |it| it.help("Take only the first N devices of each host")),
    after_help = "\
Examples:
  commdiag rank-table generate --hosts 'node[01-16]' --output hccl.json
  commdiag rank-table generate --hosts a,b --to mindie --distribute /srv/t.json
  commdiag rank-table generate --hosts a,b --to prefill-decode --prefill 8
  commdiag rank-table generate --config servers.yaml --devices 0-3"
)]
pub struct Arguments {
    /// Dialect to write [default: 1.2 for hosts in super pods, else 1.0]
    #[arg(long, value_name = "DIALECT")]
    to: Option<To>,

    /// For prefill-decode: the first N devices prefill, and the rest decode
    #[arg(long, value_name = "N", required_if_eq("to", "prefill-decode"))]
    prefill: Option<usize>,

    /// Leave out device_ip, which a table of one server does not need
    #[arg(long)]
    without_addresses: bool,

    #[command(flatten)]
    sink: SinkOptions,

    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum To {
    #[value(name = "1.0")]
    V10,
    #[value(name = "1.2")]
    V12,
    Mindie,
    #[value(alias = "pd")]
    PrefillDecode,
}

impl Arguments {
    pub fn run(mut self) -> Result<Status, Error> {
        let form = match (self.to, self.prefill) {
            (Some(To::PrefillDecode) | None, Some(prefill)) => Some(Form::PrefillDecode(prefill)),
            (_, Some(_)) | (Some(To::PrefillDecode), None) => {
                return Err(InputError::new("--prefill", "it goes with --to prefill-decode").into());
            }
            (Some(To::V10), _) => Some(Form::V10),
            (Some(To::V12), _) => Some(Form::V12),
            (Some(To::Mindie), _) => Some(Form::Mindie),
            (None, None) => None,
        };
        let sink = self.sink.prepare()?;
        if self.prefill.is_none() {
            sink.check_names()?;
        }
        if let Some(path) = self.cluster.config.clone()
            && description::is_one(&path)?
        {
            self.check_offline_flags()?;
            let table = description::read(&path, self.cluster.devices.as_deref())?;
            self.cluster.config = None;
            let Some(table) = finish(table, form, None, &sink)? else { return Ok(Status::Fault) };
            return sink.deliver(&table, &mut self.cluster);
        }

        let request = remote::resolve(&mut self.cluster)?;
        let wishes = Wishes { form, ip: request.ip, with_addresses: !self.without_addresses };
        let work = |session: &mut Session| from_hosts(session, &request, &wishes, &sink);
        let visit = remote::visit("rank-table generate", (&self.cluster, &request), work, |_| ())?;
        tell_findings(&visit.report.findings);
        match (visit.status_if_halted(), visit.outcome) {
            (Some(status), _) => Ok(status),
            (_, Ok(Some(status))) => status,
            _ => Ok(refuse("not every host and device could be read, so no table was written")),
        }
    }

    fn check_offline_flags(&self) -> Result<(), InputError> {
        let flags = &self.cluster;
        let names_hosts = !flags.hosts.is_empty() || flags.hostfile.is_some();
        let unused = [
            ("--hosts or --hostfile", names_hosts && self.sink.distribute.is_none()),
            ("--rank-table", flags.rank_table.is_some()),
            ("--exclude", !flags.exclude.is_empty()),
            ("--ranks-per-host", flags.ranks_per_host.is_some()),
            ("--iface", !flags.iface.is_empty()),
            ("--ip", flags.ip.is_some()),
            ("--without-addresses", self.without_addresses),
        ];
        let cause = "it does not go with a --config that lists servers";
        unused.iter().find(|it| it.1).map_or(Ok(()), |(flag, _)| Err(InputError::new(flag, cause)))
    }
}

/// `None` if a host or device is missing.
fn from_hosts(
    session: &mut Session,
    request: &Request,
    wishes: &Wishes,
    sink: &Sink,
) -> Result<Option<Result<Status, Error>>, Halt> {
    let censuses = session.read_npus()?;
    let hosts = session.gather(&censuses);
    let (table, findings) = generate(&hosts, wishes);
    tell_findings(&findings);
    if hosts.len() < censuses.len() || findings.iter().any(|it| it.severity == Severity::Error) {
        return Ok(None);
    }
    let chip = hosts.iter().map(|host| host.census.chip).find(|&chip| chip != Chip::Unknown);
    Ok(Some(match finish(table, wishes.form, chip, sink) {
        Ok(Some(table)) => sink.deliver_in(&table, session, request)?,
        Ok(None) => Ok(Status::Fault),
        Err(error) => Err(error.into()),
    }))
}

/// Without a `form`, it is the one that keeps all the data.
pub fn finish(
    mut table: Table,
    form: Option<Form>,
    chip: Option<Chip>,
    sink: &Sink,
) -> Result<Option<Approved>, InputError> {
    let form = form.unwrap_or(table.plain_form());
    let written =
        table.write(form).map_err(|cause| InputError::new("cannot make the table", cause))?;
    table.notes.iter().for_each(|text| note(text));
    sink.approve(&written, Some(form), chip)
}
