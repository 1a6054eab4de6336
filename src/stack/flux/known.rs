//! The sources, ConfigMaps and Secrets that the repository has given so far.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::artifact;
use crate::advice::Advice;
use crate::object::manifest::{Object, ObjectId, items, text};
use crate::package::sops;
use crate::stack::release::{Output, Renderer};
use crate::stack::sources::Root;
use crate::syntax::yaml;

/// A reference leads to nothing in the repository, at least so far.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not in the repository")]
pub struct Missing(String);

/// Objects by cluster, kind, namespace and name.
#[derive(Default)]
pub struct Known(HashMap<[String; 4], Value>);

impl Known {
    /// Whether a Kustomization or a HelmRelease can refer to such an object.
    pub fn wants(id: &ObjectId) -> bool {
        id.group.starts_with("source.") && id.group.ends_with(".fluxcd.io") || id.is_secret() || id.is("", "ConfigMap")
    }

    pub fn add(&mut self, cluster: &str, Object { id, body, .. }: &Object) {
        let mut add = |kind: &str, name: &str| {
            self.0.insert([cluster, kind, &id.namespace, name].map(String::from), body.clone())
        };
        if id.kind == "ArtifactGenerator" {
            items(&body["spec"]["artifacts"]).iter().for_each(|it| drop(add("ExternalArtifact", text(&it["name"]))));
        } else if Self::wants(id) {
            add(&id.kind, &id.name);
        }
    }
}

/// What one resource sees.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub renderer: &'a Renderer<'a>,
    pub known: &'a Known,
    /// The cluster and the namespace that the resource is in.
    pub cluster: &'a str,
    pub namespace: &'a str,
    /// Whether nothing more will become known.
    pub is_final: bool,
}

/// The files of a source. An artifact's exist for as long as this does.
pub(super) struct Files {
    pub root: Root,
    pub _scratch: Option<tempfile::TempDir>,
}

impl<'a> View<'a> {
    /// The object that a reference names, and the view from it.
    pub(super) fn follow(self, reference: &'a Value) -> Result<(&'a Value, Self)> {
        let namespace = reference["namespace"].as_str().unwrap_or(self.namespace);
        let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
        let found = self.known.0.get(&[self.cluster, kind, namespace, name].map(String::from));
        Ok((found.ok_or_else(|| Missing(format!("{kind} {namespace}/{name}")))?, Self { namespace, ..self }))
    }

    pub(super) fn files(self, reference: &'a Value) -> Result<Files> {
        let (sources, kind, name) = (self.renderer.sources, text(&reference["kind"]), text(&reference["name"]));
        let root = match self.follow(reference) {
            _ if let Some(folder) = sources.stand_in(&format!("{kind}/{name}")) => Root::new(folder)?,
            // `flux bootstrap` and the Flux operator make this one for the repository itself.
            Err(_) if (kind, name) == ("GitRepository", "flux-system") => sources.checkout()?,
            Err(missing) => return Err(missing),
            Ok((generator, view)) if kind == "ExternalArtifact" => return artifact::build(generator, name, view),
            Ok((source, _)) if kind == "GitRepository" => {
                let pinned = ["commit", "name", "semver", "tag", "branch"]
                    .iter()
                    .find_map(|key| source["spec"]["ref"][key].as_str());
                let revision =
                    pinned.unwrap_or("master").trim_start_matches("refs/heads/").trim_start_matches("refs/tags/");
                sources.repository(text(&source["spec"]["url"]), revision)?
            }
            Ok((source, _)) => {
                let url = source["spec"]["url"].as_str().map_or_else(|| format!("{kind}/{name}"), String::from);
                Root::new(
                    sources
                        .stand_in(&url)
                        .ok_or_else(|| Advice::GiveSource.error(format!("waybill does not fetch {url}")))?,
                )?
            }
        };
        Ok(Files { root, _scratch: None })
    }

    /// The entries of a ConfigMap or a Secret. `None` if it is optional and missing.
    pub(super) fn data(self, reference: &'a Value, output: &mut Output) -> Result<Option<BTreeMap<String, String>>> {
        let mut body = match self.follow(reference) {
            Err(missing) if self.is_final && reference["optional"] == true => {
                output.warnings.push(format!("{missing}, and is taken to be absent"));
                return Ok(None);
            }
            found => found?.0.clone(),
        };
        let (id, is_encrypted) = (ObjectId::of(&body), body["sops"].is_object());
        let has_stand_ins = is_encrypted && self.renderer.sources.given().has_no_key;
        if has_stand_ins {
            sops::stand_in(&mut body);
        } else if is_encrypted {
            let clear =
                sops::decrypt_changed(&yaml::to_string(&body)).with_context(|| format!("cannot decrypt {id}"))?;
            body = yaml::read_json("", &clear)
                .ok()
                .and_then(|mut it| it.pop())
                .with_context(|| format!("cannot read {id}"))?;
        }
        let mut entries = BTreeMap::new();
        for part in ["data", "stringData"] {
            for (key, value) in body[part].as_object().into_iter().flatten() {
                let decoded = || String::from_utf8(BASE64_STANDARD.decode(text(value)).ok()?).ok();
                let clear = if id.is_secret() && part == "data" && !has_stand_ins {
                    decoded()
                } else {
                    value.as_str().map(String::from)
                };
                let Some(clear) = clear else { bail!("{id}: the key {key} holds no text") };
                if is_encrypted {
                    output.decrypted.note(key, &clear);
                }
                entries.insert(key.clone(), clear);
            }
        }
        Ok(Some(entries))
    }
}
