//! Keeps Secret values out of text that is shown.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::manifest::{ObjectId, text};
use crate::values;

/// Stands in for a value that is not shown.
pub const HIDDEN: &str = "(hidden)";

/// Shorter values, such as `true` and `5432`, turn up everywhere by chance. Hiding those would reveal them.
const SHORTEST: usize = 6;
/// A long value is found by its pieces, so that an echo which was cut short is hidden too.
const PIECE: usize = 64;

/// Whether a key or some lines speak of a secret, for where no Secret is at hand to tell.
pub fn is_suggested_by(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let words =
        ["passw", "passphrase", "secret", "token", "credential", "apikey", "api_key", "accesskey", "privatekey"];
    words.iter().any(|word| text.contains(word))
}

/// Finds the values of a set's Secrets where they were copied or echoed: plain, escaped or in base64.
#[derive(Clone, Default)]
pub struct Redactor {
    values: Vec<String>,
    names: Vec<String>,
    /// The user's values that no key marks as secret, each after its path.
    others: Vec<(String, String)>,
    finder: std::cell::OnceCell<Option<AhoCorasick>>,
}

impl Redactor {
    /// Learns the values of the Secrets among `objects`.
    pub fn new<'a>(objects: impl IntoIterator<Item = (&'a ObjectId, &'a Value)>) -> Self {
        let mut redactor = Self::default();
        for (id, body) in objects {
            redactor.names.push(id.to_string());
            if let Some(data) = body["data"].as_object().filter(|_| id.is_secret()) {
                redactor.values.extend(data.values().map(|value| text(value).to_owned()));
            }
        }
        redactor
    }

    /// Learns the user's values. Those under a key such as `password` count as secret.
    pub fn of_values(given: &values::Map) -> Self {
        let mut redactor = Self::default();
        given.iter().for_each(|(key, value)| redactor.learn(key.to_string(), key, value, false));
        redactor
    }

    fn learn(&mut self, path: String, key: &str, value: &values::Value, is_inside: bool) {
        // `existingSecret` and `secretName` only point at one.
        let is_reference = key.starts_with("existing") || key.ends_with("Name") || key == "name";
        let is_secret = !is_reference && (is_inside || is_suggested_by(key));
        match value {
            values::Value::Map(map) => {
                map.iter().for_each(|(key, value)| self.learn(format!("{path}.{key}"), key, value, is_secret));
            }
            values::Value::List(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(at, item)| self.learn(format!("{path}[{at}]"), key, item, is_secret));
            }
            _ if is_secret => self.values.extend(value.spelling().map(|text| BASE64_STANDARD.encode(text))),
            _ => self.others.extend(value.spelling().map(|text| (path, text.to_owned()))),
        }
    }

    /// `text` with each secret value hidden.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let finder = self.finder.get_or_init(|| finder(&self.patterns()));
        finder.as_ref().map_or(text.into(), |finder| replace(finder, text, |_| HIDDEN))
    }

    /// The same for a message from templates. No key tells for sure that a value is harmless, so the user's other
    /// values are named by their keys, except for words that the `templates` hold themselves.
    pub fn redact_echoes(&self, message: &str, templates: &str) -> String {
        let mut labels = BTreeMap::new();
        for (path, value) in &self.others {
            // `toYaml` and `indent` keep lines whole, but not what lies between them.
            let pieces =
                pieces_of(&BASE64_STANDARD.encode(value), value).into_iter().chain(value.lines().flat_map(pieces));
            let echoed = pieces.filter(|piece| message.contains(piece) && !templates.contains(piece));
            labels.extend(echoed.map(|piece| (piece, format!("(value of {path})"))));
        }
        labels.extend(self.patterns().into_iter().map(|piece| (piece, HIDDEN.into())));
        let (finder, labels) = (finder(labels.keys()), Vec::from_iter(labels.values()));
        finder.map_or(message.into(), |finder| replace(&finder, message, |index| labels[index]).into())
    }

    fn patterns(&self) -> BTreeSet<String> {
        let names = self.names.join("\n");
        let mut patterns = BTreeSet::new();
        for encoded in &self.values {
            let plain = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap_or_default()).unwrap_or_default();
            // A Secret that holds a Service's name does not make that name secret.
            if !names.contains(&plain) || plain.is_empty() {
                patterns.extend(pieces_of(encoded, &plain));
            }
        }
        patterns
    }
}

/// What to look for, to find a value in base64, plain or escaped.
fn pieces_of(encoded: &str, plain: &str) -> Vec<String> {
    let escaped = Value::from(plain).to_string();
    [encoded, plain, &escaped[1..escaped.len() - 1]].into_iter().flat_map(pieces).collect()
}

fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.trim().chars().collect();
    let tail = &characters[characters.len().saturating_sub(PIECE)..];
    characters.chunks(PIECE).chain([tail]).filter(|piece| piece.len() >= SHORTEST).map(String::from_iter).collect()
}

fn finder<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Option<AhoCorasick> {
    AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns).ok()
}

/// Pieces that touch or overlap get one label, that of the first.
fn replace<'a, 'b>(finder: &AhoCorasick, text: &'a str, label: impl Fn(usize) -> &'b str) -> Cow<'a, str> {
    let mut found: Vec<_> = finder.find_overlapping_iter(text).collect();
    found.sort_by_key(|found| (found.start(), Reverse(found.end())));
    let (mut shown, mut end) = (String::new(), 0);
    for found in found {
        if shown.is_empty() || found.start() > end {
            shown.extend([&text[end..found.start()], label(found.pattern().as_usize())]);
        }
        end = end.max(found.end());
    }
    if end == 0 { text.into() } else { (shown + &text[end..]).into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn redactor(value: &str) -> Redactor {
        let secret = json!({"data": {"key": BASE64_STANDARD.encode(value)}});
        Redactor::new([(&ObjectId::new("", "Secret", "shop", "database"), &secret)])
    }

    #[test]
    fn hides_a_value_in_each_form_that_a_server_echoes() {
        let redactor = redactor("pa\"ss word");
        assert_eq!(redactor.redact("a pa\"ss word, b \"pa\\\"ss word\""), "a (hidden), b \"(hidden)\"");
        assert_eq!(redactor.redact("cGEic3Mgd29yZA=="), HIDDEN);
    }

    #[test]
    fn hides_a_long_value_whatever_is_left_after_its_last_whole_piece() {
        for length in PIECE..=2 * PIECE {
            let value: String =
                (100..).flat_map(|number: u32| number.to_string().into_bytes()).take(length).map(char::from).collect();
            assert_eq!(redactor(&value).redact(&format!("<{value}>")), "<(hidden)>");
        }
    }

    #[test]
    fn leaves_names_of_objects_readable() {
        assert_eq!(redactor("database").redact("Service shop/database"), "Service shop/database");
    }
}
