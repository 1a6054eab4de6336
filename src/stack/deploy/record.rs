//! The ConfigMap that lists a stack's releases, and carries its lock. See docs/formats.md.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::{Client, Collection};
use crate::object::manifest::{ObjectId, ReleaseId, text};
use crate::release::records::LockHolder;
use crate::stack::file::Stack;
use crate::stack::release::{Kind, Release};

const LABEL: &str = "waybill.dev/stack";
const FORMAT: u32 = 1;

/// A release as its stack lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub namespace: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    /// The keys of the releases that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
}

impl Listed {
    /// The entries of a stack file.
    pub fn all_in(stack: &Stack) -> Vec<Self> {
        let listed = stack.entries.iter().map(|entry| {
            let Release { name, namespace, cluster: context, labels, .. } = entry.release.clone();
            let needs = entry.needs.iter().map(|index| stack.entries[*index].release.to_string()).collect();
            Self { name, namespace, context, labels: serde_json::from_value(labels).unwrap_or_default(), needs }
        });
        listed.collect()
    }

    pub fn release(&self) -> Release {
        let Self { name, namespace, context: cluster, labels, .. } = self.clone();
        Release { kind: Kind::Release, namespace, name, cluster, labels: json!(labels) }
    }

    /// `[CONTEXT/]NAMESPACE/NAME`.
    pub fn key(&self) -> String {
        self.release().to_string()
    }

    pub fn owner(&self) -> Result<ReleaseId> {
        ReleaseId::new(&self.name, &self.namespace)
    }
}

/// What is stored of a stack.
#[derive(Clone, Default, PartialEq)]
pub struct Record {
    /// By key.
    pub releases: BTreeMap<String, Listed>,
    /// Whether the stack file's template was given values.
    pub has_values: bool,
}

/// A record as it was read. If there is none, it is empty.
#[derive(Default)]
pub struct Stored {
    pub record: Record,
    pub version: String,
    /// Who has taken the lock and not given it up, even if it has run out.
    pub holder: Option<LockHolder>,
}

/// No release's inventory has such a name.
pub fn id(stack: &ReleaseId) -> ObjectId {
    ObjectId::new("", "ConfigMap", stack.namespace(), &format!("stack.waybill.{}", stack.name()))
}

impl Stored {
    pub async fn read(client: &Client, stack: &ReleaseId) -> Result<Self> {
        let id = id(stack);
        let stored = client.get::<Value>(&Collection::core("configmaps", &id.namespace).named(&id.name)).await;
        let Some(stored) = stored.with_context(|| format!("reading {id}"))? else { return Ok(Self::default()) };
        let version = text(&stored["metadata"]["resourceVersion"]).into();
        Ok(Self { record: Record::decode(&stored)?, version, holder: LockHolder::of(&stored) })
    }
}

impl Record {
    /// The ConfigMap, which also serves as a merge patch.
    pub fn encode(&self, stack: &ReleaseId) -> Value {
        let releases = String::from_iter(self.releases.values().map(|release| format!("{}\n", json!(release))));
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": id(stack).name, "labels": {LABEL: stack.name()}},
            "data": {"format": FORMAT.to_string(), "hasValues": self.has_values.to_string(), "releases": releases},
        })
    }

    fn decode(stored: &Value) -> Result<Self> {
        let (metadata, data) = (&stored["metadata"], &stored["data"]);
        let id = ObjectId::new("", "ConfigMap", text(&metadata["namespace"]), text(&metadata["name"]));
        let format: u32 =
            text(&data["format"]).parse().ok().with_context(|| format!("{id} is not the record of a stack"))?;
        ensure!(format <= FORMAT, "{id} has format {format}, which needs a newer waybill");
        let releases =
            text(&data["releases"]).lines().map(|line| serde_json::from_str(line).map(|it: Listed| (it.key(), it)));
        let releases = releases.collect::<Result<_, _>>().with_context(|| format!("{id} is damaged"))?;
        Ok(Self { releases, has_values: data["hasValues"] == "true" })
    }

    /// The releases that the other stacks of a cluster list, each with its stack.
    pub async fn of_others(client: &Client, own: &ReleaseId) -> Result<Vec<(String, Listed)>> {
        let own = id(own);
        let is_other = |it: &Value| it["metadata"]["namespace"] != own.namespace || it["metadata"]["name"] != own.name;
        let all = client
            .scan(&Collection::core("configmaps", ""), LABEL, |stored: Value| Some(stored).filter(is_other))
            .await;
        let mut listed = Vec::new();
        for stored in all.context("listing the other stacks, which may have these releases too")? {
            let stack =
                format!("{}/{}", text(&stored["metadata"]["namespace"]), text(&stored["metadata"]["labels"][LABEL]));
            listed.extend(Self::decode(&stored)?.releases.into_values().map(|release| (stack.clone(), release)));
        }
        Ok(listed)
    }
}
