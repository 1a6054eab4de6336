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
    /// The digests in pod templates that generated values have a part in.
    pub digests: Vec<Digest>,
}

/// The result of one call, and what it is known by. The numbers are those of [`crate::package::render::Position`].
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredValue {
    pub function: String,
    /// The fingerprint of the arguments that it is valid for. While it is being recovered, it is valid for any.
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
    /// Where it lands. One that lands nowhere, or only in digests, is kept only while its call is made.
    pub landings: Vec<Landing>,
    /// Whether it exists to differ: it forces a rollout, or names a Job.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_transient: bool,
    /// Whether it is a recovered certificate or hash that its call would not give, as for other names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
    /// Set if the real result could not be recovered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<StandIn>,
}

/// What a call gave.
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

/// One field that shows a value. All but `nth` are fingerprints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Landing {
    /// The object and the field.
    pub place: u64,
    /// Whether that is a key of a Secret.
    pub is_secret: bool,
    /// The field's other text, and which of its generated parts this is.
    pub shape: u64,
    /// The words before the value on its line, under the section and the keys that enclose that line.
    pub label: u64,
    /// The same with only the last of those words.
    pub short_label: u64,
    /// That word alone.
    pub key_word: u64,
    /// The lines around it.
    pub context: u64,
    /// The names of the list items that the field's text has around it. 0 for none.
    pub name: u64,
    /// The scalars of its nameless loop items that the object's name, the key or the line shows. 0 for none.
    pub shown: u64,
    /// How many earlier calls of its function went into the same part.
    pub nth: usize,
}

/// What is known of a value that was never printed whole.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StandIn {
    /// For each text that a function derives from the stand-in, the one that it derived from the real value.
    pub replacements: BTreeMap<String, String>,
    /// The texts that are known to be real. No other may be applied.
    pub proven: BTreeSet<String>,
}

/// A digest in a pod template.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Digest {
    /// The workload.
    pub object: ObjectId,
    /// The field.
    pub path: Vec<String>,
    /// What the field holds.
    pub applied: String,
    /// What the render gave.
    pub rendered: String,
    /// The fingerprint of the template lines that name the field.
    pub formula: u64,
    /// Whether generated values went into that, so that it may change though nothing else does.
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
    /// `None` for a certificate that nothing read, and that so was never made.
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

    /// What a template gets.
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
    /// What it is.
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

    /// These values, and those that went into them for which `follows` holds.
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
