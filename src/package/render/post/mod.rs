//! The step after the templates: a program gets their output as one stream, and prints what takes its place.

mod file_name;

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Content, Piece, Rendering};
use crate::object::manifest::text;
use crate::package::plugin::Program;
use crate::process;
use crate::syntax::yaml::{self, SizeLimit};
use crate::words::with_lines;

/// A program that changes the rendered objects.
#[derive(Clone, Debug)]
pub struct PostRenderer(pub Program);

/// A post-renderer failed. Its own words may repeat its input, so they are redacted.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Failed(pub String);

/// One object of the stream.
struct Item<'a> {
    /// How it was written, since quotes and comments matter to programs such as sed and envsubst.
    text: Option<&'a str>,
    body: Value,
}

impl PostRenderer {
    /// Replaces the output of the templates, or the plain manifests. As in Helm, `crds/` is left as it is.
    pub(super) fn apply(&self, rendering: &mut Rendering) -> Result<()> {
        let mut pieces = std::mem::take(&mut rendering.pieces);
        for plain in rendering.verbatim.extract_if(.., |_| rendering.is_plain) {
            let content = Content::Text(plain.file.text()?.into_owned());
            pieces.push(Piece { source: plain.file.path, content });
        }
        rendering.pieces = self.run(&pieces)?;
        Ok(())
    }

    fn run(&self, pieces: &[Piece]) -> Result<Vec<Piece>> {
        let output = self.pipe(&join(pieces)?)?;
        ensure!(!output.trim().is_empty(), "the post-renderer, {}, printed nothing", self.0.title);
        split(&output).with_context(|| format!("cannot read the output of the post-renderer, {}", self.0.title))
    }

    fn pipe(&self, input: &str) -> Result<String> {
        let Self(program) = self;
        let output = process::pipe(&mut program.process(), input.as_bytes());
        let output = output.with_context(|| format!("the post-renderer does not start: {}", program.cannot_run()))?;
        let heading = format!("the post-renderer, {}, failed with {}", program.title, output.status);
        ensure!(output.status.success(), Failed(with_lines(heading, String::from_utf8_lossy(&output.stderr).lines())));
        String::from_utf8(output.stdout).ok().context("the output of the post-renderer is not UTF-8")
    }
}

/// The stream, in which each object names its template.
fn join(pieces: &[Piece]) -> Result<String> {
    let (mut documents, mut room) = (Vec::new(), SizeLimit::DOCUMENTS);
    for Piece { source, content } in pieces {
        let items = match content {
            Content::Object(body) => unlisted(Item { text: None, body: body.clone() }),
            Content::Text(output) => read(source, output, &mut room)?,
        };
        for Item { text, mut body } in items {
            ensure!(
                file_name::set(&mut body, source),
                "{source}: a document, its metadata or annotations is not a map"
            );
            documents.push(written(text.and_then(|text| file_name::added(text, source)), &body));
        }
    }
    Ok(documents.join("---\n"))
}

/// The objects of a stream, back under the names of their templates.
fn split(stream: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::<Piece>::new();
    let mut items = Vec::new();
    for (index, Item { text, mut body }) in
        read("output", stream, &mut { SizeLimit::DOCUMENTS })?.into_iter().enumerate()
    {
        ensure!(body.is_object(), "document {} is not a map", index + 1);
        let source = file_name::take(&mut body).unwrap_or_else(|| format!("generated-by-postrender-{index}.yaml"));
        items.push((Arc::<str>::from(source), Item { text, body }));
    }
    items.sort_by(|a, b| a.0.cmp(&b.0));
    for (source, Item { text, body }) in items {
        // The objects of Jinja templates have yet to get their digests.
        if source.ends_with(".j2") {
            pieces.push(Piece { source, content: Content::Object(body) });
            continue;
        }
        let document = written(text.map(file_name::removed), &body);
        match pieces.last_mut().filter(|last| last.source == source) {
            Some(Piece { content: Content::Text(earlier), .. }) => earlier.extend(["---\n", &document]),
            _ => pieces.push(Piece { source, content: Content::Text(document) }),
        }
    }
    Ok(pieces)
}

fn read<'a>(name: &str, stream: &'a str, room: &mut SizeLimit) -> Result<Vec<Item<'a>>> {
    let mut items = Vec::new();
    for text in Piece::documents(stream) {
        let ended = if text.ends_with('\n') { Cow::Borrowed(text) } else { Cow::Owned([text, "\n"].concat()) };
        let bodies = yaml::read_json_within(name, &ended, room).map_err(Piece::broken)?;
        items.extend(bodies.into_iter().flat_map(|body| unlisted(Item { text: Some(text), body })));
    }
    Ok(items)
}

fn unlisted(mut item: Item<'_>) -> Vec<Item<'_>> {
    let is_list = matches!(text(&item.body["kind"]), "List" | "ResourceList");
    match item.body.get_mut("items").filter(|_| is_list) {
        Some(items) => {
            let bodies = items.as_array_mut().map(std::mem::take).unwrap_or_default();
            bodies.into_iter().flat_map(|body| unlisted(Item { text: None, body })).collect()
        }
        None => Vec::from_iter((!item.body.is_null()).then_some(item)),
    }
}

/// The edited text if it reads as `body`. Flow style, anchors and their like are written anew.
fn written(edited: Option<String>, body: &Value) -> String {
    let is_right = |text: &String| yaml::read_json("", text).is_ok_and(|read| read == std::slice::from_ref(body));
    edited.filter(is_right).unwrap_or_else(|| yaml::to_string(body))
}
