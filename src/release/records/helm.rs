//! Helm's records of a release.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Exempt;
use super::erase::erase;
use super::revision::unpack;
use super::{Origin, Revision, RevisionStatus, Summary, Writer};
use crate::cluster::{Client, Collection, Partial, concurrently};
use crate::object::manifest::{GroupKind, Meta, ReleaseId, Scope, items, text};
use crate::package::render::{Content, Piece, Rendering, Verbatim};
use crate::package::source::File;
use crate::package::values;

/// The `owner` label of Helm's records after an adoption. Helm looks for `owner=helm`, so it no longer sees them.
pub(super) const RETIRED: &str = "helm-retired";

/// The Secrets in which Helm keeps, or kept, the release of this name.
#[derive(Clone, Default)]
pub struct HelmRecords {
    /// Oldest first.
    active: Vec<Meta>,
    retired: Vec<Meta>,
}

impl HelmRecords {
    /// Lists Helm's records of a release, retired ones included.
    pub async fn read(client: &Client, owner: &ReleaseId) -> Result<Self> {
        let (collection, others) =
            (Collection::core("secrets", owner.namespace()), format!("owner in (helm,{RETIRED}),"));
        let listed =
            client.labelled(&collection, &others, ("name", owner.name()), |it: &Partial| it.metadata.clone()).await;
        let listed = listed.map_err(|error| anyhow!("looking for a Helm release: {}", error.cause()))?;
        let mut listed =
            Vec::from_iter(listed.into_iter().map(|it| it.metadata).filter(|it| Self::is_record(it, owner)));
        listed.sort_by_key(|record| label(record, "version").parse::<u32>().ok());
        let (retired, active) = listed.into_iter().partition(|record| label(record, "owner") == RETIRED);
        Ok(Self { active, retired })
    }

    fn is_record(meta: &Meta, owner: &ReleaseId) -> bool {
        meta.name.starts_with(&format!("sh.helm.release.v1.{}.v", owner.name()))
    }

    /// Whether an object is a record that the adoption of this release retired.
    pub fn is_retired(meta: &Meta, owner: &ReleaseId) -> bool {
        Self::is_record(meta, owner) && label(meta, "owner") == RETIRED
    }

    /// Whether `helm uninstall` would delete anything.
    pub fn is_live(&self) -> bool {
        self.active.last().is_some_and(|latest| label(latest, "status") != "uninstalled")
    }

    /// The metadata of the newest record.
    pub fn latest(&self) -> Option<&Meta> {
        self.active.last()
    }

    /// The labels that the user gave the release.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let all = self.latest().map(|latest| latest.labels.clone()).unwrap_or_default();
        all.into_iter().filter(|(key, _)| !super::is_reserved_label(key)).collect()
    }

    /// Deletes the records of a release that Helm no longer manages, whose names new records need.
    pub async fn delete_all(&self, writer: &Writer<'_>) -> Result<()> {
        erase(writer, "secrets", self.retired.iter().chain(&self.active)).await
    }

    /// The uid of the newest record, which changes with every install, upgrade and rollback.
    pub fn newest(&self) -> Option<&str> {
        self.active.last().map(|record| record.uid.as_str())
    }

    /// Each record as a revision, oldest first.
    pub async fn import(
        &self,
        client: &Client,
        owner: &ReleaseId,
        with_crds: bool,
        scope: &dyn Fn(&GroupKind) -> Option<Scope>,
    ) -> Vec<Result<(Revision, Summary)>> {
        let import = async |meta: &Meta| {
            let secret = client.get::<Value>(&location(meta)).await?.context("it is gone")?;
            let inner = BASE64_STANDARD.decode(text(&secret["data"]["release"]))?;
            let json = unpack(&BASE64_STANDARD.decode(inner).ok().context("its content is damaged")?)?;
            convert(&serde_json::from_slice(&json)?, owner, with_crds, scope)
        };
        concurrently(&self.active, async |meta| {
            import(meta).await.with_context(|| format!("cannot read Secret {}", meta.name))
        })
        .await
    }

    /// Hides the records from Helm, the newest last, so that an interrupted adoption is still seen as unfinished.
    pub async fn retire(&self, writer: &Writer<'_>) -> Result<()> {
        let retire = async |meta: &Meta| {
            let patched = writer
                .send(Exempt::HelmRecords, async || {
                    writer
                        .client
                        .patch::<Partial>(&location(meta), &json!({"metadata": {"labels": {"owner": RETIRED}}}))
                        .await
                })
                .await;
            patched.map(drop).with_context(|| format!("retiring Helm's Secret {}", meta.name))
        };
        let Some((newest, older)) = self.active.split_last() else { return Ok(()) };
        concurrently(older, retire).await.into_iter().collect::<Result<()>>()?;
        retire(newest).await
    }

    /// Deletes the retired records, which hold credentials and would keep Helm from using the name again.
    pub async fn delete_retired(&self, writer: &Writer<'_>) -> Result<()> {
        erase(writer, "secrets", &self.retired).await
    }
}

fn label<'a>(meta: &'a Meta, key: &str) -> &'a str {
    meta.labels.get(key).map_or("", String::as_str)
}

fn location(meta: &Meta) -> crate::cluster::Location {
    Collection::core("secrets", &meta.namespace).named(&meta.name)
}

fn convert(
    record: &Value,
    owner: &ReleaseId,
    with_crds: bool,
    scope: &dyn Fn(&GroupKind) -> Option<Scope>,
) -> Result<(Revision, Summary)> {
    let (chart, info) = (&record["chart"], &record["info"]);
    let piece = |source: &str, text: &str| Piece { source: source.into(), content: Content::Text(text.into()) };
    let (mut pieces, mut verbatim) = (Vec::new(), Vec::new());
    // Helm appends one line break to each document, and so does our reader. Earlier line breaks can be part of a value.
    let manifest = text(&record["manifest"]);
    for document in manifest.strip_suffix('\n').unwrap_or(manifest).split("\n---\n") {
        let source = document.lines().take(2).find_map(|line| line.strip_prefix("# Source: "));
        pieces.push(piece(source.unwrap_or("Helm's record"), document));
    }
    pieces.extend(items(&record["hooks"]).iter().map(|hook| piece(text(&hook["path"]), text(&hook["manifest"]))));
    for file in items(&chart["files"])
        .iter()
        .filter(|file| with_crds && crate::package::chart::is_crd_file(text(&file["name"])))
    {
        let source = format!("{}/{}", text(&chart["metadata"]["name"]), text(&file["name"]));
        verbatim.push(Verbatim::new(File::new(&source, BASE64_STANDARD.decode(text(&file["data"]))?)));
    }
    let map = |json: &Value| if let values::Value::Map(map) = json.clone().into() { *map } else { Default::default() };
    let given = map(&record["config"]);
    let mut computed = values::Value::from(given.clone());
    values::fill_gaps(&mut computed, &map(&chart["values"]).into());

    let number =
        record["version"].as_u64().and_then(|number| u32::try_from(number).ok()).context("it has no number")?;
    let [name, version, app_version] =
        ["name", "version", "appVersion"].map(|key| text(&chart["metadata"][key]).into());
    let revision = Revision {
        patches: Default::default(),
        decrypted: Default::default(),
        number,
        description: "Made by Helm".into(),
        origin: Origin { chart: name, version, app_version, has_values: !given.is_empty() },
        set: Rendering { pieces, verbatim, ..Rendering::default() }.into_set(owner, scope)?.0,
        given,
        computed: computed.to_json(),
        notes: text(&info["notes"]).into(),
        is_upgrade: number > 1,
        rendered_as: number,
        ..Revision::default()
    };
    let ending = if matches!(text(&info["status"]), "deployed" | "superseded") {
        RevisionStatus::Deployed
    } else {
        RevisionStatus::Failed
    };
    let created = text(&info["last_deployed"]).parse().map(|time: jiff::Timestamp| format!("{time:.0}"));
    let summary = Summary::of(&revision, ending, created.unwrap_or_default());
    Ok((revision, summary))
}
