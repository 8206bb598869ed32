//! Several tables as one.

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::table::{Fields, Server, Table};

/// Servers keep the order of their tables. Parts of one server, or of one super pod, are joined.
pub fn merge(tables: Vec<Table>) -> Result<Table, String> {
    let (mut whole, mut servers) = (Table::default(), IndexMap::<String, Server>::new());
    for table in tables {
        let mut differing = absorb(&mut whole.fields, table.fields);
        for (id, fields) in table.pod_fields {
            if whole.pod_fields.contains_key(&id) {
                whole
                    .notes
                    .push(format!("super pod '{id}' is in several tables, and is taken for one"));
            }
            differing.extend(absorb(whole.pod_fields.entry(id).or_default(), fields));
        }
        let kept = |key| format!("the tables differ in {key}, and the first one's is kept");
        whole.notes.extend(differing.into_iter().map(kept));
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
    whole.notes = itertools::Itertools::unique(whole.notes.into_iter()).collect();
    whole.renumber();
    Ok(whole)
}

/// Gives the keys in which the two differ.
fn absorb(first: &mut Fields, second: Fields) -> Vec<String> {
    let differs = |(key, value): (String, serde_json::Value)| {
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
        "the server '{}' is in several tables, {cause}; if those are different hosts, give each its own server_id",
        first.id
    ))
}
