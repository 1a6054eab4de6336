//! The generated values of a release, as they are stored. See docs/formats.md.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::credential::{Credential, SecretKey};
use crate::object::manifest::ObjectId;
use crate::package::render::{Call, Nature, ValueId};
use crate::syntax::gotemplate::Value;
use crate::syntax::gotemplate::sprig::{self, Moment};

/// All that a release has generated and may need again. It has no `Debug`, since it holds passwords.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Store {
    /// Names the revision that was rendered with exactly these values.
    pub revision: String,
    /// The fingerprint of that revision's package, or 0 if it is not known.
    pub package: u64,
    /// The number of the next value.
    pub next: u32,
    /// The results of random and time calls.
    pub values: BTreeMap<ValueId, StoredValue>,
    /// The generated text in each key of a Secret.
    pub credentials: BTreeMap<SecretKey, Vec<Credential>>,
    /// The digests in pod templates that depend on generated values.
    pub digests: Vec<Digest>,
}

/// The result of one call, and what identifies the call. [`crate::package::render::Position`] explains `key`, `site`,
/// `item`, `detail` and the loop flags.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredValue {
    pub function: String,
    /// The fingerprint of the arguments that the result is valid for. `None`, during recovery, accepts any arguments.
    pub arguments: Option<u64>,
    pub result: Outcome,
    pub key: u64,
    pub site: u64,
    pub item: u64,
    pub detail: u64,
    pub repeats: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_counted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_nameless: bool,
    /// The values that went into its arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<ValueId>,
    /// The fields that show the value. A value with none (digests do not count) is kept only while its call is made.
    pub landings: Vec<Landing>,
    /// Whether the value is meant to change with each revision, because it forces a rollout or names a Job.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_transient: bool,
    /// Whether this is a recovered certificate or hash that does not fit its call, such as a certificate for other
    /// names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
    /// Set if the real result could not be recovered, so that `result` is only a substitute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<StandIn>,
}

/// The result of a call, in a form that can be stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// A string.
    Text(String),
    /// An integer.
    Number(i64),
    /// An instant in RFC 3339, and its zone's offset in seconds and abbreviation.
    Time(String, i32, String),
    /// A certificate and its key, in PEM.
    Pair(String, String),
}

/// One field that shows a value, and the text around the value there. All numbers but `nth` are fingerprints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Landing {
    /// The object and the field.
    pub place: u64,
    /// Whether the field is a key of a Secret.
    pub is_secret: bool,
    /// The field's other text, and which of its generated parts this is.
    pub shape: u64,
    /// The words before the value on its line, under the section and the keys that enclose that line.
    pub label: u64,
    /// Like `label`, but with only the last word before the value.
    pub short_label: u64,
    /// The last word before the value, without the enclosing section and keys.
    pub key_word: u64,
    /// The lines around the value.
    pub context: u64,
    /// The names of the list items that enclose the value in the field's text. 0 for none.
    pub name: u64,
    /// For loop items without a name: their scalars that appear in the object's name, the key or the line. 0 for none.
    pub shown: u64,
    /// How many earlier calls of its function went into the same part.
    pub nth: usize,
}

/// What is known of a value that could not be recovered because it was never printed whole, such as a password that
/// only appears hashed. Templates run with a substitute, the stand-in.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StandIn {
    /// Maps each text that a function derives from the stand-in to the text that it derived from the real value.
    pub replacements: BTreeMap<String, String>,
    /// The texts known to match what the real value produced. No other text from the stand-in may be applied.
    pub proven: BTreeSet<String>,
}

/// A checksum of configuration in a pod template, such as a `checksum/config` annotation.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Digest {
    /// The workload.
    pub object: ObjectId,
    /// The field.
    pub path: Vec<String>,
    /// The value that is applied, which may be kept from an earlier revision.
    pub applied: String,
    /// The value that the templates rendered.
    pub rendered: String,
    /// The fingerprint of the template lines that name the field.
    pub formula: u64,
    /// Whether generated values went into `rendered`, so that it may change although the configuration does not.
    pub is_generated: bool,
    /// The ConfigMaps and Secrets that it is known to cover.
    pub covers: BTreeSet<ObjectId>,
}

impl Default for Outcome {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Outcome {
    /// Converts a call's result. `None` for a certificate whose fields were never read, since it was then never made.
    pub fn of(value: &Value) -> Option<Self> {
        if let Some(time) = value.downcast::<Moment>() {
            return Some(Self::Time(time.instant().to_string(), time.zoned.offset().seconds(), time.format("MST")));
        }
        match value {
            Value::String(text) => Some(Self::Text(text.to_string())),
            Value::Int(number) => Some(Self::Number(*number)),
            _ => sprig::made_pair(value).map(|[cert, key]| Self::Pair(cert.to_string(), key.to_string())),
        }
    }

    /// The result as a template value.
    pub fn value(&self) -> Option<Value> {
        Some(match self {
            Self::Text(text) => text.as_str().into(),
            Self::Number(number) => Value::Int(*number),
            Self::Pair(cert, key) => sprig::from_pair(cert, key),
            Self::Time(instant, offset, name) => {
                let zone = TimeZone::fixed(Offset::from_seconds(*offset).ok()?);
                let time = Moment::new(instant.parse::<Timestamp>().ok()?, zone);
                Value::object(Moment { zone_name: Some(name.clone()), ..time })
            }
        })
    }
}

impl StoredValue {
    /// The kind of value that its function generates.
    pub fn nature(&self) -> Nature {
        Nature::of(&self.function)
    }

    /// Its certificate, if it is one.
    pub fn certificate(&self) -> Option<&str> {
        if let Outcome::Pair(certificate, _) = &self.result { Some(certificate) } else { None }
    }

    /// Whether it is a result that this call could give.
    pub(super) fn fits(&self, call: &Call) -> bool {
        self.function == call.function
            && !self.is_outdated
            && self.arguments.is_none_or(|arguments| arguments == call.arguments_fingerprint())
    }
}

impl Store {
    /// Whether nothing was ever generated.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.credentials.is_empty() && self.digests.is_empty()
    }

    /// The values `ids`, and their direct and indirect inputs for which `follows` is true.
    pub fn with_inputs(&self, ids: &[ValueId], follows: impl Fn(&StoredValue) -> bool) -> BTreeSet<ValueId> {
        let (mut found, mut pending) = (BTreeSet::new(), ids.to_vec());
        while let Some(id) = pending.pop() {
            let inputs = self.values.get(&id).filter(|_| found.insert(id)).into_iter().flat_map(|value| &value.inputs);
            pending.extend(inputs.filter(|input| self.values.get(input).is_some_and(&follows)));
        }
        found
    }

    /// The Secrets that hold generated credentials.
    pub fn secrets(&self) -> BTreeSet<ObjectId> {
        self.credentials.keys().map(SecretKey::secret).collect()
    }
}
