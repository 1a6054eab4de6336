//! Custom resources against the CRDs that come with them.

use std::collections::HashMap;

use super::{Finding, about};
use crate::object::crd::{Definition, Fault, Rules};
use crate::object::manifest::{Object, text};

pub(super) fn check(objects: &[Object]) -> Vec<Finding> {
    let crds = objects.iter().filter(|object| object.id.is_crd() && object.version == "v1");
    let crds: HashMap<_, _> = crds.map(|crd| Definition(&crd.body)).map(|crd| (crd.kind(), crd)).collect();
    let webhook_may_default =
        objects.iter().any(|object| object.id.is("admissionregistration.k8s.io", "MutatingWebhookConfiguration"));
    let (mut compiled, mut findings) = (HashMap::new(), Vec::new());
    for object in objects {
        let Some((kind, crd)) = crds.get_key_value(&object.id.group_kind()) else { continue };
        let Some(version) = crd.version(&object.version).filter(|version| version["served"] == true) else {
            findings.push(Finding::error(about(object, format!("its CRD does not serve {}", object.version))));
            continue;
        };
        if version["deprecated"] == true {
            let api = text(&object.body["apiVersion"]);
            findings.push(Finding::warning(about(object, format!("its CRD marks {api} as deprecated"))));
        }
        let Some(schema) = crd.schema(&object.version) else { continue };
        let rules = compiled.entry((kind, &object.version)).or_insert_with(|| Rules::new(schema));
        findings.extend(rules.check(&object.body).into_iter().map(|violation| {
            let may_be_mended = webhook_may_default && matches!(violation.fault, Fault::Missing | Fault::Rule);
            (if may_be_mended { Finding::warning } else { Finding::error })(about(object, violation))
        }));
    }
    findings
}
