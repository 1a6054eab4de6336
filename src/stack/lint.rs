//! Checks the releases of a stack, each by itself and against the others.

use std::collections::HashMap;

use anyhow::Result;

use crate::object::manifest::{ARGO_HOOK, HOOK_ANNOTATION, Object, ObjectId};
use crate::package::lint::{self, Finding, Severity, Target};
use crate::package::render::Context;
use crate::parallel;
use crate::stack::release::{Output, Release};
use crate::stack::render::Rendered;

/// The findings of each release.
pub fn check(rendered: Vec<Rendered>, target: &Target<'_>) -> Result<Vec<(Release, Vec<Finding>)>> {
    let linter = Linter::new(&rendered, target, false);
    let found = parallel::try_map_on(parallel::cores(), &rendered, |Rendered { release, outcome }| {
        Ok(outcome.as_ref().map_or(Vec::new(), |output| show_lines(linter.check(release, output), output)))
    })?;
    let with_failure =
        |(Rendered { release, outcome }, found)| (release, outcome.map_or_else(|error| vec![error.into()], |_| found));
    Ok(rendered.into_iter().zip(found).map(with_failure).collect())
}

/// What all releases bring to each cluster.
pub struct Linter<'a> {
    /// The CRDs of any release count for all in the same cluster.
    targets: HashMap<&'a str, Target<'a>>,
    /// The first release that has each object.
    claims: HashMap<(&'a str, &'a ObjectId), (&'a Release, &'a Object)>,
}

impl<'a> Linter<'a> {
    /// With `may_share`, two releases may have one object.
    pub fn new(rendered: &'a [Rendered], target: &Target<'a>, may_share: bool) -> Self {
        let (mut targets, mut claims) = (HashMap::new(), HashMap::new());
        for (release, output) in rendered.iter().filter_map(|it| Some((&it.release, it.outcome.as_ref().ok()?))) {
            let known = targets.remove(&*release.cluster).unwrap_or_else(|| target.clone());
            targets.insert(&*release.cluster, known.with(&output.objects));
            let is_hook =
                |object: &Object| object.annotation(HOOK_ANNOTATION).or(object.annotation(ARGO_HOOK)).is_some();
            for object in output.objects.iter().filter(|it| !may_share && !is_hook(it)) {
                claims.entry((&*release.cluster, &object.id)).or_insert((release, object));
            }
        }
        Self { targets, claims }
    }

    /// The findings of one of the releases.
    pub fn check(&self, release: &Release, output: &Output) -> Vec<Finding> {
        let (target, objects) = (&self.targets[&*release.cluster], &output.objects);
        let mut findings = Vec::from_iter(output.warnings.iter().map(|warning| Severity::Warning.of(warning)));
        findings.extend(target.check(objects).into_iter().chain(target.check_ports(objects)));
        // The fields of an encrypted object cannot be read.
        for encrypted in objects.iter().filter(|object| object.body["sops"].is_object()) {
            findings.retain(|finding| finding.place.as_ref().is_none_or(|(_, id, _)| *id != encrypted.id));
        }
        for object in objects {
            let first =
                self.claims.get(&(&*release.cluster, &object.id)).filter(|(first, _)| !std::ptr::eq(*first, release));
            // Releases may share a CRD, if they agree on it.
            if let Some((first, _)) =
                first.filter(|(_, it)| !object.id.is_crd() || it.body["spec"] != object.body["spec"])
            {
                findings.push(Severity::Error.at(object, "metadata.name", format!("{first} has this object too")));
            }
        }
        findings
    }
}

/// Adds the lines of the templates to a release's findings.
pub fn show_lines(mut findings: Vec<Finding>, output: &Output) -> Vec<Finding> {
    for (loaded, owner, capabilities) in &output.packages {
        findings = lint::show_lines(findings, loaded, &Context::offline(owner, capabilities.clone()));
    }
    findings
}
