//! Warns of objects that may be too large for etcd. A dry run does not reach etcd, and no API reports its limit.

use crate::object::manifest::Object;
use crate::release::plan::Warning;

/// etcd's default.
const USUAL_LIMIT: usize = 1536 * 1024;

pub fn warning(object: &Object) -> Option<Warning> {
    // The dry run checks Secrets and ConfigMaps against a lower limit, and JSON overstates their size.
    if object.id.is_secret() || object.id.is("", "ConfigMap") {
        return None;
    }
    let size = object.body.to_string().len();
    let (id, source) = (object.id.clone(), object.source.to_string());
    (size > USUAL_LIMIT).then_some(Warning::TooLarge { id, source, size, limit: USUAL_LIMIT })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn only_an_object_over_the_usual_limit_gets_a_warning() {
        let warns = |kind, size| warning(&object(kind, "a", json!("x".repeat(size)))).is_some();
        assert_eq!(
            [warns("Widget", USUAL_LIMIT), warns("Widget", USUAL_LIMIT - 2), warns("Secret", USUAL_LIMIT)],
            [true, false, false]
        );
    }
}
