//! Applies patches to a render. A document that no patch reaches keeps its text.

use anyhow::Result;
use serde_json::Value;

use super::{Content, Piece, Rendering, Verbatim};
use crate::object::manifest::{self, Document};
use crate::object::patch::Patches;
use crate::package::source::File;
use crate::syntax::yaml::{self, SizeLimit};

/// One document's text, and its objects: several if it is a list.
type Parsed<'a> = (&'a str, Vec<Value>);

pub(super) fn apply(patches: &Patches, rendering: &mut Rendering, namespace: &str) -> Result<()> {
    if patches.is_empty() {
        return Ok(());
    }
    let mut room = SizeLimit::DOCUMENTS;
    Verbatim::documents(&rendering.verbatim, &mut room, false)?;
    let take = |verbatim: &mut Verbatim| objects(verbatim.parsed.take().unwrap_or_default());
    let mut files = Vec::from_iter(rendering.verbatim.iter_mut().map(take));
    let pieces = std::mem::take(&mut rendering.pieces);
    let mut outputs = pieces.iter().map(|piece| parse(piece, &mut room)).collect::<Result<Vec<_>>>()?;

    let from_templates = outputs.iter_mut().flatten().flat_map(|(_, objects)| objects);
    let mut reached = patches.apply(files.iter_mut().flatten().chain(from_templates), namespace)?.into_iter();
    let mut is_patched = |objects: &[Value]| reached.by_ref().take(objects.len()).filter(|it| *it).count() > 0;

    for (verbatim, mut objects) in rendering.verbatim.iter_mut().zip(files) {
        if is_patched(&objects) {
            objects.retain(|object| !object.is_null());
            verbatim.file = File::new(&verbatim.file.path, written(&objects).into_bytes());
        }
        verbatim.parsed = objects.into();
    }
    for (Piece { source, content }, documents) in pieces.iter().zip(outputs) {
        let mut add = |content| rendering.pieces.push(Piece { source: source.clone(), content });
        let patched = Vec::from_iter(documents.iter().map(|(_, objects)| is_patched(objects)));
        match content {
            _ if !patched.contains(&true) => add(content.clone()),
            Content::Object(_) => {
                documents.into_iter().flat_map(|(_, objects)| objects).map(Content::Object).for_each(add)
            }
            Content::Text(_) => {
                let text = |((text, objects), is_patched): (&Parsed, _)| match is_patched {
                    true => written(objects),
                    false => format!("{text}\n"),
                };
                let texts = documents.iter().zip(patched).map(text).filter(|text| !text.is_empty());
                add(Content::Text(Vec::from_iter(texts).join("---\n")));
            }
        }
    }
    Ok(())
}

fn parse<'a>(piece: &'a Piece, room: &mut SizeLimit) -> Result<Vec<Parsed<'a>>> {
    if let Content::Object(body) = &piece.content {
        return Ok(vec![("", objects(vec![body.clone()]))]);
    }
    let read = |text: &'a str| {
        let bodies = yaml::read_json_within(&piece.source, &[text, "\n"].concat(), room).map_err(Piece::broken)?;
        Ok((text, objects(bodies)))
    };
    Piece::documents(piece.text()).map(read).collect()
}

fn objects(bodies: Vec<Value>) -> Vec<Value> {
    let mut flat = Vec::new();
    bodies.into_iter().for_each(|body| manifest::flatten(Document { source: Default::default(), body }, &mut flat));
    flat.into_iter().map(|document| document.body).collect()
}

fn written(objects: &[Value]) -> String {
    Vec::from_iter(objects.iter().filter(|object| !object.is_null()).map(yaml::to_string)).join("---\n")
}
