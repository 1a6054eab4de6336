//! A release's revisions, in Secrets.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::erase::erase;
use super::{Origin, Revision, Writer};
use crate::cluster::{Client, Collection, Location, Mode, Partial, Problem, concurrently};
use crate::object::manifest::{HOUSEKEEPER, MANAGED_BY_LABEL, Meta, ReleaseId, text};

pub(super) const LABEL: &str = "waybill.dev/revision-of";
const SUMMARY: &str = "waybill.dev/summary";
/// A Secret holds 1 MiB.
pub(super) const PART: usize = 1_000_000;

/// How the run that made a revision ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RevisionStatus {
    /// It has not ended, or was killed.
    Pending,
    /// All objects were applied, and all hooks and waits succeeded.
    Deployed,
    /// It stopped at an error.
    Failed,
}

/// What is known of a revision without reading it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// Counts from 1.
    pub number: u32,
    /// How its run ended.
    pub ending: RevisionStatus,
    /// When it was made, in RFC 3339.
    pub created: String,
    /// What made it.
    pub description: String,
    /// The chart.
    pub origin: Origin,
    /// The revision that a rollback went back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<u32>,
    /// Whether an adoption made it.
    #[serde(default, rename = "isAdoption", skip_serializing_if = "std::ops::Not::not")]
    pub is_adoption: bool,
    parts: usize,
}

impl Summary {
    /// For a revision that is about to be stored.
    pub fn of(revision: &Revision, ending: RevisionStatus, created: String) -> Self {
        let Revision { number, description, origin, .. } = revision;
        Self {
            number: *number,
            ending,
            created,
            description: description.clone(),
            origin: origin.clone(),
            restores: None,
            is_adoption: false,
            parts: 0,
        }
    }

    fn annotations(&self) -> Value {
        json!({SUMMARY: json!(self).to_string()})
    }
}

/// The stored revisions of one release.
#[derive(Clone)]
pub struct History {
    owner: ReleaseId,
    /// The completely stored revisions, oldest first.
    pub summaries: Vec<Summary>,
    /// The Secrets, by revision. A killed run may have left parts without a summary.
    secrets: BTreeMap<u32, Vec<Meta>>,
}

impl History {
    /// Lists the revisions.
    pub async fn read(client: &Client, owner: &ReleaseId) -> Result<Self> {
        let mut history = Self { owner: owner.clone(), summaries: Vec::new(), secrets: BTreeMap::new() };
        let listed =
            client.labelled(&history.collection(), "", (LABEL, owner.name()), |it: &Partial| it.metadata.clone()).await;
        for Partial { metadata: meta } in
            listed.map_err(|error| anyhow!("listing the release's revisions: {}", error.cause()))?
        {
            let Some(number) = number_in(&meta.name, owner) else { continue };
            history
                .summaries
                .extend(meta.annotation(SUMMARY).and_then(|summary| serde_json::from_str::<Summary>(summary).ok()));
            history.secrets.entry(number).or_default().push(meta);
        }
        history.summaries.sort_by_key(|summary| summary.number);
        Ok(history)
    }

    /// Whether an object is one of a release's revision Secrets.
    pub fn is_part(meta: &Meta, owner: &ReleaseId) -> bool {
        meta.labels.get(LABEL).is_some_and(|name| name == owner.name()) && number_in(&meta.name, owner).is_some()
    }

    /// The newest revision.
    pub fn latest(&self) -> Option<&Summary> {
        self.summaries.last()
    }

    /// The newest revision that was deployed.
    pub fn last_deployed(&self) -> Option<&Summary> {
        self.summaries.iter().rfind(|summary| summary.ending == RevisionStatus::Deployed)
    }

    /// The number of the next revision.
    pub fn next_number(&self) -> u32 {
        self.latest().map_or(1, |latest| latest.number + 1)
    }

    /// Reads a revision whole.
    pub async fn load(&self, client: &Client, number: u32) -> Result<Revision> {
        let release = self.owner.name();
        let summary = self.summaries.iter().find(|summary| summary.number == number);
        let summary = summary.with_context(|| format!("release {release:?} has no revision {number}"))?;
        let parts = concurrently(1..=summary.parts.min(1000), async |part| {
            let secret = client.get::<Value>(&self.collection().named(&self.name(number, part))).await?;
            let secret = secret.with_context(|| format!("its part {part} is missing"))?;
            BASE64_STANDARD.decode(text(&secret["data"]["revision"])).context("its content is damaged")
        });
        let packed = parts.await.into_iter().collect::<Result<Vec<_>>>();
        let revision = packed.and_then(|packed| Revision::decode(&packed.concat()));
        revision.with_context(|| format!("cannot read revision {number} from Secret {}", self.name(number, 1)))
    }

    /// Writes a revision. The part with the summary goes last, so a revision that is listed is whole.
    pub async fn store(&self, writer: &Writer<'_>, revision: &Revision, summary: Summary) -> Result<Summary> {
        let packed = revision.encode()?;
        let parts: Vec<_> = (1..).zip(packed.chunks(PART)).collect();
        let summary = Summary { parts: parts.len(), ..summary };
        let write = async |&(part, content): &(usize, &[u8])| {
            let name = self.name(revision.number, part);
            let mut secret = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "type": "waybill.dev/revision",
                "metadata": {"name": name, "labels": {LABEL: self.owner.name(), MANAGED_BY_LABEL: "waybill"}},
                "data": {"revision": BASE64_STANDARD.encode(content)},
            });
            if part == 1 {
                secret["metadata"]["annotations"] = summary.annotations();
            }
            let written = match writer
                .record(async || writer.client.create::<Partial>(&self.collection(), &secret, Mode::Commit).await)
                .await
            {
                // A killed run left this Secret. Overwriting it is safe: the server refuses if the Secret has another
                // type.
                Err(error) if error.problem() == Problem::Conflict => {
                    writer
                        .record(async || {
                            writer
                                .client
                                .apply(&self.collection().named(&name), &secret, HOUSEKEEPER, Mode::Commit)
                                .await
                        })
                        .await
                }
                written => written,
            };
            written.map(drop).map_err(|error| anyhow!("storing revision {}: {}", revision.number, error.cause()))
        };
        concurrently(&parts[1..], write).await.into_iter().collect::<Result<()>>()?;
        write(&parts[0]).await?;
        Ok(summary)
    }

    /// Records how a revision's run ended.
    pub async fn conclude(&self, writer: &Writer<'_>, summary: Summary) -> Result<()> {
        let at = self.location(summary.number);
        let patched = writer
            .record(async || {
                writer.client.patch::<Partial>(&at, &json!({"metadata": {"annotations": summary.annotations()}})).await
            })
            .await;
        patched.map(drop).with_context(|| format!("recording the end of revision {}", summary.number))
    }

    /// Deletes the listed revisions for which `unwanted` holds.
    pub async fn delete(&self, writer: &Writer<'_>, unwanted: impl Fn(u32) -> bool) -> Result<()> {
        let secrets = self.secrets.iter().filter(|(number, _)| unwanted(**number)).flat_map(|(_, secrets)| secrets);
        erase(writer, "secrets", secrets).await
    }

    /// Where a revision's first part is.
    pub fn location(&self, number: u32) -> Location {
        self.collection().named(&self.name(number, 1))
    }

    fn collection(&self) -> Collection {
        Collection::core("secrets", self.owner.namespace())
    }

    fn name(&self, number: u32, part: usize) -> String {
        let suffix = if part == 1 { String::new() } else { format!(".{part}") };
        format!("waybill.{}.v{number}{suffix}", self.owner.name())
    }
}

fn number_in(secret: &str, owner: &ReleaseId) -> Option<u32> {
    secret.strip_prefix(&format!("waybill.{}.v", owner.name()))?.split('.').next()?.parse().ok()
}
