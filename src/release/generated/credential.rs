//! Credentials, which are the generated parts of a Secret's values, and how to find them under layers of base64.

use std::collections::BTreeMap;
use std::fmt;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::manifest::{Object, ObjectId};
use crate::package::render::ValueId;
use crate::syntax::gotemplate::text;

/// How many nested layers of base64 are decoded in the search for a credential.
const MAX_LAYERS: usize = 4;

/// One key of a Secret, as `NAMESPACE/NAME/KEY`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SecretKey(String);

impl SecretKey {
    /// Names a key.
    pub fn new(secret: &ObjectId, key: &str) -> Self {
        Self(format!("{}/{}/{key}", secret.namespace, secret.name))
    }

    /// The Secret.
    pub fn secret(&self) -> ObjectId {
        ObjectId::new("", "Secret", self.part(0), self.part(1))
    }

    /// The key.
    pub fn key(&self) -> &str {
        self.part(2)
    }

    /// Each key of a Secret's body, with its value in base64.
    pub fn entries<'a>(secret: &ObjectId, body: &'a Value) -> impl Iterator<Item = (Self, &'a str)> {
        let data = body["data"].as_object().filter(|_| secret.is_secret()).into_iter().flatten();
        data.filter_map(move |(key, value)| Some((Self::new(secret, key), value.as_str()?)))
    }

    /// The keys of all Secrets among `objects`, each with its value in base64.
    pub fn all<'a>(objects: impl Iterator<Item = &'a Object>) -> BTreeMap<Self, &'a str> {
        objects.flat_map(|object| Self::entries(&object.id, &object.body)).collect()
    }

    fn part(&self, index: usize) -> &str {
        self.0.splitn(3, '/').nth(index).unwrap_or_default()
    }
}

impl fmt::Display for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, key {}", self.secret(), self.key())
    }
}

/// One generated part of a key's value.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    /// The longest word of the generated text. Unlike the whole text, a word is the same at any indentation.
    pub text: String,
    /// The stored values that the credential was made from. Empty if it could not be recovered.
    pub values: Vec<ValueId>,
    /// The fingerprint of the loop item that the credential was generated for, or 0.
    pub item: u64,
    /// The fingerprint of the account name that the surrounding text gives, or 0.
    pub name: u64,
    /// The last word before the credential and the punctuation after that word, such as `password: `.
    pub lead: String,
    /// Whether the key holds nothing else.
    pub is_whole: bool,
}

impl Credential {
    /// The longest word of a generated text, by which the text is recognised later.
    pub fn text_of(generated: &str) -> &str {
        generated.split_whitespace().rev().max_by_key(|word| word.len()).unwrap_or(generated)
    }
}

/// The value of a Secret's key, and what each layer of base64 in it holds.
pub struct Layers(Vec<String>);

impl Layers {
    /// Decodes the layers of `encoded`, which is a value from a Secret's `data`.
    pub fn of(encoded: &str) -> Self {
        let mut layers = vec![encoded.to_owned()];
        for depth in 0..MAX_LAYERS {
            let runs = layers[depth].split_inclusive('=').flat_map(|text| text.split(|c| !is_base64(c)));
            let mut inner = String::new();
            for run in runs.filter(|run| run.len() >= 2) {
                // Ordinary text may stand right before the base64, so each alignment is tried.
                for start in 0..if depth == 0 || run.len() < 8 { 1 } else { 4 } {
                    let bytes = LENIENT.decode(&run[start..run.len() - usize::from((run.len() - start) % 4 == 1)]);
                    let bytes = bytes.unwrap_or_default();
                    if depth == 0 || bytes.iter().filter(|byte| !byte.is_ascii()).count() <= bytes.len() / 8 {
                        inner.extend([&*text::from_bytes(&bytes), "\n"]);
                    }
                }
            }
            layers.push(inner);
        }
        Self(layers)
    }

    /// The value as a pod reads it, with one layer of base64 decoded.
    pub fn plain(&self) -> &str {
        self.0[1].strip_suffix('\n').unwrap_or_default()
    }

    /// For each of the texts, whether some layer holds it.
    pub fn hold<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Vec<bool> {
        let search = Search::new(texts);
        let mut held = vec![false; search.len];
        search.found_in(self).for_each(|index| held[index] = true);
        held
    }

    /// The `credentials` whose text appears in some layer.
    pub fn credentials<'a>(&self, credentials: &'a [Credential]) -> Vec<&'a Credential> {
        let held = self.hold(credentials.iter().map(|credential| credential.text.as_str()));
        credentials.iter().zip(held).filter_map(|(credential, is_held)| is_held.then_some(credential)).collect()
    }
}

const LENIENT: base64::engine::GeneralPurpose = base64::engine::GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    base64::engine::general_purpose::NO_PAD.with_decode_allow_trailing_bits(true),
);

pub(super) fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '+' || c == '/'
}

/// Decodes base64 to text.
pub(super) fn decode(encoded: &str) -> Option<String> {
    Some(text::from_bytes(&BASE64_STANDARD.decode(encoded).ok()?).into_owned())
}

/// Looks for many texts at once.
pub(super) struct Search {
    searcher: Option<AhoCorasick>,
    /// For each distinct text, its indexes in the list given to `new`.
    positions: Vec<Vec<usize>>,
    len: usize,
}

impl Search {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut distinct, mut len) = (BTreeMap::<_, Vec<_>>::new(), 0);
        for text in texts {
            distinct.entry(text).or_default().push(len);
            len += 1;
        }
        distinct.remove("");
        let searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(distinct.keys()).ok();
        Self { searcher, positions: distinct.into_values().collect(), len }
    }

    /// The indexes of the texts that appear in some layer.
    pub fn found_in(&self, layers: &Layers) -> impl Iterator<Item = usize> {
        let hits = self
            .searcher
            .iter()
            .flat_map(|searcher| layers.0.iter().flat_map(|layer| searcher.find_overlapping_iter(layer)));
        let found = std::collections::BTreeSet::from_iter(hits.map(|hit| hit.pattern()));
        found.into_iter().flat_map(|pattern| self.positions[pattern].iter().copied())
    }
}
