//! One state that a release was brought to, and its stored form. See docs/formats.md.

use std::borrow::Cow;
use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Origin, SealKey};
use crate::object::manifest::{GroupKind, HOOK_ANNOTATION, Hook, HookEvent, Object, ObjectId, Set, text};
use crate::object::patch::Patches;
use crate::package::values::{self, Decrypted, Map};

const FORMAT: u32 = 1;
/// Bounds what a damaged or hostile Secret can make us unpack.
const MAX_UNPACKED: u64 = 512 << 20;

/// A set, and what it was made from.
#[derive(Clone, Default)]
pub struct Revision {
    /// Counts from 1.
    pub number: u32,
    /// What made it, such as `Upgrade`.
    pub description: String,
    /// The chart.
    pub origin: Origin,
    /// The objects and hooks.
    pub set: Set,
    /// The user's values.
    pub given: Map,
    /// The user's patches.
    pub patches: Patches,
    /// The values that were encrypted, those of earlier revisions too if their objects may still hold them.
    pub decrypted: Decrypted,
    /// The user's values over the defaults.
    pub computed: Value,
    /// What `NOTES.txt` said.
    pub notes: String,
    /// Whether its templates saw an upgrade.
    pub is_upgrade: bool,
    /// The number that its templates saw, which a rollback leaves as it was.
    pub rendered_as: u32,
    /// What is known of its generated values.
    pub basis: Basis,
    /// The key of the inventory's seals.
    pub seal_key: SealKey,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored<'a> {
    format: u32,
    number: u32,
    description: Cow<'a, str>,
    origin: Cow<'a, Origin>,
    objects: Vec<StoredObject<'a>>,
    hooks: Vec<StoredObject<'a>>,
    values: Value,
    #[serde(default, skip_serializing_if = "Patches::is_empty")]
    patches: Patches,
    #[serde(default, skip_serializing_if = "Decrypted::is_empty")]
    decrypted: Decrypted,
    computed: Cow<'a, Value>,
    notes: Cow<'a, str>,
    is_upgrade: bool,
    rendered_as: u32,
    basis: StoredBasis,
    seal_key: SealKey,
}

/// What is known of a revision's generated values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// Helm rendered the revision, so nothing is known.
    #[default]
    Helm,
    /// The revision has no generated values.
    Fixed,
    /// The revision may have generated values.
    Generated,
}

/// The stored form of `Basis`. The kind `recorded` is read as `Generated`, and its copy of the package is ignored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredBasis {
    kind: String,
    #[serde(default)]
    has_store: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredObject<'a> {
    source: Cow<'a, str>,
    object: Cow<'a, Value>,
}

impl<'a> From<&'a Object> for StoredObject<'a> {
    fn from(object: &'a Object) -> Self {
        Self { source: Cow::Borrowed(&object.source), object: Cow::Borrowed(&object.body) }
    }
}

impl From<StoredObject<'_>> for Object {
    fn from(StoredObject { source, object }: StoredObject<'_>) -> Self {
        let (id, (_, version)) = (ObjectId::of(&object), GroupKind::from_api_version(text(&object["apiVersion"]), ""));
        Self { id, version: version.into(), source: source.into(), body: object.into_owned() }
    }
}

impl Revision {
    /// A name that is unique to this revision, even against an earlier release of the same name.
    pub fn name(&self) -> String {
        format!("{}-{:x}", self.number, crate::package::render::fingerprint(&self.seal_key))
    }

    /// Gzipped JSON.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let stored = Stored {
            format: FORMAT,
            number: self.number,
            description: self.description.as_str().into(),
            origin: Cow::Borrowed(&self.origin),
            objects: self.set.objects.iter().map(Into::into).collect(),
            hooks: self.set.hooks.iter().map(|hook| (&hook.object).into()).collect(),
            values: values::encode(&self.given),
            patches: self.patches.clone(),
            decrypted: self.decrypted.clone(),
            computed: Cow::Borrowed(&self.computed),
            notes: self.notes.as_str().into(),
            is_upgrade: self.is_upgrade,
            rendered_as: self.rendered_as,
            basis: StoredBasis {
                kind: if self.basis == Basis::Fixed { "fixed" } else { "unknown" }.into(),
                has_store: self.basis == Basis::Generated,
            },
            seal_key: self.seal_key.clone(),
        };
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(&serde_json::to_vec(&stored)?)?;
        Ok(packer.finish()?)
    }

    /// Reads what `encode` wrote, in this or an earlier version of waybill.
    pub fn decode(packed: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let json = unpack(packed)?;
        // serde's own message could quote a Secret's value.
        let stored = serde_json::from_slice::<Stored<'_>>(&json).ok().filter(|stored| stored.format == FORMAT);
        let Some(stored) = stored else {
            let format = serde_json::from_slice(&json).map_or(0, |Versioned { format }| format);
            ensure!(format <= FORMAT, "it has format {format}, which needs a newer waybill");
            anyhow::bail!("its content is damaged");
        };
        let hook =
            |object: Object| Some(Hook { events: HookEvent::parse_all(object.annotation(HOOK_ANNOTATION)?)?, object });
        Ok(Self {
            number: stored.number,
            description: stored.description.into(),
            origin: stored.origin.into_owned(),
            set: Set {
                objects: stored.objects.into_iter().map(Into::into).collect(),
                hooks: stored.hooks.into_iter().map(Into::into).filter_map(hook).collect(),
            },
            given: values::decode(&stored.values)?,
            patches: stored.patches,
            decrypted: stored.decrypted,
            computed: stored.computed.into_owned(),
            notes: stored.notes.into(),
            is_upgrade: stored.is_upgrade,
            rendered_as: stored.rendered_as,
            basis: match (stored.basis.kind.as_str(), stored.basis.has_store) {
                ("fixed", _) => Basis::Fixed,
                ("unknown", false) => Basis::Helm,
                _ => Basis::Generated,
            },
            seal_key: stored.seal_key,
        })
    }
}

pub(super) fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    GzDecoder::new(packed).take(MAX_UNPACKED).read_to_end(&mut json).context("its content is damaged")?;
    Ok(json)
}
