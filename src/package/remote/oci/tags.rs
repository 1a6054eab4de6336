//! From a range of versions to a tag.

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use reqwest::header::LINK;
use serde_json::Value;

use super::reference::Reference;
use super::session::{Fetched, MAX_DOCUMENT, Session};
use crate::advice::Advice;
use crate::object::manifest::{items, text};
use crate::package::remote::Wanted;
use crate::syntax::semver::Version;

const MAX_PAGES: usize = 1000;

/// The version that is spelled as it was asked for, or else the newest that fits.
pub(super) async fn choose(
    session: &mut Session<'_>,
    reference: &Reference,
    wanted: Option<&str>,
    devel: bool,
) -> Result<String> {
    let wanted = wanted.map(str::trim).filter(|wanted| !wanted.is_empty());
    // A tag's `_` stands for `+`, and people copy it from there.
    let spelled = wanted.map(|wanted| wanted.replace('_', "+"));
    if let Some(version) = reference.tag.as_ref().map(|tag| tag.replace('_', "+")) {
        if let Some(range) = spelled.filter(|range| *range != version) {
            ensure!(Wanted::new(Some(&range), devel)?.admits(&version), "its tag does not fit the version {range:?}");
        }
        return Ok(version);
    }
    let (Wanted { text: spelled, range }, mut newest) = (Wanted::new(spelled.as_deref(), devel)?, None);
    // An exact version needs no right to list tags.
    if is_release(&spelled) && !spelled.starts_with('v') {
        return Ok(spelled);
    }
    let mut page = session.url(&format!("{}/tags/list", reference.repository))?;
    for _ in 0..MAX_PAGES {
        let response = session.fetch(&page, MAX_DOCUMENT).await?;
        let next = next_page(&response);
        let list: Value = serde_json::from_slice(&response.body).context("the registry's list of tags is malformed")?;
        for tag in items(&list["tags"]).iter().map(|tag| text(tag).replace('_', "+")) {
            if tag == spelled {
                return Ok(tag);
            }
            let version = Version::parse(&tag).ok().filter(|version| is_release(&tag) && range.matches(version));
            newest = newest.max(version.map(|version| (version, tag)));
        }
        let Some(next) = next else {
            return newest.map(|(_, tag)| tag).ok_or_else(|| match wanted {
                None if !devel => Advice::AllowPrereleases.error("it has no stable version"),
                _ => anyhow::anyhow!("none of its versions fits {spelled:?}"),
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
