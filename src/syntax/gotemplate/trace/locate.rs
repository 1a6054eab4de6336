//! Finds the generated text of a function's arguments in its result.

use std::collections::VecDeque;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use foldhash::HashMap;

use super::{Mark, Source};

/// Up to this many texts are searched for one by one.
const FEW: usize = 16;
/// The shortest text that is searched for alone. A shorter one would match by chance.
const DISTINCT: usize = 6;
/// How much of its line is searched for along with a short text.
const CONTEXT: usize = 24;

/// The marks of `sources`, moved to where their text appears in `result`, and whether all of them were found.
pub(super) fn all(sources: &[Source], result: &str) -> (Vec<Mark>, bool) {
    let is_many = sources.iter().map(|source| source.marks.len()).sum::<usize>() > FEW;
    let (mut found, mut from, mut index) = (Vec::new(), 0, None);
    for Source { text, marks } in sources {
        if let Some(whole) = (sources.len() <= FEW && !text.is_empty()).then(|| find(result, text, from)).flatten() {
            found.extend(marks.iter().map(|mark| mark.moved(0, whole.start)));
            from = whole.end;
            continue;
        }
        for mark in marks.iter() {
            let indexed = is_many.then(|| {
                let index = index.get_or_insert_with(|| Finder::new(sources).occurrences(result));
                index.get_mut(&text[mark.range.clone()]).filter(|_| mark.range.len() >= DISTINCT)?.pop_front()
            });
            let Some(range) = indexed.flatten().or_else(|| one(text, mark.range.clone(), result, from)) else {
                return (in_order(found), false);
            };
            from = range.end;
            found.push(Mark { range, form: mark.form });
        }
    }
    (in_order(found), true)
}

/// Sorts marks, and drops each that overlaps an earlier one.
pub(super) fn in_order(mut marks: Vec<Mark>) -> Vec<Mark> {
    marks.sort_by_key(|mark| mark.range.start);
    marks.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    marks
}

/// A text without the quotes and white space around it, which belong to YAML.
pub(super) fn unquoted(text: &str) -> Range<usize> {
    let (start, trimmed) = (text.len() - text.trim_start().len(), text.trim());
    let is_quoted = trimmed.len() > 2 && ['"', '\''].iter().any(|c| trimmed.starts_with(*c) && trimmed.ends_with(*c));
    start + usize::from(is_quoted)..start + trimmed.len() - usize::from(is_quoted)
}

/// Functions mostly keep the order of their arguments, so the search starts where the last one ended.
fn find(result: &str, text: &str, from: usize) -> Option<Range<usize>> {
    let start = result[from..].find(text).map(|at| from + at).or_else(|| result.find(text))?;
    Some(start..start + text.len())
}

fn one(source: &str, range: Range<usize>, result: &str, from: usize) -> Option<Range<usize>> {
    let text = Some(&source[range.clone()]).filter(|text| !text.is_empty())?;
    if text.len() < DISTINCT {
        let before = &source[source.ceil_char_boundary(range.start.saturating_sub(CONTEXT))..range.start];
        let lead = before.rsplit('\n').next().unwrap_or_default().trim_start();
        return find(result, &[lead, text].concat(), from).map(|found| found.start + lead.len()..found.end);
    }
    find(result, text, from).or_else(|| {
        let json = serde_json::Value::from(text).to_string();
        let escaped = &json[1..json.len() - 1];
        let for_html = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        let spellings = [escaped, &for_html, &text.replace('\'', "''")];
        spellings.into_iter().find_map(|spelling| find(result, spelling, from)).or_else(|| by_words(text, result, from))
    })
}

/// Finds a text that was indented or folded, starting from its longest word, which is the likeliest to be unique.
fn by_words(text: &str, result: &str, from: usize) -> Option<Range<usize>> {
    let words = Vec::from_iter(text.split_whitespace());
    let (longest, anchor) = words.iter().enumerate().rev().max_by_key(|(_, word)| word.len())?;
    let mut range = find(result, anchor, from).filter(|_| words.len() > 1)?;
    for word in words[..longest].iter().rev() {
        range.start = result[..range.start].rfind(word)?;
    }
    for word in &words[longest + 1..] {
        range.end += result[range.end..].find(word)? + word.len();
    }
    Some(range)
}

/// Searches for all generated texts of some arguments at once.
pub(super) struct Finder<'a> {
    texts: Vec<(&'a str, usize)>,
    searcher: Option<AhoCorasick>,
    has_other_text: bool,
}

impl<'a> Finder<'a> {
    pub fn new(sources: &'a [Source]) -> Self {
        let marked = sources.iter().flat_map(|Source { text, marks }| marks.iter().map(move |mark| (text, mark)));
        let texts = marked.map(|(text, mark)| (&text[mark.range.clone()], mark.form));
        let texts = Vec::from_iter(texts.filter(|(text, _)| !text.is_empty()));
        let mut builder = AhoCorasick::builder();
        let builder = builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        Self {
            searcher: builder.build(texts.iter().map(|(text, _)| text)).ok(),
            texts,
            has_other_text: sources.iter().any(Source::has_other_text),
        }
    }

    /// The marks of the generated texts that appear in `part`.
    pub fn within(&self, part: &str) -> Vec<Mark> {
        let hits = self.searcher.iter().flat_map(|searcher| searcher.find_iter(part));
        let hits = hits.filter(|hit| hit.len() >= DISTINCT || hit.len() == part.len());
        let marks = Vec::from_iter(hits.map(|hit| Mark { range: hit.range(), form: self.texts[hit.pattern()].1 }));
        if !marks.is_empty() || self.texts.len() > FEW {
            return marks;
        }
        let long = self.texts.iter().filter(|(text, _)| text.len() >= DISTINCT);
        in_order(Vec::from_iter(
            long.filter_map(|(text, form)| Some(Mark { range: one(text, 0..text.len(), part, 0)?, form: *form })),
        ))
    }

    /// The form of the generated text that `part` was cut from.
    pub fn around(&self, part: &str) -> Option<usize> {
        let is_likely = part.len() >= DISTINCT || !self.has_other_text;
        self.texts.iter().take(FEW).find(|(text, _)| is_likely && text.contains(part)).map(|(_, form)| *form)
    }

    fn occurrences(&self, result: &str) -> HashMap<&'a str, VecDeque<Range<usize>>> {
        let mut index = HashMap::<_, VecDeque<_>>::default();
        for hit in self.searcher.iter().flat_map(|searcher| searcher.find_iter(result)) {
            index.entry(self.texts[hit.pattern()].0).or_default().push_back(hit.range());
        }
        index
    }
}
