//! Hides what may be secret in lines of source. Lengths in bytes stay, so that spans still fit.

/// Whether a template may print a Secret.
pub fn makes_secret(source: &str) -> bool {
    let says_so = |line: &str| {
        line.split("kind")
            .skip(1)
            .any(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':') && rest.contains("Secret"))
    };
    source.contains("stringData") || source.lines().any(says_so)
}

/// Masks a line of YAML except for its key and layout.
pub(super) fn line(line: &str) -> String {
    let line_end = line.trim_end_matches('\r');
    let content = line_end.trim_start_matches([' ', '\t', '-']);
    let after_key = content.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-./".contains(c));
    let value = match after_key.strip_prefix(':') {
        Some(value) if value.is_empty() || value.starts_with([' ', '\t']) => value.trim_start(),
        _ => content,
    };
    let hidden = value.strip_prefix(['"', '\'', '[', '{', '|', '>', '#']).unwrap_or(value);
    [&line_end[..line_end.len() - hidden.len()], &"*".repeat(hidden.len()), &line[line_end.len()..]].concat()
}

/// Masks a Go or Jinja template except for its YAML keys and the code in its tags.
pub(super) fn template(source: &str) -> String {
    let (mut shown, mut rest) = (String::with_capacity(source.len()), source);
    while !rest.is_empty() {
        let opening = rest.match_indices('{').map(|(at, _)| at).find(|at| rest[at + 1..].starts_with(['{', '%']));
        let (text, tag) = rest.split_at(opening.unwrap_or(rest.len()));
        for (index, part) in text.split_inclusive('\n').enumerate() {
            match part.strip_suffix('\n') {
                _ if index == 0 && !shown.is_empty() => stars(&mut shown, part),
                Some(whole) => shown.extend([&line(whole), "\n"]),
                None => shown.push_str(&line(part)),
            }
        }
        rest = code(&mut shown, tag);
    }
    shown
}

/// Copies one tag without its comment and its strings, and returns what follows it.
fn code<'a>(shown: &mut String, tag: &'a str) -> &'a str {
    let closing = if tag.starts_with("{%") { "%}" } else { "}}" };
    let mut rest = tag;
    while let Some(c) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix(closing) {
            shown.push_str(closing);
            return after;
        }
        let is_comment = rest.starts_with("/*");
        let (opening, after) = rest.split_at(if is_comment { 2 } else { c.len_utf8() });
        let length = match c {
            _ if is_comment => after.find("*/").unwrap_or(after.len()),
            '"' | '\'' | '`' => string_length(after, c),
            _ => 0,
        };
        let names_template = length > 0
            && after[..length].chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
            && ["include", "template", "define"].iter().any(|word| shown.trim_end().ends_with(word));
        shown.push_str(opening);
        if names_template {
            shown.push_str(&after[..length])
        } else {
            stars(shown, &after[..length])
        }
        rest = &after[length..];
        if let Some(after) = rest.strip_prefix(c).filter(|_| matches!(c, '"' | '\'' | '`')) {
            shown.push(c);
            rest = after;
        }
    }
    rest
}

/// How far it is to the closing quote.
fn string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let closes = |c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && quote != '`' && !is_escaped;
        closes
    };
    text.find(closes).unwrap_or(text.len())
}

fn stars(shown: &mut String, text: &str) {
    shown.extend(text.bytes().map(|byte| if byte.is_ascii_whitespace() { char::from(byte) } else { '*' }));
}
