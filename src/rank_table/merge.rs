//! Several tables as one.

use std::collections::HashMap;

use indexmap::IndexMap;
use indexmap::map::Entry;
use itertools::Itertools;
use serde_json::Value;

use super::key::Key;
use super::table::{Fields, Server, Table};

/// Servers keep the order of their tables. Parts of one server, or of one super pod, are joined.
pub fn merge(tables: Vec<Table>) -> Result<Table, String> {
    let (mut whole, mut servers) = (Table::default(), IndexMap::<String, Server>::new());
    for table in tables {
        whole.was_v12 |= table.was_v12;
        whole.notes.extend(table.notes);
        let mut differing = absorb(&mut whole.fields, table.fields);
        for (id, fields) in table.pod_fields {
            if whole.pod_fields.contains_key(&id) {
                whole
                    .notes
                    .push(format!("super pod '{id}' is in several tables, and is taken for one"));
            }
            differing.extend(absorb(whole.pod_fields.entry(id).or_default(), fields));
        }
        for (id, fields) in table.member_fields {
            differing.extend(absorb(whole.member_fields.entry(id).or_default(), fields));
        }
        whole.notes.extend(differing.into_iter().map(first_is_kept));
        for server in table.servers {
            match servers.entry(server.id.clone()) {
                Entry::Vacant(place) => drop(place.insert(server)),
                Entry::Occupied(first) => {
                    whole.notes.push(format!(
                        "server '{}' is in several tables, and is taken for one",
                        server.id
                    ));
                    join(first.into_mut(), server)?;
                }
            }
        }
    }
    whole.servers = servers.into_values().collect();
    whole.notes = whole.notes.into_iter().unique().collect();
    whole.renumber();
    Ok(whole)
}

/// The same for version 2.0, which has ranks and no servers. Gives notes with the table.
pub fn merge_ranks(tables: Vec<Fields>) -> Result<(Value, Vec<String>), String> {
    let [count, list, rank_id] = [Key::RankCount, Key::RankList, Key::RankId].map(Key::name);
    let (mut whole, mut differing, mut ranks) = (Fields::new(), Vec::new(), Vec::new());
    let mut holders = HashMap::new();
    for (number, mut table) in tables.into_iter().enumerate() {
        // Their keys keep their places.
        table.insert(count.into(), Value::Null);
        let Some(Value::Array(mut own)) = table.insert(list.into(), Value::Null) else { continue };
        own.sort_by_key(|rank| rank[rank_id].as_u64());
        for (network, id) in own.iter().filter_map(seat) {
            if *holders.entry((network.clone(), id)).or_insert(number) != number {
                return Err(format!(
                    "local_id {id} of '{network}' is in several tables; if those are different devices, give each server its own net_instance_id in layer 0"
                ));
            }
        }
        ranks.extend(own);
        differing.extend(absorb(&mut whole, table));
    }
    for (number, rank) in ranks.iter_mut().filter_map(Value::as_object_mut).enumerate() {
        rank.insert(rank_id.into(), number.into());
    }
    whole.insert(count.into(), ranks.len().into());
    whole.insert(list.into(), ranks.into());
    Ok((whole.into(), differing.into_iter().unique().map(first_is_kept).collect()))
}

/// Which device a rank of version 2.0 is: its layer 0 network, and its place in that.
fn seat(rank: &Value) -> Option<(String, u64)> {
    let level = Some(&rank[Key::LevelList.name()][0]).filter(|it| it[Key::NetLayer.name()] == 0)?;
    Some((level[Key::NetInstanceId.name()].as_str()?.into(), rank[Key::LocalId.name()].as_u64()?))
}

fn first_is_kept(key: String) -> String {
    format!("the tables differ in {key}, and the first one's is kept")
}

/// Gives the keys in which the two differ.
fn absorb(first: &mut Fields, second: Fields) -> Vec<String> {
    let differs = |(key, value): (String, Value)| {
        (*first.entry(&key).or_insert_with(|| value.clone()) != value).then_some(key)
    };
    second.into_iter().filter_map(differs).collect()
}

fn join(first: &mut Server, second: Server) -> Result<(), String> {
    let pod = (first.pod != second.pod).then(|| "super pod".to_owned());
    let differing = absorb(&mut first.fields, second.fields).into_iter().chain(pod).next();
    let is_repeat = |id: &u32| first.devices.iter().any(|device| device.id == *id);
    let cause = match (differing, second.devices.iter().map(|device| device.id).find(is_repeat)) {
        (Some(key), _) => format!("with a different {key}"),
        (_, Some(id)) => format!("each time with device {id}"),
        _ => {
            first.devices.extend(second.devices);
            return Ok(());
        }
    };
    Err(format!(
        "the server '{}' is listed more than once, {cause}; if those are different hosts, give each its own server_id",
        first.id
    ))
}
