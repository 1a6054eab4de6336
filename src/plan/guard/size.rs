//! A dry run stops short of the store, whose limit on an object's size is a setting that no API tells.

use crate::manifest::Object;

/// etcd's default.
const USUAL_LIMIT: usize = 1536 * 1024;

pub fn warning(object: &Object) -> Option<String> {
    // The dry run holds these to a lower limit, and JSON overstates their size.
    if object.id.is_secret() || object.id.is("", "ConfigMap") {
        return None;
    }
    let size = object.body.to_string().len();
    (size > USUAL_LIMIT).then(|| {
        format!(
            "{} ({}): at {} KiB, it is over the {} KiB that most clusters store, which only the real write can tell",
            object.id,
            object.source,
            size / 1024,
            USUAL_LIMIT / 1024
        )
    })
}
