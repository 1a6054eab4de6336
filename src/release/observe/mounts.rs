//! Which pods and workloads mount a claim. This is checked before deleting a claim that a StatefulSet made.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::cluster::{ApiError, Client, Collection};
use crate::object::manifest::{GroupKind, Meta, ObjectId, items, text};

/// The claims that a pod or a workload mounts.
pub struct Mounts {
    /// The pod or the workload.
    pub id: ObjectId,
    names: Vec<String>,
    /// For a StatefulSet, the names of the claims that it makes, without their ordinals.
    stems: Vec<String>,
}

impl Mounts {
    /// Reads the mounted claims from an object of any kind.
    pub fn of(id: &ObjectId, body: &Value) -> Self {
        let spec = &body["spec"];
        let pods = [spec, &spec["template"]["spec"], &spec["jobTemplate"]["spec"]["template"]["spec"]];
        let volumes = pods.into_iter().flat_map(|pod| items(&pod["volumes"]));
        let names = volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
        let templates = items(&spec["volumeClaimTemplates"]).iter().filter(|_| id.is("apps", "StatefulSet"));
        let stems = templates.map(|template| format!("{}-{}", text(&template["metadata"]["name"]), id.name));
        Self { id: id.clone(), names: names.map(String::from).collect(), stems: stems.collect() }
    }

    /// The mounted claims' names and the stems of a StatefulSet's claims, each with its namespace.
    pub fn keys(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names.iter().chain(&self.stems).map(|name| (self.id.namespace.as_str(), name.as_str()))
    }

    /// The stems (`TEMPLATE-STATEFULSET`) of the claims that a StatefulSet makes, each with its namespace.
    pub fn stems(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys().skip(self.names.len())
    }
}

/// A claim's namespace, and its name without the ordinal that a StatefulSet adds.
pub fn stem(claim: &ObjectId) -> Option<(&str, &str)> {
    let (stem, ordinal) = claim.name.rsplit_once('-')?;
    ordinal.parse::<u32>().is_ok().then_some((&claim.namespace, stem))
}

/// The live pods and workloads in these namespaces that mount any claim.
pub(super) async fn read(client: &Client, namespaces: &BTreeSet<&str>) -> Result<Vec<(Mounts, Meta)>, ApiError> {
    let kinds = [
        ("", "Pod"),
        ("apps", "StatefulSet"),
        ("apps", "Deployment"),
        ("apps", "DaemonSet"),
        ("batch", "Job"),
        ("batch", "CronJob"),
    ];
    let lists = namespaces.iter().flat_map(|namespace| kinds.map(|kind| (namespace, kind)));
    let lists = crate::cluster::concurrently(lists, async |(namespace, (group, kind))| {
        let keep = |body: Value| {
            let meta = Meta::of(&body);
            let mounts = Mounts::of(&meta.id(&GroupKind::new(group, kind)), &body);
            (mounts.keys().count() > 0).then_some((mounts, meta))
        };
        client.scan(&Collection::new(group, "v1", &format!("{}s", kind.to_lowercase()), namespace), "", keep).await
    });
    Ok(lists.await.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}
