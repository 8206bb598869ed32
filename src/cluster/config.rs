//! The YAML config. Its values pass the same checks as the flags of the same names.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::{BackendChoice, LauncherChoice, limits, options, test_options};
use crate::hostlist::{self, Host};
use crate::input::{InputError, read_yaml};
use crate::units::{Bandwidth, IpVersion};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub hosts: Option<List<Entry>>,
    pub hostfile: Option<PathBuf>,
    pub exclude: Option<List<Hosts>>,
    pub backend: Option<BackendChoice>,
    pub launcher: Option<LauncherChoice>,
    #[serde(alias = "launch-command")]
    pub launch_command: Option<LaunchCommand>,
    #[serde(alias = "remote-prefix")]
    pub remote_prefix: Option<Prefix>,
    pub timeout: Option<Timeout>,
    pub ip: Option<Ip>,
    pub streams: Option<Streams>,
    pub tolerance: Option<Tolerance>,
    #[serde(alias = "min-bandwidth")]
    pub min_bandwidth: Option<Rate>,
    #[serde(alias = "max-latency")]
    pub max_latency: Option<Latency>,
    #[serde(alias = "rank-table")]
    pub rank_table: Option<PathBuf>,
    #[serde(alias = "isolate-devices")]
    pub isolate_devices: bool,
    pub lib: Option<String>,
    pub devices: Option<Devices>,
    #[serde(alias = "accept-new-host-keys")]
    pub accept_new_host_keys: bool,
    pub agent: Option<List<PathBuf>>,
    #[serde(alias = "ssh-user", alias = "user")]
    pub ssh_user: Option<User>,
    #[serde(alias = "ssh-port", alias = "port")]
    pub ssh_port: Option<Port>,
    #[serde(alias = "ranks-per-host")]
    pub ranks_per_host: Option<Ranks>,
    pub iface: Option<List<Interfaces>>,
    pub env: Option<Variables>,
    #[serde(alias = "env-script")]
    pub env_script: Option<String>,
}

/// Some hosts, with the settings in which they differ from the rest.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Entry {
    pub name: Hosts,
    #[serde(alias = "ssh-user", alias = "user")]
    pub ssh_user: Option<User>,
    #[serde(alias = "ssh-port", alias = "port")]
    pub ssh_port: Option<Port>,
    pub ranks: Option<Ranks>,
    pub lib: Option<String>,
    pub devices: Option<Devices>,
    /// These two name a group of hosts in a finding.
    pub rack: Option<String>,
    pub switch: Option<String>,
    pub iface: Option<List<Interfaces>>,
    pub env: Option<Variables>,
    #[serde(alias = "env-script")]
    pub env_script: Option<String>,
}

pub type Variables = BTreeMap<Variable, VariableValue>;

impl Config {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        read_yaml(path)
    }
}

/// Declares a value that is read as the text that was typed, and then checked.
macro_rules! checked {
    ($($(#[$attribute:meta])* $name:ident($inner:ty) = $parse:expr;)*) => {$(
        $(#[$attribute])*
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_string(Text($parse)).map(Self)
            }
        }
    )*};
}

checked! {
    #[derive(Default)]
    Hosts(Vec<Host>) = hostlist::parse;
    Timeout(Duration) = options::parse_timeout;
    Ip(IpVersion) = |text| IpVersion::from_str(text, true).map_err(|_| "ip is 4 or 6".to_owned());
    Streams(usize) = test_options::parse_streams;
    Tolerance(f64) = limits::parse_tolerance;
    Rate(Bandwidth) = limits::parse_bandwidth;
    Latency(Duration) = limits::parse_latency;
    Devices(options::Devices) = options::parse_devices;
    LaunchCommand(options::Words) = options::parse_launch_command;
    Prefix(options::Words) = options::parse_words;
    User(String) = hostlist::check_user;
    Port(u16) = hostlist::parse_port;
    Ranks(usize) = hostlist::parse_ranks;
    Interfaces(Vec<String>) = |text| text.split(',').map(options::parse_interface).collect();
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    Variable(String) = options::check_variable;
    VariableValue(String) = |text| match text.contains('\0') {
        true => Err("a variable cannot hold a NUL character".to_owned()),
        false => Ok(text.to_owned()),
    };
}

struct Text<T>(fn(&str) -> Result<T, String>);

impl<T> Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

/// A YAML list, or its only item.
pub struct List<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(
                    "a name (in quotes if it is a number), or a list with '- ' before each item",
                )
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }
        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrSettings;

        impl<'de> Visitor<'de> for NameOrSettings {
            type Value = Entry;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a host name (in quotes if it is a number), or 'name:' with settings")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Entry, E> {
                Ok(Entry {
                    name: Hosts::deserialize(text.into_deserializer())?,
                    ..Entry::default()
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, settings: A) -> Result<Entry, A::Error> {
                Entry::deserialize(MapAccessDeserializer::new(settings))
            }
        }
        deserializer.deserialize_any(NameOrSettings)
    }
}
