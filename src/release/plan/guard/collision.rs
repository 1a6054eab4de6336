//! A new object may need a node port or a host name that one which the same run prunes still has.

use serde_json::Value;

use crate::cluster::{ApiError, Problem};
use crate::object::manifest::{Object, ObjectId, items};
use crate::release::plan::Reason;
use crate::release::plan::{Refusal, Removal};

/// The pruned objects that hold a port, address or host of `object`, if `error` can be caused by that.
pub fn rivals<'a>(object: &Object, error: &ApiError, pruned: &[&Removal<'a>]) -> Vec<&'a ObjectId> {
    if !error.is_about_allocation() && error.problem() != Problem::Denied {
        return Vec::new();
    }
    let wanted = exclusive(&object.body);
    let collides = |other: &&&Removal<'_>| {
        other.id.group_kind() == object.id.group_kind()
            && other.content.into_iter().flat_map(exclusive).any(|it| wanted.contains(&it))
    };
    pruned.iter().filter(collides).map(|other| other.id).collect()
}

pub fn refusal(object: &Object, rivals: &[&ObjectId]) -> Refusal {
    Refusal::new(Reason::Collision)
        .naming(rivals.iter().map(|rival| format!("{} ({}): {rival} has to go first", object.id, object.source)))
}

fn exclusive(body: &Value) -> Vec<&Value> {
    let spec = &body["spec"];
    let (ports, rules) = (items(&spec["ports"]).iter(), items(&spec["rules"]).iter());
    let all = ports.map(|port| &port["nodePort"]).chain(rules.map(|rule| &rule["host"]));
    let all = all.chain([&spec["healthCheckNodePort"], &spec["clusterIP"]]);
    all.filter(|value| !value.is_null() && **value != "None").collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;
    use crate::cluster::Collection;

    #[test]
    fn only_a_pruned_object_with_the_same_port_is_a_rival() {
        let service = |name, port| object("Service", name, json!({"spec": {"ports": [{"nodePort": port}]}}));
        let (new, old, other, live) =
            (service("new", 30001), service("old", 30001), service("other", 30002), meta("", &[], &[]));
        let at = Collection::core("services", "shop").named("");
        let pruned = [&old, &other].map(|it| Removal {
            id: &it.id,
            content: Some(&it.body),
            contents: &[],
            live: &live,
            at: at.clone(),
            foreign: Vec::new(),
        });

        assert_eq!(rivals(&new, &ApiError::answer(422, "port is already allocated"), &pruned.each_ref()), [&old.id]);
        assert!(rivals(&new, &ApiError::answer(422, "a typo"), &pruned.each_ref()).is_empty());
    }
}
