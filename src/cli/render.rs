//! `waybill render`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::argocd::Application;
use super::connection::Connection;
use super::exporting::{DigestKey, Secrets};
use super::inputs::Inputs;
use super::offline::Offline;
use super::{naming, output};
use crate::object::manifest::{Object, ObjectId, ReleaseId};
use crate::object::rollout;
use crate::package::export::folder::Folder;
use crate::package::export::gitops::{self, Adapted, Consumer};
use crate::package::export::secrets::Protection;
use crate::package::export::substitution::Variables;
use crate::package::export::{self};
use crate::package::render::Loaded;
use crate::package::values::{self, Given};
use crate::release::offline;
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
    /// With --for flux, the variables that postBuild replaces [default: those in your values and patches]
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "consumer")]
    substitute: Option<Vec<String>>,
    #[command(flatten)]
    secrets: Secrets,
    #[command(flatten)]
    key: DigestKey,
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
        let key = self.key.read(application.key_file.as_deref())?;
        let Given { values, patches, decrypted, .. } = application.given;
        ensure!(!loaded.package.is_plain || values.is_empty(), "plain manifests take no values");
        values::overlay(&mut loaded.given, values);
        loaded.patches.0.extend(patches.0);
        loaded.decrypted.add(&decrypted);

        // Argo CD's marks depend on an object's size.
        let options = offline::Options {
            key: key.as_deref(),
            is_for_printing: self.output_dir.is_none() && !is_plugin,
            is_for_comparing: false,
        };
        let offline::Offline { mut set, warnings, mut varying } =
            offline::render(&loaded, &owner, capabilities, options)?;
        output::warn_of(&warnings);
        ensure!(
            self.allow_empty || !set.objects.is_empty(),
            "the package yields no objects, and a controller would prune everything\nhelp: pass --allow-empty if that is intended"
        );
        set.hooks.retain(|_| !self.no_hooks);
        let uncovered = if key.is_none() { rollout::needs_key(&set.objects) } else { Vec::new() };
        let warning = |id| format!("{id} will not roll when its Secrets change; pass --digest-key-file to cover them");
        output::warn_of(&Vec::from_iter(uncovered.into_iter().map(warning)));
        self.add_namespace(&mut set.objects, &owner);

        let Adapted { mut objects, left_out, unhooked } =
            gitops::adapt(set, self.consumer, self.allow_prune || application.allow_prune);
        varying.retain(|id| !left_out.contains(id) && objects.iter().any(|object| object.id == *id));
        warn_of_varying(&varying, key.is_some());
        match self.consumer {
            Some(Consumer::Flux) => {
                let problem = "these hooks are left out, since Flux would run them at once";
                warn_of(problem, &left_out, "run them yourself when they are due");
                let problem = "Flux applies these hooks of Argo CD's as ordinary objects, together with the rest";
                warn_of(problem, &unhooked, "to run them before or after, give them a Kustomization of their own");
                let variables = self.variables(&loaded)?;
                objects.iter_mut().try_for_each(|object| variables.prepare(object))?;
            }
            // kustomize reads the folder, and needs a name for each object.
            Some(Consumer::Argocd) if self.output_dir.is_none() => {
                objects.iter_mut().for_each(gitops::restore_generated_name)
            }
            _ => {}
        }
        self.write(&owner, &objects, &self.secrets.protection(key.as_deref(), &loaded.decrypted))?;
        // The process ends here, and freeing a large tree takes as long as printing it.
        std::mem::forget((loaded, objects));
        Ok(())
    }

    fn variables(&self, loaded: &Loaded) -> Result<Variables> {
        if let Some(names) = &self.substitute {
            return Ok(Variables::Named(names.iter().cloned().collect()));
        }
        let mut texts = values::scalars(&loaded.given);
        texts.push(serde_json::to_string(&loaded.patches)?);
        for file in loaded.package.manifests.iter().filter(|_| loaded.package.is_plain) {
            texts.push(file.text()?.into());
        }
        Ok(Variables::given_in(&texts))
    }

    fn write(&self, owner: &ReleaseId, objects: &[Object], protection: &Protection<'_>) -> Result<()> {
        let Some(folder) = &self.output_dir else {
            return output::print_all(export::to_yaml_each(objects)?);
        };
        let removed =
            Folder::new(folder, &format!("{}/{}", owner.namespace(), owner.name()), objects, protection)?.write()?;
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

fn warn_of_varying(ids: &[ObjectId], has_key: bool) {
    let (what, help) = match has_key {
        true => ("certificates, keys or times", "set those values yourself, or use `waybill apply`, which keeps them"),
        false => ("random or time values", "pass --digest-key-file, set those values yourself, or use `waybill apply`"),
    };
    warn_of(&format!("these objects hold {what}, and differ on every render"), ids, help);
}

fn warn_of(problem: &str, ids: &[ObjectId], help: &str) {
    if !ids.is_empty() {
        output::warn_of(&[format!("{}\nhelp: {help}", with_lines(problem, ids))]);
    }
}
