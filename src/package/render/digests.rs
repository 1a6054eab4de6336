//! The last step of a render: workloads of Jinja templates get the digests of their configuration.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{Content, Context, Digests, Rendering};
use crate::object::manifest::{self, ObjectId, text};
use crate::object::rollout;

pub(super) fn add(rendering: &mut Rendering, context: &Context) -> Result<()> {
    let key = match context.digests {
        Digests::Deferred => return Ok(()),
        Digests::Unkeyed => None,
        Digests::Keyed(key) => Some(key),
    };
    let has_kind = |content: &Content, kinds: &[&str]| match content {
        Content::Object(body) => Some(kinds.contains(&text(&body["kind"])) || body["items"].is_array()),
        Content::Text(_) => None,
    };
    if !rendering.pieces.iter().any(|piece| has_kind(&piece.content, &rollout::WORKLOADS) == Some(true)) {
        return Ok(());
    }
    let kinds = [&rollout::WORKLOADS[..], &["ConfigMap", "Secret"]].concat();
    let pieces = rendering.pieces.iter().filter(|piece| has_kind(&piece.content, &kinds) != Some(false));
    let (documents, _) = Rendering { pieces: pieces.cloned().collect(), ..Rendering::default() }.into_documents()?;
    let objects = manifest::assemble(documents, context.owner, &|_| None).set.objects;
    let digests = rollout::digests(&objects, key);
    for piece in &mut rendering.pieces {
        if let Content::Object(body) = &mut piece.content {
            annotate(body, context.owner.namespace(), &digests);
        }
    }
    Ok(())
}

fn annotate(body: &mut Value, namespace: &str, digests: &HashMap<ObjectId, rollout::Annotations>) {
    let mut id = ObjectId::of(body);
    if id.namespace.is_empty() {
        id.namespace = namespace.into();
    }
    if let Some(annotations) = digests.get(&id) {
        rollout::annotate(body, annotations);
    } else if let Some(Value::Array(items)) = body.get_mut("items") {
        items.iter_mut().for_each(|item| annotate(item, namespace, digests));
    }
}
