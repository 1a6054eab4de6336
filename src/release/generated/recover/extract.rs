//! Extracts old generated values from an applied field, using the current render of that field as a pattern.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;

use crate::release::generated::credential::{decode, is_base64};
use crate::release::generated::field::Part;
use crate::release::generated::label::{self, Label};

const PEM_START: &str = "-----BEGIN ";

/// When an applied value may differ in length from the generated part in the render.
pub struct Leeway<'a> {
    /// Whether the form with this index is a time or a number, whose length varies.
    pub varies: &'a dyn Fn(usize) -> bool,
    /// Whether the field is a Secret's key that holds nothing else, and so may hold any password.
    pub is_whole_key: bool,
}

/// For each generated part of `parts`, including those inside base64, the text in its place in `applied`, if found.
pub fn extract(parts: &[Part], applied: &str, leeway: &Leeway) -> Vec<Option<String>> {
    let (mut texts, mut holes) = (vec![String::new()], Vec::new());
    for part in parts {
        match (part, texts.last_mut()) {
            (Part::Text(text), Some(last)) => last.push_str(text),
            _ => {
                holes.push(part);
                texts.push(String::new());
            }
        }
    }
    let pattern = Pattern { texts, holes, leeway };
    let found = pattern.in_same_text(applied).unwrap_or_else(|| pattern.by_labels(applied));
    let inner = |(hole, found): (&&Part, Option<&str>)| match hole {
        Part::Base64(inner) => extract(inner, &found.and_then(decode).unwrap_or_default(), leeway),
        _ => vec![found.map(String::from)],
    };
    pattern.holes.iter().zip(found).flat_map(inner).collect()
}

/// Generated parts, and the ordinary texts before, between and after them.
struct Pattern<'a> {
    texts: Vec<String>,
    holes: Vec<&'a Part>,
    leeway: &'a Leeway<'a>,
}

impl Pattern<'_> {
    /// Extracts the parts if the text around them is the same in `applied` as in the render.
    fn in_same_text<'t>(&self, applied: &'t str) -> Option<Vec<Option<&'t str>>> {
        let (mut rest, mut found) = (applied.strip_prefix(&self.texts[0])?, Vec::new());
        for (index, after) in self.texts[1..].iter().enumerate() {
            // Versions of Helm disagree on the line breaks that end a text.
            let after = if index + 1 == self.holes.len() { after.trim_end() } else { after };
            let text = self.read(index, rest)?;
            rest = rest[text.len()..].strip_prefix(after)?;
            found.push(Some(text));
        }
        rest.trim().is_empty().then_some(found)
    }

    /// For when the surrounding text changed: looks for each part after the word that precedes it in the render, and
    /// accepts it if its label matches.
    fn by_labels<'t>(&self, applied: &'t str) -> Vec<Option<&'t str>> {
        let own = label::between(&self.texts);
        let (mut texts, mut candidates, mut end) = (Vec::new(), Vec::new(), 0);
        for (start, hole) in self.starts(&own, applied) {
            if let Some(text) = self.read(hole, &applied[start..]).filter(|_| start >= end) {
                texts.push(&applied[end..start]);
                candidates.push(text);
                end = start + text.len();
            }
        }
        texts.push(&applied[end..]);
        let theirs = label::between(&texts);
        let mut found = vec![None; own.len()];
        let named = |it: &Label| if it.name == 0 { it.long } else { it.name ^ it.word };
        for feature in [named, |it: &Label| it.long, |it: &Label| it.short, |it: &Label| it.context] {
            let (ours, others) = (sole(&own, feature), sole(&theirs, feature));
            for (index, other) in ours.iter().filter_map(|(feature, index)| index.zip(*others.get(feature)?)) {
                let names = [own[index].name, theirs[other].name];
                found[index] =
                    found[index].or((names[0] == names[1] || names.contains(&0)).then_some(candidates[other]));
            }
        }
        found
    }

    /// The offsets in `applied` where a part may start, in order, each with the index of a candidate part.
    fn starts(&self, own: &[Label], applied: &str) -> Vec<(usize, usize)> {
        let is_pem = |hole: usize| matches!(self.holes[hole], Part::Generated(_, text) if text.starts_with(PEM_START));
        let mut leads = HashMap::<_, Vec<_>>::new();
        for (hole, label) in own.iter().enumerate() {
            let lead = if is_pem(hole) {
                PEM_START
            } else if label.lead.is_empty() {
                "\n"
            } else {
                &label.lead
            };
            let holes = leads.entry(lead).or_default();
            // Parts after the same word are mostly of one kind, so trying a few of them is enough.
            holes.extend((holes.len() < 4).then_some(hole));
        }
        let (leads, holes): (Vec<_>, Vec<_>) = leads.into_iter().unzip();
        let mut starts = Vec::from_iter(self.texts[0].is_empty().then_some((0, 0)));
        for hit in AhoCorasick::new(&leads).iter().flat_map(|searcher| searcher.find_overlapping_iter(applied)) {
            let start = if leads[hit.pattern()] == PEM_START { hit.start() } else { hit.end() };
            starts.extend(holes[hit.pattern()].iter().map(|hole| (start, *hole)));
        }
        starts.sort_unstable();
        starts
    }

    /// The prefix of `rest` that could be the value of the part with index `hole`.
    fn read<'t>(&self, hole: usize, rest: &'t str) -> Option<&'t str> {
        let next = self.texts[hole + 1].chars().next();
        let is_last = hole + 1 == self.holes.len();
        let found = match self.holes[hole] {
            Part::Generated(_, own) if own.starts_with(PEM_START) => {
                let end = rest.strip_prefix(PEM_START).and(rest.find("-----END "))? + PEM_START.len();
                &rest[..end + rest.get(end..)?.find("-----")? + "-----".len()]
            }
            Part::Generated(..) if self.leeway.is_whole_key => rest.strip_suffix(&self.texts[hole + 1]).unwrap_or(rest),
            Part::Generated(form, own) => {
                let ends_well = |text: &&str| {
                    let actual = rest[text.len()..].chars().next();
                    actual == next || next.is_none() && !is_last || !actual.is_some_and(char::is_alphanumeric)
                };
                let same_length =
                    rest.get(..own.len()).filter(|text| text.contains('\n') == own.contains('\n')).filter(ends_well);
                let up_to_next = || rest.split(|c| Some(c) == next || c == '\n').next().filter(|text| text.len() < 64);
                let is_like_a_time = |text: &&str| text.contains(|c: char| c.is_ascii_digit());
                match (self.leeway.varies)(*form) {
                    true if same_length.is_some_and(|text| rest[text.len()..].chars().next() == next) => same_length?,
                    true => up_to_next().filter(is_like_a_time)?,
                    // Text with spaces is prose rather than a password, even if it has the right length.
                    false => same_length
                        .filter(|text| own.contains(|c| !is_base64(c)) || own.len() < 16 || !text.contains(' '))?,
                }
            }
            _ => {
                let length = rest.find(|c| !is_base64(c) && c != '=').unwrap_or(rest.len());
                let after = self.texts[hole + 1].split(|c| !is_base64(c)).next().unwrap_or_default();
                rest[..length].strip_suffix(after)?
            }
        };
        (!found.is_empty()).then_some(found)
    }
}

/// For each value of `feature`, the index of the only label that has it, or `None` if several do.
fn sole(labels: &[Label], feature: fn(&Label) -> u64) -> HashMap<u64, Option<usize>> {
    let mut holders = HashMap::new();
    for (index, label) in labels.iter().enumerate() {
        holders.entry(feature(label)).and_modify(|holder| *holder = None).or_insert(Some(index));
    }
    holders
}
