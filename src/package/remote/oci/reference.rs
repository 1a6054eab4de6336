//! `oci://host/path[:tag][@digest]`.

use std::fmt;

use crate::advice::Advice;
use anyhow::{Context, Result, ensure};
use reqwest::Url;

/// A chart in a registry. Every part is checked, so that it can stand in a URL.
#[derive(Clone, Debug)]
pub(super) struct Reference {
    pub host: Host,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        let rest = text.strip_prefix("oci://").context("a registry's reference must start with oci://")?;
        let (host, rest) = rest.split_once('/').context("the reference must be like oci://HOST/PATH/CHART")?;
        let host = Host::parse(host)?;
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(rest, tag)| (rest, Some(tag)));
        let repository = repository.trim_end_matches('/');
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-'))
        };
        // A password with a slash in it would be taken for the path, so nothing is quoted.
        ensure!(repository.split('/').all(is_name), "a path in a registry may hold only a-z, 0-9, '.', '_' and '-'");
        digest.map(sha256_of).transpose()?;
        let tag = tag.map(tag_of).transpose()?;
        Ok(Self { host, repository: repository.into(), tag, digest: digest.map(String::from) })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.host.0, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// A registry's name, with its port.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Host(pub String);

impl Host {
    /// Takes the host from a bare name or from a URL, as people and configuration files give both.
    pub fn parse(text: &str) -> Result<Self> {
        let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
        ensure!(!rest.contains('@'), Advice::SaveLogin.error("a registry's address cannot hold credentials"));
        let host = rest.split('/').next().unwrap_or_default();
        ensure!(
            host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
                && Url::parse(&format!("https://{host}")).is_ok(),
            "the registry's address must be like HOST or HOST:PORT"
        );
        Ok(Self(host.to_ascii_lowercase()))
    }

    /// The root of its API.
    pub fn url(&self, plain_http: bool) -> Result<Url> {
        let host = if self.is_docker_hub() { "registry-1.docker.io" } else { &self.0 };
        Ok(Url::parse(&format!("{}://{host}/v2/", if plain_http { "http" } else { "https" }))?)
    }

    /// The name under which its login is kept.
    pub fn key(&self) -> &str {
        if self.is_docker_hub() { "https://index.docker.io/v1/" } else { &self.0 }
    }

    fn is_docker_hub(&self) -> bool {
        matches!(&*self.0, "docker.io" | "index.docker.io" | "registry-1.docker.io")
    }
}

/// A version as a tag, which cannot hold `+`.
pub(super) fn tag_of(version: &str) -> Result<String> {
    let tag = version.replace('+', "_");
    ensure!(
        (1..=128).contains(&tag.len())
            && !tag.starts_with(['.', '-'])
            && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)),
        "a tag must be 1 to 128 letters, digits, '.', '_' and '-'"
    );
    Ok(tag)
}

/// The hexadecimal part of a digest.
pub(super) fn sha256_of(digest: &str) -> Result<&str> {
    let is_hex = |hex: &&str| hex.len() == 64 && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
    digest.strip_prefix("sha256:").filter(is_hex).context("a digest must be sha256: and 64 hexadecimal digits")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn a_reference_stays_text_in_a_url(path in "([a-z]{1,4}[./:?#%@+]{0,2}){1,3}") {
            if let Ok(reference) = super::Reference::parse(&format!("oci://registry.test/{path}")) {
                let path = format!("{}/manifests/{}", reference.repository, reference.tag.as_deref().unwrap_or("1"));
                let url = reference.host.url(false).unwrap().join(&path).unwrap();
                prop_assert_eq!(url.path(), format!("/v2/{path}"));
            }
        }
    }
}
