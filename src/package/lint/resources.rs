//! Custom resources against their CRDs.

use std::collections::HashMap;

use super::{Finding, Severity, Target};
use crate::object::crd::{Fault, Rules};
use crate::object::manifest::{Object, text};
use crate::words::nearest;

pub(super) fn check(objects: &[Object], target: &Target<'_>) -> Vec<Finding> {
    let (mut compiled, mut findings) = (HashMap::new(), Vec::new());
    for object in objects {
        let api = text(&object.body["apiVersion"]);
        let Some((kind, crd)) = target.crds.get_key_value(&object.id.group_kind()) else {
            let kinds = target.crds.keys().filter(|kind| kind.group == object.id.group);
            let near = nearest(&object.id.kind, kinds.map(|kind| kind.kind.as_str()));
            let problem = near.map(|near| format!("no CRD defines this kind; did you mean {near}?"));
            findings.extend(problem.map(|problem| Severity::Warning.at(object, "kind", problem)));
            continue;
        };
        let Some(version) = crd.version(&object.version).filter(|version| version["served"] == true) else {
            findings.push(Severity::Error.at(
                object,
                "apiVersion",
                format!("its CRD does not serve {}", object.version),
            ));
            continue;
        };
        if version["deprecated"] == true {
            findings.push(Severity::Warning.at(object, "apiVersion", format!("its CRD marks {api} as deprecated")));
        }
        let Some(schema) = crd.schema(&object.version) else { continue };
        let rules = compiled.entry((kind, &object.version)).or_insert_with(|| Rules::new(schema));
        findings.extend(rules.check(&object.body).iter().map(|violation| {
            let may_be_mended = target.webhook_may_default && matches!(violation.fault, Fault::Missing | Fault::Rule);
            if may_be_mended { Severity::Warning } else { Severity::Error }.at(object, &violation.path, violation)
        }));
    }
    findings
}
