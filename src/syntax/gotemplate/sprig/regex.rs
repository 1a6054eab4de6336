//! Regular expressions. Each pattern is compiled once.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use regex_lite::Regex;

use super::{Family, ensure_list_fits, ensure_text_fits, re2};
use crate::syntax::gotemplate::{Args, Function, List, ListKind, MAX_ITEMS, Str, Value, budget, fmt};

pub const FUNCTIONS: Family = &[
    ("regexMatch", Function::new(2, |args| args.strings(0).map(|_| is_match(args).unwrap_or(false.into())))),
    ("mustRegexMatch", Function::new(2, is_match)),
    (
        "regexFind mustRegexFind",
        Function::new(2, |args| Ok(regex(args)?.find(args.string(1)?).map_or("", |m| m.as_str()).into())),
    ),
    ("regexFindAll mustRegexFindAll", Function::new(3, find_all)),
    ("regexReplaceAll mustRegexReplaceAll", Function::new(3, |args| replace(args, true))),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", Function::new(3, |args| replace(args, false))),
    ("regexSplit mustRegexSplit", Function::new(3, split)),
    ("regexQuoteMeta", Function::new(1, quote_meta)),
];

const MOST_CACHED: usize = 1024;

thread_local! {
    static COMPILED: RefCell<HashMap<Str, Rc<Regex>>> = RefCell::default();
}

fn regex(args: Args) -> Result<Rc<Regex>> {
    let pattern = args.string(0)?;
    // A match takes time in proportion to both lengths.
    budget::spend((args.string(1)?.len() / 2).saturating_mul(1 + pattern.len() / 128))?;
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        }
        if compiled.len() == MOST_CACHED {
            compiled.clear();
        }
        budget::spend(100 + 4 * pattern.len())?;
        let regex = Rc::new(re2::compile(pattern).map_err(|fault| anyhow!("invalid regular expression: {fault}"))?);
        compiled.insert(pattern.clone(), regex.clone());
        Ok(regex)
    })
}

fn is_match(args: Args) -> Result<Value> {
    Ok(regex(args)?.is_match(args.string(1)?).into())
}

/// The match limit in the third argument, where a negative number means none. It is capped just above `MAX_ITEMS`.
fn limit(args: Args) -> Result<usize> {
    Ok(args.int(2)?.try_into().unwrap_or(usize::MAX).min(MAX_ITEMS + 1))
}

fn find_all(args: Args) -> Result<Value> {
    let found: Vec<_> = regex(args)?.find_iter(args.string(1)?).take(limit(args)?).map(|m| m.as_str()).collect();
    ensure_list_fits(found.len())?;
    Ok(if found.is_empty() { List::nil(ListKind::Strings).into() } else { Value::strings(found) })
}

fn replace(args: Args, expand: bool) -> Result<Value> {
    let (regex, text, replacement) = (regex(args)?, args.string(1)?, args.string(2)?);
    let (mut out, mut done) = (String::new(), 0);
    let references = replacement.matches('$').count();
    for groups in regex.captures_iter(text) {
        let whole = groups.get(0).map_or(done..done, |whole| whole.range());
        out.push_str(&text[done..whole.start]);
        budget::spend(1 + references)?;
        if expand {
            ensure_text_fits(references, whole.len())?;
            groups.expand(replacement, &mut out)
        } else {
            out.push_str(replacement)
        }
        fmt::ensure_fits(&out)?;
        done = whole.end;
    }
    Ok((out + &text[done..]).into())
}

/// An empty match at either end of the text makes no empty piece.
fn split(args: Args) -> Result<Value> {
    let (regex, text) = (regex(args)?, args.string(1)?);
    let Some(cuts) = limit(args)?.checked_sub(1) else { return Ok(List::nil(ListKind::Strings).into()) };
    let (mut pieces, mut start, mut end) = (Vec::new(), 0, 0);
    for found in regex.find_iter(text).filter(|found| found.end() > 0).take(cuts) {
        pieces.push(&text[start..found.start()]);
        (start, end) = (found.end(), found.start());
    }
    if end < text.len() || text.is_empty() && !args.string(0)?.is_empty() {
        pieces.push(&text[start..]);
    }
    ensure_list_fits(pieces.len())?;
    Ok(Value::strings(pieces))
}

fn quote_meta(args: Args) -> Result<Value> {
    let escaped = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
    Ok(String::from_iter(args.string(0)?.chars().flat_map(escaped)).into())
}
