//! Which objects exist, with their metadata.

use std::collections::HashMap;

use crate::cluster::{ApiError, Catalog, Client, Collection, concurrently};
use crate::object::manifest::{Meta, ObjectId};

/// Below this many objects in a collection, reading each costs less than listing everybody's.
const LIST_FROM: usize = 24;

pub(super) type Presence = Result<Option<Meta>, ApiError>;

/// One answer for each object asked about, which is read at the given version if that is served.
pub(super) async fn read(client: &Client, catalog: &Catalog, asked: &[(&ObjectId, Option<&str>)]) -> Vec<Presence> {
    let mut answers: Vec<Presence> = asked.iter().map(|_| Ok(None)).collect();
    let mut groups: HashMap<Collection, Vec<usize>> = HashMap::new();
    for (index, (id, version)) in asked.iter().enumerate() {
        match catalog.find(&id.group_kind()) {
            Ok(Some(served)) => {
                let version = version.filter(|version| served.serves(version)).unwrap_or(&served.versions[0]);
                groups.entry(served.collection_at(version, &id.namespace)).or_default().push(index);
            }
            Ok(None) => {}
            Err(error) => answers[index] = Err(error),
        }
    }
    let read = concurrently(&groups, async |(collection, indices)| {
        let names: Vec<_> = indices.iter().map(|index| asked[*index].0.name.as_str()).collect();
        indices.iter().zip(read_named(client, collection, &names).await)
    });
    read.await.into_iter().flatten().for_each(|(index, answer)| answers[*index] = answer);
    answers
}

async fn read_named(client: &Client, collection: &Collection, names: &[&str]) -> Vec<Presence> {
    if names.len() >= LIST_FROM
        && let Ok(listed) = client.list_meta(collection).await
    {
        let mut by_name: HashMap<_, _> = listed.into_iter().map(|meta| (meta.name.clone(), meta)).collect();
        return names.iter().map(|name| Ok(by_name.remove(*name))).collect();
    }
    concurrently(names, async |name| client.meta(&collection.named(name)).await).await
}
