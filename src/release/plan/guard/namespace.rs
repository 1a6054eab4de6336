//! Deleting a Namespace destroys all that is in it, so it stays while it holds anything else.

use std::collections::{BTreeSet, HashSet};

use super::{Decision, foreign};
use crate::object::manifest::ObjectId;
use crate::release::intent::Intent;
use crate::release::observe::{Dropped, Surplus};
use crate::release::plan::KeptBecause;
use crate::release::plan::Permission;
use crate::release::plan::Remedy;

pub fn check<'a>(
    intent: Intent<'_>,
    namespace: &'a Dropped,
    surplus: &Surplus,
    roots: &HashSet<String>,
    still_listed: &BTreeSet<ObjectId>,
) -> Decision<'a> {
    let name = &namespace.id.name;
    let is_home = name == intent.owner.namespace();
    if (is_home && !intent.policy.uninstall) || intent.desired.objects.iter().any(|object| object.id.namespace == *name)
    {
        return Decision::Keep(KeptBecause::HoldsRelease, Remedy::Kubectl);
    }
    if matches!(name.as_str(), "default" | "kube-system" | "kube-public" | "kube-node-lease") {
        return Decision::LetGo(KeptBecause::SystemNamespace, Remedy::None);
    }
    let contents = match &namespace.contents {
        Ok(contents) => contents,
        Err(error) => {
            return Decision::Keep(KeptBecause::Unlisted(error.cause().into()), Remedy::Kubectl);
        }
    };
    let others: Vec<_> =
        contents.iter().filter(|one| foreign::is_foreign(intent, one, &surplus.owner_graph, roots)).collect();

    let keep = |reason| Decision::Keep(reason, Remedy::Allow(Permission::Namespaces));
    if foreign::may_destroy(intent, &namespace.id) {
        Decision::Delete(others)
    } else if !others.is_empty() {
        keep(KeptBecause::Holds(others.iter().map(|one| one.id.clone()).collect()))
    } else if is_home && !still_listed.is_empty() {
        keep(KeptBecause::HoldsInventory)
    } else {
        Decision::Delete(others)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn a_namespace_stays_while_it_holds_anything_else_or_is_needed() {
        let decide = |with_namespaces, name: &str, contents| {
            let namespace = Dropped { contents: Ok(contents), ..dropped(&object("Namespace", name, json!({}))) };
            let (asked, surplus) =
                (Asked::with(|it| it.with_namespaces = with_namespaces), surplus(vec![namespace], Vec::new()));
            let decision = check(asked.intent(), &surplus.dropped[0], &surplus, &["root".into()].into(), &[].into());
            destroyed(&decision).map(|names| names.len())
        };
        assert_eq!(decide(false, "team", vec![contained("child", &["root"])]), Some(0));
        assert_eq!(decide(false, "team", vec![contained("theirs", &[])]), None);
        assert_eq!(decide(true, "team", vec![contained("theirs", &[])]), Some(1));
        assert_eq!((decide(true, "shop", Vec::new()), decide(true, "default", Vec::new())), (None, None));
    }
}
