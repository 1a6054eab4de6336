//! Keeps Secret values out of text that is shown.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// Stands in for a value that is not shown.
pub const HIDDEN: &str = "(hidden)";

/// Shorter values, such as `true` and `5432`, turn up everywhere by chance. Hiding those would reveal them.
const SHORTEST: usize = 6;
/// A decrypted value is known to be secret, so it is hidden from this length on where it stands as a word of its own.
const SHORTEST_WORD: usize = 4;
/// A long value is searched for in pieces of this length, so that a truncated copy is hidden too.
const PIECE: usize = 64;
/// A longer value is a file, which nobody puts into a URL.
const LONGEST_COPY: usize = 8 << 10;
/// What `urlquery` escapes.
const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// What `urlJoin` escapes in a password.
const USER_INFO: &AsciiSet = &UNRESERVED.remove(b'$').remove(b'&').remove(b'+').remove(b',').remove(b';').remove(b'=');
/// What `urlJoin` escapes in a path.
const PATH: &AsciiSet = &USER_INFO.remove(b'/').remove(b':').remove(b'@');
/// What Jinja's `urlencode` escapes.
const JINJA: &AsciiSet = &UNRESERVED.add(b'~').remove(b'/');

/// Whether a key or some lines contain a word that suggests a secret. For use where there is no Secret to compare with.
pub fn is_suggested_by(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let words =
        ["passw", "passphrase", "secret", "token", "credential", "apikey", "api_key", "accesskey", "privatekey"];
    words.iter().any(|word| text.contains(word))
}

/// Finds the values of a set's Secrets where they were copied or echoed: plain, escaped for JSON or a URL, or in base64.
#[derive(Clone, Default)]
pub struct Redactor {
    values: Vec<String>,
    names: Vec<String>,
    keys: BTreeSet<String>,
    /// The path and value of each user value that no key marks as secret.
    others: Vec<(String, String)>,
    /// Decrypted values that are shorter than `SHORTEST`.
    words: Vec<String>,
    finder: std::sync::OnceLock<Option<AhoCorasick>>,
}

impl Redactor {
    /// Notes the name of an object, which stays readable even if a secret value repeats it.
    pub fn add_name(&mut self, name: String) {
        self.names.push(name);
    }

    /// Notes a Secret's key, which stays readable even if a secret value repeats it.
    pub fn add_key(&mut self, key: String) {
        self.keys.insert(key);
    }

    /// Learns a value of the user's that no key marks as secret, with its path.
    pub fn add_other(&mut self, path: &str, value: &str) {
        self.others.push((path.into(), value.into()));
    }

    /// Learns values that are in base64.
    pub fn add_encoded(&mut self, values: impl IntoIterator<Item = impl AsRef<str>>) {
        self.values.extend(values.into_iter().map(|value| value.as_ref().to_owned()));
        self.finder.take();
    }

    /// Learns values as they are.
    pub fn add_plain<'a>(&mut self, values: impl IntoIterator<Item = &'a String>) {
        self.add_encoded(
            values.into_iter().filter(|value| value.len() >= SHORTEST).map(|value| BASE64_STANDARD.encode(value)),
        );
    }

    /// Learns values that were encrypted. Their lines count too, since templates indent them anew.
    pub fn add_decrypted<'a>(&mut self, values: impl IntoIterator<Item = &'a str>) {
        for value in values {
            let lines =
                value.lines().filter(|line| line.trim().len() >= SHORTEST && value.contains('\n')).map(str::trim);
            self.add_plain(&Vec::from_iter(lines.chain([value]).map(String::from)));
            self.words.extend((SHORTEST_WORD..SHORTEST).contains(&value.len()).then(|| value.into()));
        }
    }

    /// `text` with each secret value hidden.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.finder().map_or(text.into(), |finder| replace(finder, text, |_| HIDDEN))
    }

    /// `text` with a star for each byte of a secret value, so that places in it stay where they are.
    pub fn star_out(&self, text: &str) -> String {
        let mut starred = text.to_owned();
        for found in self.finder().into_iter().flat_map(|finder| matches(finder, text)) {
            let stars = text[found.range()].bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' });
            starred.replace_range(found.range(), &String::from_iter(stars));
        }
        starred
    }

    fn finder(&self) -> Option<&AhoCorasick> {
        self.finder.get_or_init(|| finder(&self.patterns())).as_ref()
    }

    /// Like [`Self::redact`], for a message that templates produced. Any user value may be secret, so those not marked
    /// as secret are replaced by their keys, except for words that appear in the `templates` themselves.
    pub fn redact_echoes(&self, message: &str, templates: &str) -> String {
        let mut labels = BTreeMap::new();
        for (path, value) in &self.others {
            // Search line by line too, since `toYaml` and `indent` change the white space between lines.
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
        for encoded in BTreeSet::from_iter(&self.values) {
            let plain = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap_or_default()).unwrap_or_default();
            // A Secret that holds a Service's name does not make that name secret, nor does a value that names a key.
            if !names.contains(&plain) && !self.keys.contains(&plain) || plain.is_empty() {
                patterns.extend(pieces_of(encoded, &plain));
            }
        }
        patterns.extend(self.words.iter().filter(|word| !names.contains(*word)).cloned());
        patterns
    }
}

/// What to look for, to find a value in base64, plain or escaped.
fn pieces_of(encoded: &str, plain: &str) -> Vec<String> {
    let escaped = Value::from(plain).to_string();
    let mut forms = vec![encoded.to_owned(), plain.to_owned(), escaped[1..escaped.len() - 1].to_owned()];
    if (SHORTEST..=LONGEST_COPY).contains(&plain.len()) {
        // As `toJson`, a YAML string in single quotes and `html` spell it.
        forms.push(forms[2].replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"));
        forms.push(plain.replace('\'', "''"));
        forms.push(
            plain
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('\'', "&#39;")
                .replace('"', "&#34;"),
        );
        for set in [UNRESERVED, USER_INFO, PATH, JINJA] {
            let escaped = utf8_percent_encode(plain, set).to_string();
            forms.extend([escaped.replace("%20", "+"), escaped]);
        }
        // Inside a longer text, a value's base64 depends on its offset, so try all three. The characters at both ends
        // also depend on the neighbouring bytes.
        for offset in 0..3 {
            let shifted = BASE64_STANDARD.encode([&"  "[..offset], plain].concat());
            let own = &shifted[(4 * offset).div_ceil(3)..4 * (offset + plain.len()) / 3];
            forms.extend([own.to_owned(), own.replace('+', "-").replace('/', "_")]);
        }
        forms.push(BASE64_STANDARD.encode(encoded));
    }
    forms.sort_unstable();
    forms.dedup();
    forms.iter().flat_map(|form| pieces(form)).collect()
}

fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.trim().chars().collect();
    let tail = &characters[characters.len().saturating_sub(PIECE)..];
    characters.chunks(PIECE).chain([tail]).filter(|piece| piece.len() >= SHORTEST).map(String::from_iter).collect()
}

fn finder<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Option<AhoCorasick> {
    AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns).ok()
}

fn matches(finder: &AhoCorasick, text: &str) -> impl Iterator<Item = Match> {
    let is_word = |found: &Match| {
        !text[..found.start()].ends_with(char::is_alphanumeric)
            && !text[found.end()..].starts_with(char::is_alphanumeric)
    };
    finder.find_overlapping_iter(text).filter(move |found| found.len() >= SHORTEST || is_word(found))
}

/// Replaces each match with its label. Matches that touch or overlap get one label, that of the first.
fn replace<'a, 'b>(finder: &AhoCorasick, text: &'a str, label: impl Fn(usize) -> &'b str) -> Cow<'a, str> {
    let mut found = Vec::from_iter(matches(finder, text));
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
    use super::*;

    fn redactor(value: &str) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.add_name("Secret shop/database".into());
        redactor.add_encoded([BASE64_STANDARD.encode(value)]);
        redactor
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
    fn hides_a_value_in_each_form_that_a_template_gives_it() {
        let redactor = redactor("it's <a&b>/c");
        for copy in
            ["it''s <a&b>/c", r"it's \u003ca\u0026b\u003e/c", "it%27s+%3Ca%26b%3E%2Fc", "it&#39;s &lt;a&amp;b&gt;/c"]
        {
            assert_eq!(redactor.redact(copy), HIDDEN);
        }
    }

    #[test]
    fn leaves_names_of_objects_readable() {
        assert_eq!(redactor("database").redact("Service shop/database"), "Service shop/database");
    }
}
