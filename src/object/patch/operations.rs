//! JSON patches (RFC 6902), with the liberties that kustomize allows.

use anyhow::{Result, anyhow, ensure};
use json_patch::jsonptr::{Pointer, PointerBuf};
use json_patch::{AddOperation, PatchOperation};
use serde_json::{Value, json};

use crate::syntax::yaml::{NODE_WEIGHT, SizeLimit};

pub(super) fn apply(body: &mut Value, operations: &[PatchOperation]) -> Result<()> {
    // In kustomize every object has annotations, so patches count on that.
    if let Some(metadata) = body.get_mut("metadata").filter(|it| it.is_object() && it["annotations"].is_null()) {
        metadata["annotations"] = json!({});
    }
    let mut room = SizeLimit::VALUES;
    for (index, operation) in operations.iter().enumerate() {
        if let PatchOperation::Copy(copy) = operation {
            // Each copy can double the object.
            room.take(body.pointer(copy.from.as_str()).map_or(0, |copied| copied.to_string().len() * NODE_WEIGHT))?;
        }
        json_patch::patch_unsafe(body, &[adapted(operation.clone(), body)])
            .map_err(|error| anyhow!("operation {} fails at {}: {}", index + 1, operation.path(), error.kind))?;
    }
    ensure!(body.is_object(), "the operations leave no object");
    Ok(())
}

fn adapted(mut operation: PatchOperation, body: &Value) -> PatchOperation {
    match &mut operation {
        PatchOperation::Replace(replace) => {
            replace.path = counted_from_start(&replace.path, body, 0);
            // A key that is missing is added.
            if replace.path.parent().and_then(|parent| body.pointer(parent.as_str())).is_some_and(Value::is_object) {
                return PatchOperation::Add(AddOperation { path: replace.path.clone(), value: replace.value.take() });
            }
        }
        PatchOperation::Add(add) => add.path = counted_from_start(&add.path, body, 1),
        PatchOperation::Remove(remove) => remove.path = counted_from_start(&remove.path, body, 0),
        _ => {}
    }
    operation
}

/// A step such as `-1` counts from the list's end. `added` is how many items the last list is about to gain.
fn counted_from_start(path: &Pointer, body: &Value, added: usize) -> PointerBuf {
    let mut counted = PointerBuf::new();
    for (position, step) in path.tokens().enumerate() {
        let added = if position + 1 == path.count() { added } else { 0 };
        let index = || {
            let back = step.decoded().strip_prefix('-')?.parse().ok()?;
            (body.pointer(counted.as_str())?.as_array()?.len() + added).checked_sub(back)
        };
        match index() {
            Some(index) => counted.push_back(index),
            None => counted.push_back(step),
        }
    }
    counted
}
