//! Tells the generated parts of one text apart by the ordinary text around them.

use crate::package::render::fingerprint;

/// The most bytes that [`Label::lead`] keeps.
const LEAD: usize = 40;

/// Describes the text around a generated part. [`super::store::Landing`] explains the fingerprints.
#[derive(Clone, Debug, Default)]
pub struct Label {
    pub shape: u64,
    pub long: u64,
    pub short: u64,
    pub word: u64,
    pub context: u64,
    pub name: u64,
    /// The text before the part on its line, back to the previous part.
    pub line: String,
    /// The last word of `line` and the punctuation after it.
    pub lead: String,
}

/// The labels of the generated parts that lie between `texts`. There is one more text than there are parts.
pub fn between(texts: &[impl AsRef<str>]) -> Vec<Label> {
    let texts = Vec::from_iter(texts.iter().map(AsRef::as_ref));
    let (whole, mut outline) = (fingerprint(&Vec::from_iter(texts.iter().map(|text| text.trim()))), Outline::default());
    let names = super::item_name::between(&texts);
    let label = |(index, pair): (usize, &[&str])| {
        let (before, after) = (pair[0], pair[1]);
        before.split('\n').skip(usize::from(index > 0)).for_each(|line| outline.enter(line));
        let line = before.rsplit('\n').next().unwrap_or_default();
        let (words, parents) = (words(line), outline.parents());
        let near =
            |lines: &mut dyn Iterator<Item = &str>| Vec::from_iter(lines.take(2).map(|line| line.trim().to_owned()));
        Label {
            shape: fingerprint(&(whole, index)),
            long: fingerprint(&(parents, &words)),
            short: fingerprint(&(parents, words.last())),
            context: fingerprint(&(near(&mut before.rsplit('\n')), near(&mut after.split('\n')))),
            name: names[index],
            word: fingerprint(&words.last()),
            lead: lead(line).into(),
            line: line.into(),
        }
    };
    texts.windows(2).enumerate().map(label).collect()
}

pub fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn lead(line: &str) -> &str {
    let start = line.trim_end_matches(|c: char| !c.is_alphanumeric()).trim_end_matches(char::is_alphanumeric).len();
    line[start.max(line.ceil_char_boundary(line.len().saturating_sub(LEAD)))..].trim_start()
}

/// The INI or TOML section and the less indented lines that enclose the latest line.
#[derive(Default)]
struct Outline {
    section: u64,
    /// The enclosing lines, then the latest line. Each has its indentation and a fingerprint that includes its parents.
    lines: Vec<(usize, u64)>,
}

impl Outline {
    fn enter(&mut self, line: &str) {
        let indent = line.len() - line.trim_start().len();
        if line.is_empty() {
            return self.lines.push((usize::MAX, self.lines.last().map_or(self.section, |(_, above)| *above)));
        }
        while self.lines.last().is_some_and(|(other, _)| *other >= indent) {
            self.lines.pop();
        }
        if line.starts_with('[') && line.trim_end().ends_with(']') {
            self.section = fingerprint(&line.trim_end());
        }
        let above = self.lines.last().map_or(self.section, |(_, above)| *above);
        self.lines.push((indent, fingerprint(&(above, words(line)))));
    }

    fn parents(&self) -> u64 {
        match self.lines[..] {
            // A part at the very start of a line has no enclosing lines, only a section.
            [.., (_, above), (indent, _)] if indent != usize::MAX => above,
            _ => self.section,
        }
    }
}
