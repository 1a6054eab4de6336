//! The list of a release's objects, and its stored form. See docs/formats.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::object::manifest::{MANAGED_BY_LABEL, Meta, ObjectId, ReleaseId, text};

const FORMAT: u32 = 1;
/// The keys whose values grow with the release.
pub(super) const LISTS: [&str; 7] = ["objects", "dropped", "hooks", "claims", "claimUids", "restarts", "seals"];
pub(super) const RELEASE_LABEL: &str = "waybill.dev/inventory";

/// How the last run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The cluster was brought to the rendered set.
    #[default]
    Deployed,
    /// An apply is under way, or was killed.
    Applying,
    /// An uninstall is under way, or was killed.
    Uninstalling,
    /// A run stopped at an error.
    Failed,
    /// Only objects that the uninstall kept are left.
    Uninstalled,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(text(&json!(self)))
    }
}

/// What a release was rendered from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// The name in `Chart.yaml`, or empty if there is none.
    pub chart: String,
    /// The chart's version.
    pub version: String,
    /// The version of the software that the chart installs.
    pub app_version: String,
    /// Whether the user gave any values.
    pub has_values: bool,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.chart, if self.version.is_empty() { "" } else { "-" }, self.version)
    }
}

/// Everything that a release may have in the cluster. It holds references only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    /// The rendered set.
    pub objects: BTreeSet<ObjectId>,
    /// Objects that left the set and were not deleted.
    pub dropped: BTreeSet<ObjectId>,
    /// The objects of hooks, which may or may not exist.
    pub hooks: BTreeSet<ObjectId>,
    /// The claims that deleted StatefulSets left behind. The release does not own them.
    pub claims: BTreeSet<ObjectId>,
    /// The uids of the `claims` that the StatefulSets made themselves.
    pub claim_uids: BTreeSet<String>,
    /// The number of the newest revision.
    pub revision: u32,
    /// Workloads that a run has yet to restart. Once their configuration is written, nothing else would show that.
    pub restarts: BTreeSet<ObjectId>,
    /// The seals (see `seal.rs`) of the objects that matched the render when a run last ended.
    pub seals: BTreeSet<String>,
    /// Until an adoption ends, the uid of the Helm record that it takes over.
    pub adopting: Option<String>,
    /// What the set was rendered from.
    pub origin: Origin,
    /// How the last run ended.
    pub status: Status,
    /// The user's labels, which are the ConfigMap's own. `None` removes one that is stored.
    pub labels: BTreeMap<String, Option<String>>,
}

impl Inventory {
    /// The rendered objects, the dropped ones and those of hooks.
    pub fn all(&self) -> impl Iterator<Item = &ObjectId> {
        self.objects.iter().chain(&self.dropped).chain(&self.hooks)
    }

    /// The inventory as a ConfigMap. Every key is present, so the result also serves as a merge patch.
    pub(super) fn encode(&self, owner: &ReleaseId) -> Value {
        let joined = |parts: BTreeSet<String>| Vec::from_iter(parts).join(",");
        let lines = |all: &BTreeSet<String>| all.iter().flat_map(|line| [line, "\n"]).collect::<String>();
        let elsewhere = self.all().map(|id| &id.namespace).filter(|ns| !ns.is_empty() && *ns != owner.namespace());
        let mut config_map = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": owner.inventory_id().name,
                "labels": {
                    MANAGED_BY_LABEL: "waybill",
                    RELEASE_LABEL: owner.name(),
                    "applyset.kubernetes.io/id": owner.applyset(),
                },
                "annotations": {
                    "applyset.kubernetes.io/tooling": concat!("waybill/v", env!("CARGO_PKG_VERSION")),
                    "applyset.kubernetes.io/contains-group-kinds":
                        joined(self.all().map(|id| id.group_kind().to_string()).collect()),
                    "applyset.kubernetes.io/additional-namespaces": joined(elsewhere.cloned().collect()),
                },
            },
            "data": {
                "format": FORMAT.to_string(),
                "status": self.status,
                "chart": self.origin.chart,
                "version": self.origin.version,
                "appVersion": self.origin.app_version,
                "hasValues": self.origin.has_values.to_string(),
                "objects": encode_ids(&self.objects),
                "dropped": encode_ids(&self.dropped),
                "hooks": encode_ids(&self.hooks),
                "claims": encode_ids(&self.claims),
                "claimUids": lines(&self.claim_uids),
                "revision": self.revision.to_string(),
                "adopting": self.adopting.as_deref().unwrap_or_default(),
                "restarts": encode_ids(&self.restarts),
                "seals": lines(&self.seals),
            },
        });
        self.labels.iter().for_each(|(key, value)| config_map["metadata"]["labels"][key] = json!(value));
        config_map
    }

    pub(super) fn decode(config_map: &Value) -> Result<Self> {
        let data = &config_map["data"];
        ensure!(config_map["metadata"]["labels"][RELEASE_LABEL].is_string(), "it has no {RELEASE_LABEL} label");
        match text(&data["format"]).parse::<u32>() {
            Ok(FORMAT) => {}
            Ok(newer) if newer > FORMAT => bail!("it has format {newer}, which needs a newer waybill"),
            _ => bail!("its \"format\" key is not a format version"),
        }
        Ok(Self {
            objects: decode_ids(data, "objects")?,
            dropped: decode_ids(data, "dropped")?,
            hooks: decode_ids(data, "hooks")?,
            claims: data.get("claims").map(|_| decode_ids(data, "claims")).transpose()?.unwrap_or_default(),
            claim_uids: text(&data["claimUids"]).lines().map(String::from).collect(),
            revision: text(&data["revision"]).parse().ok().context("its \"revision\" key is not a number")?,
            restarts: decode_ids(data, "restarts")?,
            seals: text(&data["seals"]).lines().map(String::from).collect(),
            labels: (Meta::of(config_map).labels.into_iter())
                .filter_map(|(key, value)| (!is_reserved_label(&key)).then_some((key, Some(value))))
                .collect(),
            adopting: data["adopting"].as_str().filter(|uid| !uid.is_empty()).map(String::from),
            origin: Origin {
                chart: text(&data["chart"]).into(),
                version: text(&data["version"]).into(),
                app_version: text(&data["appVersion"]).into(),
                has_values: data["hasValues"] != "false",
            },
            status: Status::deserialize(&data["status"]).ok().context("its \"status\" key is not a status")?,
        })
    }
}

/// Whether waybill or Helm sets this label on its records, so that a user cannot.
pub fn is_reserved_label(key: &str) -> bool {
    ["name", "owner", "status", "version", "createdAt", "modifiedAt", MANAGED_BY_LABEL].contains(&key)
        || key.starts_with("waybill.dev/")
        || key.starts_with("applyset.kubernetes.io/")
}

fn encode_ids(ids: &BTreeSet<ObjectId>) -> String {
    ids.iter().map(|id| format!("{}/{}/{}\n", id.group_kind(), id.namespace, id.name)).collect()
}

fn decode_ids(data: &Value, key: &str) -> Result<BTreeSet<ObjectId>> {
    let lines = data[key].as_str().with_context(|| format!("it has no {key:?} key"))?.lines();
    let decode = |line: &str| match line.split('/').collect::<Vec<_>>()[..] {
        [kind, namespace, name] if !kind.is_empty() && !matches!(name, "" | "." | "..") => {
            let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
            Ok(ObjectId::new(group, kind, namespace, name))
        }
        _ => bail!("the line {line:?} under {key:?} is not KIND.GROUP/NAMESPACE/NAME"),
    };
    lines.filter(|line| !line.is_empty()).map(decode).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn ids() -> impl Strategy<Value = BTreeSet<ObjectId>> {
        let parts =
            ("([a-z]{1,5}(\\.[a-z]{1,5}){0,2})?", "[A-Z][a-zA-Z]{0,8}", "[a-z-]{0,6}", "[a-z][a-z:. é,=-]{0,12}");
        prop::collection::btree_set(parts.prop_map(|(g, k, ns, n)| ObjectId::new(&g, &k, &ns, &n)), 0..8)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn reads_back_what_it_stores(objects in ids(), dropped in ids(), chart in ".*", has_values: bool) {
            let origin = Origin { chart, has_values, ..Origin::default() };
            let (hooks, restarts, seals) = (objects.clone(), dropped.clone(), ["a+b/".into()].into());
            let (status, adopting) = (Status::Failed, has_values.then(|| "uid".into()));
            let inventory = Inventory { labels: [("team".into(), Some("a".into()))].into(), claim_uids: ["a-1".into()].into(), claims: hooks.clone(), hooks, revision: 3, objects, restarts, seals, dropped, adopting, origin, status };
            let stored = inventory.encode(&ReleaseId::new("demo", "shop").unwrap());
            prop_assert_eq!(Inventory::decode(&stored).unwrap(), inventory);
        }
    }

    #[test]
    fn refuses_a_newer_format() {
        let mut stored = Inventory::default().encode(&ReleaseId::new("demo", "shop").unwrap());
        stored["data"]["format"] = "2".into();
        assert!(Inventory::decode(&stored).unwrap_err().to_string().contains("newer waybill"));
    }
}
