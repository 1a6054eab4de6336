//! Tells the generated parts of one text apart by the ordinary text around them.

use crate::package::render::fingerprint;

/// How much of the text before a part is kept as it is.
const LEAD: usize = 40;

/// The numbers are those of [`super::store::Landing`].
#[derive(Clone, Debug, Default)]
pub struct Label {
    pub shape: u64,
    pub long: u64,
    pub short: u64,
    pub word: u64,
    pub context: u64,
    pub name: u64,
    /// The text on its line, back to the previous part.
    pub line: String,
    /// The last word of that, with what follows it.
    pub lead: String,
}

/// The labels of the parts that lie between these texts, of which there is one more than there are parts.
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
    /// The indentation of each, and its fingerprint with those of the lines above. The latest line is the last.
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
            // A part that starts its line is enclosed by nothing.
            [.., (_, above), (indent, _)] if indent != usize::MAX => above,
            _ => self.section,
        }
    }
}
