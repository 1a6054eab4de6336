//! `waybill render`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::argocd::Application;
use super::connection::Connection;
use super::inputs::Inputs;
use super::offline::Offline;
use super::{naming, output};
use crate::object::manifest::{Object, ObjectId, ReleaseId};
use crate::object::rollout;
use crate::package::export::gitops::{self, Consumer};
use crate::package::export::{self};
use crate::package::render::Context;
use crate::package::render::Digests;
use crate::package::source::File;
use crate::package::values;
use crate::words::count;
use crate::words::with_lines;

#[derive(Args)]
pub(super) struct Render {
    /// The release's name; with --for argocd, the Application's if left out
    #[arg(required_unless_present = "consumer")]
    name: Option<String>,
    /// A chart (folder, .tgz, repo/chart, oci:// or URL), or plain manifests (file, folder, or -) [default: .]
    package: Option<PathBuf>,
    /// Adapt the set to the tool that applies it: argocd or flux
    #[arg(long = "for", value_name = "TOOL", hide_possible_values = true, value_parser = consumer())]
    consumer: Option<Consumer>,
    /// Let that tool prune CRDs, Namespaces and claims
    #[arg(long, requires = "consumer")]
    allow_prune: bool,
    /// Write a file for each object and a kustomization.yaml to this folder, in place of printing
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// Add the release's Namespace if the package has none
    #[arg(long)]
    create_namespace: bool,
    /// Leave out all hooks
    #[arg(long)]
    no_hooks: bool,
    /// Succeed although the package yields no objects
    #[arg(long)]
    allow_empty: bool,
    /// A file of at least 16 random bytes, with which Jinja workloads roll when a Secret changes
    #[arg(long, value_name = "FILE", env = "WAYBILL_DIGEST_KEY_FILE")]
    digest_key_file: Option<PathBuf>,
    #[command(flatten)]
    offline: Offline,
    #[command(flatten)]
    inputs: Inputs,
}

impl Render {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let is_plugin = self.consumer == Some(Consumer::Argocd);
        let application = if is_plugin { Application::from_environment()? } else { Application::default() };
        let name = self.name.as_ref().or(application.name.as_ref()).context("give the release's NAME")?;
        // An Application's name is never a slip for a path.
        let fallback = application.package.as_deref().or(is_plugin.then_some(Path::new(".")));
        let mut loaded = naming::load(&self.inputs, name, self.package.as_deref().or(fallback))?;
        let owner = ReleaseId::new(name, connection.namespace_or(application.namespace.as_deref()))?;
        let capabilities =
            self.offline.capabilities_over(application.kube_version.as_deref(), &application.api_versions)?;
        let key_file = self.digest_key_file.as_deref().map(File::read).transpose()?;
        let key = key_file.as_ref().map(File::bytes).transpose()?;
        ensure!(
            key.is_none_or(|key| key.len() >= 16),
            "the digest key is too short: it needs at least 16 random bytes"
        );
        let digests = key.map_or(Digests::Unkeyed, Digests::Keyed);
        let context = Context { digests, ..Context::offline(&owner, capabilities) };
        ensure!(!loaded.package.is_plain || application.values.is_empty(), "plain manifests take no values");
        values::overlay(&mut loaded.given, application.values);

        let rendering = loaded.render(&context)?;
        let with_calls = (!rendering.trace.calls.is_empty()).then(|| rendering.pieces.clone());
        let (mut set, warnings) = rendering.into_set(&owner, &|_| None)?;
        output::warn_of(&warnings);
        ensure!(
            self.allow_empty || !set.objects.is_empty(),
            "the package yields no objects, and a controller would prune everything\nhelp: pass --allow-empty if that is intended"
        );
        set.hooks.retain(|_| !self.no_hooks);
        let mut varying = with_calls
            .map_or(Ok(Vec::new()), |pieces| crate::package::render::varying(&set, &pieces, &loaded, &context))?;
        let uncovered = if key.is_none() { rollout::needs_key(&set.objects) } else { Vec::new() };
        let warning = |id| format!("{id} will not roll when its Secrets change; pass --digest-key-file to cover them");
        output::warn_of(&Vec::from_iter(uncovered.into_iter().map(warning)));
        self.add_namespace(&mut set.objects, &owner);

        let (objects, left_out) = gitops::adapt(set, self.consumer, self.allow_prune || application.allow_prune);
        varying.retain(|id| !left_out.contains(id));
        warn_of(
            "these objects hold random or time values, and differ on every render",
            &varying,
            "set those values yourself, or use `waybill apply`, which keeps them",
        );
        if self.consumer == Some(Consumer::Flux) {
            warn_of(
                "these hooks are left out, since Flux would run them at once",
                &left_out,
                "run them yourself when they are due",
            );
        }
        self.write(&owner, &objects)?;
        // The process ends here, and freeing a large tree takes as long as printing it.
        std::mem::forget((loaded, objects));
        Ok(())
    }

    fn write(&self, owner: &ReleaseId, objects: &[Object]) -> Result<()> {
        let Some(folder) = &self.output_dir else {
            return output::print_all(export::to_yaml_each(objects)?);
        };
        let removed = export::folder::write(folder, owner, objects)?;
        let (written, removed) = (count(objects.len(), "object"), count(removed, "file"));
        output::tell(&output::plain(&format!("Wrote {written} to {}, and removed {removed}.", folder.display())));
        Ok(())
    }

    fn add_namespace(&self, objects: &mut Vec<Object>, owner: &ReleaseId) {
        let id = ObjectId::of_namespace(owner.namespace());
        if self.create_namespace && !objects.iter().any(|object| object.id == id) {
            let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": id.name}});
            objects.insert(0, Object { id, version: "v1".into(), source: "--create-namespace".into(), body });
        }
    }
}

fn consumer() -> impl TypedValueParser<Value = Consumer> {
    PossibleValuesParser::new(["argocd", "flux"])
        .map(|tool| if tool == "flux" { Consumer::Flux } else { Consumer::Argocd })
}

fn warn_of(problem: &str, ids: &[ObjectId], help: &str) {
    if !ids.is_empty() {
        output::warn_of(&[format!("{}\nhelp: {help}", with_lines(problem, ids))]);
    }
}
