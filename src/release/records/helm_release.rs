//! A revision in the form in which Helm stores and prints a release.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::{History, Revision, RevisionStatus, Summary};
use crate::object::manifest::{Cleanup, Hook, MANAGED_BY_LABEL, Object, ReleaseId};
use crate::package::{export, values};
use crate::syntax::yaml;

/// What a Secret holds.
const LARGEST_RECORD: usize = 1 << 20;

/// One revision of a release, for Helm and for the scripts that read its JSON.
pub struct HelmRelease<'a> {
    /// The release.
    pub owner: &'a ReleaseId,
    /// Its revisions.
    pub history: &'a History,
    /// The one in question.
    pub summary: &'a Summary,
}

impl HelmRelease<'_> {
    /// The revision's status in Helm's words.
    pub fn status(&self) -> &'static str {
        let current = self.history.last_deployed().map(|deployed| deployed.number);
        match self.summary.ending {
            RevisionStatus::Deployed if current == Some(self.summary.number) => "deployed",
            RevisionStatus::Deployed => "superseded",
            RevisionStatus::Failed => "failed",
            RevisionStatus::Pending if current.is_none() => "pending-install",
            RevisionStatus::Pending if self.summary.restores.is_some() => "pending-rollback",
            RevisionStatus::Pending => "pending-upgrade",
        }
    }

    /// The field `info`.
    pub fn info(&self, notes: &str) -> Value {
        let first = self.history.summaries.first().unwrap_or(self.summary);
        let time = |summary: &Summary| Some(summary.created.clone()).filter(|time| !time.is_empty());
        json!({
            "first_deployed": time(first),
            "last_deployed": time(self.summary),
            "description": self.summary.description,
            "status": self.status(),
            "notes": notes,
        })
    }

    /// The whole release. It has no templates, which Helm needs only for the chart that it is given.
    pub fn to_json(&self, revision: &Revision) -> Value {
        let (origin, or) =
            (&revision.origin, |text: &'_ str, other: &str| if text.is_empty() { other } else { text }.to_owned());
        // Helm deletes what leaves its manifest, and it never puts the files under `crds/` there.
        let objects = revision.set.objects.iter().map(|object| self.unmarked(object));
        let (crds, objects): (Vec<_>, Vec<_>) = objects.partition(is_from_crds_folder);
        let file = |crd: &Object| {
            let name = format!("crds/{}-{}.yaml", crd.id.kind, crd.id.name);
            json!({"name": name, "data": BASE64_STANDARD.encode(yaml::to_string(&crd.body))})
        };
        json!({
            "name": self.owner.name(),
            "namespace": self.owner.namespace(),
            "version": revision.number,
            "info": self.info(&revision.notes),
            "chart": {
                "metadata": {
                    "apiVersion": "v2",
                    "name": or(&origin.chart, self.owner.name()),
                    "version": or(&origin.version, "0.0.0"),
                    "appVersion": origin.app_version,
                },
                "values": revision.computed.as_object(),
                "files": Value::from_iter(crds.iter().map(file)),
            },
            "config": values::Value::from(revision.given.clone()).to_json(),
            "manifest": export::to_yaml(&objects),
            "hooks": Value::from_iter(revision.set.hooks.iter().map(|hook| self.hook(hook))),
            "apply_method": "ssa",
        })
    }

    /// The Secret in which Helm looks for the revision.
    pub fn to_secret(&self, revision: &Revision, labels: &BTreeMap<String, Option<String>>) -> Result<Value> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer.write_all(self.to_json(revision).to_string().as_bytes())?;
        let (record, name, number) = (BASE64_STANDARD.encode(packer.finish()?), self.owner.name(), revision.number);
        ensure!(
            record.len() <= LARGEST_RECORD,
            "revision {number} is too large for the one Secret that Helm keeps it in"
        );
        let mut labels = json!(labels);
        for (key, value) in
            [("owner", "helm"), ("name", name), ("status", self.status()), ("version", &number.to_string())]
        {
            labels[key] = value.into();
        }
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": {"name": format!("sh.helm.release.v1.{name}.v{number}"), "labels": labels},
            "data": {"release": BASE64_STANDARD.encode(record)},
        }))
    }

    fn hook(&self, hook: &Hook) -> Value {
        let Object { id, source, body, .. } = self.unmarked(&hook.object);
        let policies = Cleanup::ALL.into_iter().filter(|policy| hook.asks_for(*policy)).map(Cleanup::name);
        json!({
            "name": id.name,
            "kind": id.kind,
            "path": *source,
            "manifest": yaml::to_string(&body),
            "events": hook.events,
            "weight": hook.weight(),
            "delete_policies": Value::from_iter(policies),
        })
    }

    /// An object without the labels that waybill added.
    fn unmarked(&self, object: &Object) -> Object {
        let (mut object, own) = (object.clone(), self.owner.label(&object.id).0);
        if let Some(labels) = object.body["metadata"]["labels"].as_object_mut() {
            labels.retain(|key, value| key != own && !(key == MANAGED_BY_LABEL && value == "waybill"));
        }
        object
    }
}

/// Whether an object comes from `crds/` of a chart or a subchart. Its source is then `CHART[/charts/NAME...]/crds/FILE`.
pub fn is_from_crds_folder(object: &Object) -> bool {
    object.source.split('/').skip(1).step_by(2).find(|folder| *folder != "charts") == Some("crds")
}
