//! The variables of `postBuild`, which have the forms of a shell's.

use anyhow::{Context, Result, bail, ensure};

use crate::stack::sources::glob;
use crate::syntax::gotemplate::MAX_TEXT;

const MAX_DEPTH: usize = 16;
/// The longer of two that start alike comes first.
const OPERATORS: [&str; 21] =
    [":=", ":-", ":?", ":+", "=", "-", "+", ":", "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^", "^", ",,", ",", ""];

/// Gives a variable's value, or `None` if it is not set.
pub(super) type Lookup<'a> = &'a mut dyn FnMut(&str) -> Result<Option<String>>;

/// `text` with each `${...}` replaced, and `$$` as `$`.
pub(super) fn substitute(text: &str, lookup: Lookup<'_>) -> Result<String> {
    until(&mut { text }, &[], lookup, 0)
}

/// Reads up to one of `ends`, or to the end if there is none.
fn until(rest: &mut &str, ends: &[char], lookup: Lookup<'_>, depth: usize) -> Result<String> {
    ensure!(depth <= MAX_DEPTH, "variables nest more than {MAX_DEPTH} levels deep");
    let mut out = String::new();
    loop {
        let (plain, after) =
            rest.split_at(rest.find(|c| c == '$' || c == '\\' || ends.contains(&c)).unwrap_or(rest.len()));
        out.push_str(plain);
        *rest = after;
        let (kept, length) = match after.as_bytes() {
            [b'$', b'{', ..] => {
                *rest = &after[2..];
                out += &variable(rest, lookup, depth)?;
                ensure!(out.len() <= MAX_TEXT, "the text is over the limit of {} MiB", MAX_TEXT >> 20);
                continue;
            }
            [b'$', b'$', ..] => ("$", 2),
            [b'\\', b'/' | b'\\', ..] if ends.contains(&'/') => (&after[1..2], 2),
            [b'$' | b'\\', ..] => (&after[..1], 1),
            _ => return Ok(out),
        };
        out.push_str(kept);
        *rest = &after[length..];
    }
}

/// Reads what follows `${`.
fn variable(rest: &mut &str, lookup: Lookup<'_>, depth: usize) -> Result<String> {
    let (is_length, inside) = rest.strip_prefix('#').map_or((false, *rest), |inside| (true, inside));
    let (name, after) =
        inside.split_at(inside.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inside.len()));
    ensure!(!name.is_empty(), "a name must follow ${{; write $${{ for the text itself");
    let operator = OPERATORS.into_iter().find(|operator| after.starts_with(operator)).unwrap_or_default();
    *rest = &after[operator.len()..];
    let divider = operator.chars().next().filter(|c| *c == '/' || operator == ":");
    let first = until(rest, &Vec::from_iter(divider.into_iter().chain(['}'])), lookup, depth + 1)?;
    let mut second = None;
    if let Some(after) = divider.and_then(|divider| rest.strip_prefix(divider)) {
        *rest = after;
        second = Some(until(rest, &['}'], lookup, depth + 1)?);
    }
    *rest = rest
        .strip_prefix('}')
        .filter(|_| !operator.is_empty() || first.is_empty())
        .with_context(|| format!("${{{name} is not closed"))?;
    let value = lookup(name)?.unwrap_or_default();
    if is_length { Ok(value.len().to_string()) } else { apply(value, operator, first, second) }
}

fn apply(value: String, operator: &str, first: String, second: Option<String>) -> Result<String> {
    let (head, tail) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let (other, length) = (second.as_deref().unwrap_or_default(), value.len() as i64);
    Ok(match operator {
        "" => value,
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => head.to_uppercase() + tail,
        "," => head.to_lowercase() + tail,
        "/" => value.replacen(&first, other, 1),
        "//" if !first.is_empty() && value.len() / first.len() * other.len() > MAX_TEXT => {
            bail!("the text grows too large")
        }
        "//" => value.replace(&first, other),
        "/#" => value.strip_prefix(&first).map_or(value.clone(), |rest| [other, rest].concat()),
        "/%" => value.strip_suffix(&first).map_or(value.clone(), |rest| [rest, other].concat()),
        ":" => {
            let Ok(start) = first.trim().parse::<i64>() else { return Ok(value) };
            let start = if start < 0 { start + length } else { start }.clamp(0, length);
            let end =
                other.trim().parse().map_or(length, |count: i64| start.saturating_add(count).clamp(start, length));
            String::from_utf8_lossy(&value.as_bytes()[start as usize..end as usize]).into()
        }
        "#" | "##" | "%" | "%%" => {
            let (pattern, is_prefix) = (glob(&first, true)?, operator.starts_with('#'));
            let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
            let parts = cuts.map(|(before, after)| if is_prefix { (before, after) } else { (after, before) });
            let left = parts.filter(|(removed, _)| pattern.is_match(removed)).map(|(_, left)| left);
            if operator.len() == 2 { left.min_by_key(|it| it.len()) } else { left.max_by_key(|it| it.len()) }
                .unwrap_or(&value)
                .into()
        }
        _ if value.is_empty() => first,
        _ => value,
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn the_forms_mean_what_they_mean_in_bash() {
        let forms = "${v} ${none} ${none:=a${v}} ${v:-b} ${#v} ${v:2} ${v:1:3} ${v^^} ${v^} ${v,,} ${v/b/x} ${v//b/x} ${v/#ab/x} \
            ${v/%bC/x} ${v//.} ${v#*.} ${v##*.} ${v%.*} ${v%%.*}";
        let bash = Command::new("bash").args(["-c", &format!("v=ab.b.bC; printf %s \"{forms}\"")]).output().unwrap();
        let lookup = &mut |name: &str| Ok((name == "v").then(|| "ab.b.bC".to_owned()));
        assert_eq!(super::substitute(forms, lookup).unwrap(), String::from_utf8_lossy(&bash.stdout));
        assert_eq!(super::substitute(r"$v $${v} $$$$ \\ }", lookup).unwrap(), r"$v ${v} $$ \\ }");
        assert!(super::substitute("${v", lookup).is_err() && super::substitute("${.a}", lookup).is_err());
    }
}
