//! `waybill orphans`.

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::connection::Connection;
use super::output::{Format, plain, table, warn_of};
use crate::object::manifest::{ObjectId, ReleaseId};
use crate::release::orphans::{self, Leftovers, Provenance, Unclaimed};
use crate::words::{count, shell_word};

#[derive(Args)]
pub(super) struct Orphans {
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
struct Report {
    crds: Vec<Crd>,
    releases: Vec<Release>,
}

#[derive(Serialize)]
struct Crd {
    name: String,
    versions: Vec<String>,
    stored_versions: Vec<String>,
    resources: Option<usize>,
    origin: String,
    adopt: String,
    remove: String,
}

#[derive(Serialize)]
struct Release {
    name: String,
    namespace: String,
    uninstalled: bool,
    objects: Vec<ObjectId>,
    adopt: String,
    remove: String,
}

impl Orphans {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let mut found = connection.with_client(orphans::find)?;
        found.warnings.extend(found.crds.iter().filter_map(|crd| {
            Some(format!("cannot count the resources of {}: {}", crd.name, crd.resources.as_ref().err()?))
        }));
        warn_of(&found.warnings);
        let report = Report {
            crds: found.crds.into_iter().map(|crd| Crd::new(crd, connection)).collect(),
            releases: found.leftovers.into_iter().map(|leftovers| Release::new(leftovers, connection)).collect(),
        };
        self.output.print(&report, || report.text())
    }
}

impl Report {
    fn text(&self) -> String {
        if self.crds.is_empty() && self.releases.is_empty() {
            return "Every CRD is claimed, and no release has left anything.\n".into();
        }
        let cells = |crd: &Crd| {
            let resources = crd.resources.map_or("unknown".into(), |number| number.to_string());
            [crd.name.clone(), crd.versions.join(","), crd.stored_versions.join(","), resources, crd.origin.clone()]
        };
        let heading = ["UNCLAIMED CRD", "VERSIONS", "STORED", "RESOURCES", "ORIGIN"];
        let overview = (!self.crds.is_empty()).then(|| table(heading, self.crds.iter().map(cells)));
        let advice = self.crds.iter().map(Crd::text).chain(self.releases.iter().map(Release::text));
        overview.into_iter().chain(advice.map(|text| plain(&text))).collect::<Vec<_>>().join("\n")
    }
}

impl Crd {
    fn new(Unclaimed { name, versions, stored_versions, resources, provenance }: Unclaimed, to: &Connection) -> Self {
        let (adopt, remove) = match &provenance {
            Provenance::KeptBy(owner) => (reinstall(owner, to), to.waybill_on("uninstall", owner) + " --with-crds"),
            _ => (to.waybill("apply NAME PACKAGE"), to.kubectl(&format!("delete crd {}", shell_word(&name)))),
        };
        let origin = match provenance {
            Provenance::KeptBy(owner) => format!("kept by uninstalled release {}/{}", owner.namespace(), owner.name()),
            Provenance::HelmRelease(release) => format!("left by Helm release {release}"),
            Provenance::HelmFolder => "created by Helm; no record lists it, but a chart may still use it".into(),
            Provenance::Other(Some(manager)) => format!("written by {manager}"),
            Provenance::Other(None) => "unknown".into(),
        };
        Self { name, versions, stored_versions, resources: resources.ok(), origin, adopt, remove }
    }

    fn text(&self) -> String {
        let stake = match self.resources {
            Some(0) => String::new(),
            Some(number) => format!("   # {} would go with it", count(number, "resource")),
            None => "   # any resources would go with it".into(),
        };
        format!("{}\n  adopt:  {}\n  remove: {}{stake}\n", self.name, self.adopt, self.remove)
    }
}

impl Release {
    fn new(Leftovers { owner, mut objects, claims, is_uninstalled }: Leftovers, to: &Connection) -> Self {
        let needed = [
            (" --with-crds", objects.iter().any(ObjectId::is_crd)),
            (" --with-volumes", claims.is_empty() && objects.iter().any(ObjectId::is_storage)),
            (" --with-volumes=all", !claims.is_empty()),
            (" --with-namespaces", objects.iter().any(ObjectId::is_namespace)),
        ];
        let flags: String = needed.into_iter().filter_map(|(flag, needed)| needed.then_some(flag)).collect();
        let adopt = reinstall(&owner, to);
        let remove =
            if is_uninstalled { to.waybill_on("uninstall", &owner) } else { format!("{adopt} --prune") } + &flags;
        objects.extend(claims);
        let (name, namespace) = (owner.name().into(), owner.namespace().into());
        Self { name, namespace, uninstalled: is_uninstalled, objects, adopt, remove }
    }

    fn text(&self) -> String {
        let Self { name, namespace, uninstalled, objects, adopt, remove } = self;
        let release = if *uninstalled { "Uninstalled release" } else { "Release" };
        let lines: String = objects.iter().map(|id| format!("  {id}\n")).collect();
        let left = count(objects.len(), "object");
        format!("{release} {namespace}/{name} left {left}\n{lines}  adopt:  {adopt}\n  remove: {remove}\n")
    }
}

fn reinstall(owner: &ReleaseId, to: &Connection) -> String {
    to.waybill(&format!("apply {} PACKAGE -n {}", owner.name(), owner.namespace()))
}
