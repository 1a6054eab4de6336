//! From a range of versions to a tag.

use anyhow::{Context, Result, bail};
use reqwest::Url;
use reqwest::header::LINK;
use serde_json::Value;

use super::reference::Reference;
use super::session::{Fetched, MAX_DOCUMENT, Session};
use crate::manifest::{items, text};
use crate::semver::{Constraint, Version};

const MAX_PAGES: usize = 1000;

/// The newest version of a chart that fits. Without a range that is the newest stable one, or any with `devel`.
pub(super) async fn choose(
    session: &mut Session<'_>,
    reference: &Reference,
    wanted: Option<&str>,
    devel: bool,
) -> Result<String> {
    let wanted = wanted.map(str::trim).filter(|wanted| !wanted.is_empty());
    let range = wanted.unwrap_or(if devel { ">=0.0.0-0" } else { "*" });
    let constraint = || Constraint::parse(range).with_context(|| format!("the version {range:?}"));
    if let Some(version) = reference.tag.as_ref().map(|tag| tag.replace('_', "+")) {
        let agrees = wanted.is_none_or(|wanted| wanted.replace('_', "+") == version);
        if !agrees && !Version::parse(&version).is_ok_and(|tag| constraint().is_ok_and(|range| range.matches(&tag))) {
            bail!("its tag does not fit the version {range:?}");
        }
        return Ok(version);
    }
    // An exact version needs no right to list tags.
    let exact = range.replace('_', "+");
    if is_release(&exact) && !exact.starts_with('v') {
        return Ok(exact);
    }
    let (constraint, mut newest) = (constraint()?, None);
    let mut page = session.url(&format!("{}/tags/list", reference.repository))?;
    for _ in 0..MAX_PAGES {
        let response = session.fetch(&page, MAX_DOCUMENT).await?;
        let next = next_page(&response);
        let list: Value = serde_json::from_slice(&response.body).context("the registry's list of tags is malformed")?;
        let versions = items(&list["tags"]).iter().map(|tag| text(tag).replace('_', "+")).filter(|tag| is_release(tag));
        let fitting = versions.filter_map(|tag| {
            Some((Version::parse(&tag).ok().filter(|version| constraint.matches(version))?, tag == range, tag))
        });
        newest = fitting.chain(newest).max();
        let Some(next) = next else {
            return newest.map(|(.., tag)| tag).with_context(|| match wanted {
                None if !devel => "it has no stable version\nhelp: pass --devel to count prereleases".into(),
                _ => format!("none of its versions fits {range:?}"),
            });
        };
        page = next;
    }
    bail!("its list of tags has over {MAX_PAGES} pages")
}

/// A tag such as `20240101` or `1.2` reads as a version too, but names no release.
fn is_release(tag: &str) -> bool {
    Version::parse(tag).is_ok() && tag.split(['-', '+']).next().is_some_and(|numbers| numbers.split('.').count() == 3)
}

fn next_page(response: &Fetched) -> Option<Url> {
    let headers = response.headers.get_all(LINK).iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    response.url.join(links.find(|(_, parameters)| parameters.contains("next"))?.0).ok()
}
