//! Checks the releases of a stack, each by itself and against the others.

use std::collections::HashMap;

use anyhow::Result;

use super::release::{Output, Release};
use super::render::Rendered;
use crate::object::manifest::{ARGO_HOOK, HOOK_ANNOTATION, Object, ObjectId};
use crate::package::lint::{self, Finding, Severity, Target};
use crate::package::render::Context;
use crate::parallel;

/// The findings of each release. The CRDs of any release count for all in the same cluster.
pub fn check(mut rendered: Vec<Rendered>, target: &Target<'_>) -> Result<Vec<(Release, Vec<Finding>)>> {
    // The fields of an encrypted object cannot be read.
    rendered
        .iter_mut()
        .flat_map(|it| &mut it.outcome)
        .for_each(|it| it.objects.retain(|object| !object.body["sops"].is_object()));
    let (mut targets, mut claims) = (HashMap::new(), HashMap::new());
    for (release, output) in rendered.iter().filter_map(|it| Some((&it.release, it.outcome.as_ref().ok()?))) {
        let known = targets.remove(&release.cluster).unwrap_or_else(|| target.clone());
        targets.insert(&release.cluster, known.with(&output.objects));
        for object in
            output.objects.iter().filter(|it| it.annotation(HOOK_ANNOTATION).or(it.annotation(ARGO_HOOK)).is_none())
        {
            claims.entry((&release.cluster, &object.id)).or_insert((release, object));
        }
    }
    let found = parallel::try_map_on(parallel::cores(), &rendered, |Rendered { release, outcome }| {
        Ok(outcome
            .as_ref()
            .map_or(Vec::new(), |output| check_one(release, output, &targets[&release.cluster], &claims)))
    })?;
    let with_failure =
        |(Rendered { release, outcome }, found)| (release, outcome.map_or_else(|error| vec![error.into()], |_| found));
    Ok(rendered.into_iter().zip(found).map(with_failure).collect())
}

type Claims<'a> = HashMap<(&'a String, &'a ObjectId), (&'a Release, &'a Object)>;

fn check_one(release: &Release, output: &Output, target: &Target<'_>, claims: &Claims<'_>) -> Vec<Finding> {
    let mut findings = Vec::from_iter(output.warnings.iter().map(|warning| Severity::Warning.of(warning)));
    findings.extend(target.check(&output.objects).into_iter().chain(target.check_ports(&output.objects)));
    for object in &output.objects {
        let first = claims.get(&(&release.cluster, &object.id)).filter(|(first, _)| !std::ptr::eq(*first, release));
        // Releases may share a CRD, if they agree on it.
        if let Some((first, _)) = first.filter(|(_, it)| !object.id.is_crd() || it.body["spec"] != object.body["spec"])
        {
            findings.push(Severity::Error.at(object, "metadata.name", format!("{first} has this object too")));
        }
    }
    for (loaded, owner, capabilities) in &output.packages {
        findings = lint::show_lines(findings, loaded, &Context::offline(owner, capabilities.clone()));
    }
    findings
}
