//! The host file that `--good-hosts` writes.

use std::collections::HashSet;
use std::path::Path;

use super::output::claim;
use crate::cluster::Target;
use crate::destination::Destination;
use crate::hostlist::Host;
use crate::input::InputError;

pub struct GoodHosts(Destination);

impl GoodHosts {
    pub fn prepare(path: &Path, inputs: &[&Path]) -> Result<Self, InputError> {
        claim(path, inputs).map(Self)
    }

    /// In Open MPI's form, with whatever the user said about reaching each host.
    pub fn write(self, targets: &[Target], good: &[String]) -> Result<(), InputError> {
        let line = |Host { name, user, port, ranks }: &Host| {
            let user = user.as_ref().map_or(String::new(), |user| format!("{user}@"));
            let slots = ranks.map_or(String::new(), |ranks| format!(" slots={ranks}"));
            let port = port.map_or(String::new(), |port| format!(" port={port}"));
            format!("{user}{name}{slots}{port}\n")
        };
        let good: HashSet<&String> = good.iter().collect();
        let text: String = targets
            .iter()
            .map(|target| &target.host)
            .filter(|host| good.contains(&host.name))
            .map(line)
            .collect();
        self.0
            .write(text.as_bytes())
            .map_err(|error| InputError::new(self.0.path().display(), error))
    }
}
