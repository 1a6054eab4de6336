//! Finds the fields of a render's objects that show generated values.
//!
//! The output is parsed again with markers around each generated text, so the YAML parser shows which field holds it.

use std::collections::HashSet;

use serde_json::Value;

use super::credential::SecretKey;
use super::label::{self, Label};
use crate::object::manifest::{ObjectId, Set, text};
use crate::package::render::{Piece, Trace, fingerprint};
use crate::syntax::gotemplate::{Forms, Mark, Origin};
use crate::syntax::yaml;

/// A piece of a field's text.
#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    /// Generated text, with its index in [`Forms`].
    Generated(usize, String),
    Base64(Vec<Part>),
}

/// A generated part of a field, possibly inside layers of base64.
pub struct Shown {
    pub form: usize,
    pub text: String,
    pub label: Label,
    /// Whether it follows the previous part directly.
    pub is_joined: bool,
}

/// A scalar or a map's key that holds generated text.
pub struct Field {
    pub id: ObjectId,
    /// The object's name, if that holds generated text.
    pub name: Option<Vec<Part>>,
    /// The steps to the field: map keys, and for a list item its name or else its index. A Secret's `stringData` counts
    /// as `data`.
    pub path: Vec<String>,
    /// A fingerprint of the object and the path that ignores list indexes and generated text.
    pub place: u64,
    pub parts: Vec<Part>,
    pub shown: Vec<Shown>,
    /// Whether it holds one generated part and nothing else.
    pub is_whole: bool,
}

impl Field {
    pub fn secret_key(&self) -> Option<SecretKey> {
        match &self.path[..] {
            [data, key] if data == "data" && self.id.is_secret() => Some(SecretKey::new(&self.id, key)),
            _ => None,
        }
    }

    /// The field's text without the generated parts, including text inside base64.
    pub fn literal(&self) -> String {
        let mut texts = vec![String::new()];
        flatten(&self.parts, &mut texts, &mut Vec::new());
        texts.join(" ")
    }

    pub fn starts_with(&self, keys: &[&str]) -> bool {
        self.path.len() >= keys.len() && self.path.iter().zip(keys).all(|(step, key)| step == key)
    }
}

/// The value at a [`Field::path`].
pub fn at<'a>(body: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(body, |value, step| match value {
        Value::Array(items) => items.get(index_of(items, step)?),
        _ => value.get(step),
    })
}

pub fn at_mut<'a>(body: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(body, |value, step| match value {
        Value::Array(items) => index_of(items, step).and_then(|index| items.get_mut(index)),
        _ => value.get_mut(step),
    })
}

/// Visits each scalar with its [`Field::path`].
pub fn each_scalar(value: &Value, path: &mut Vec<String>, visit: &mut dyn FnMut(&[String], &Value)) {
    let children: Vec<_> = match value {
        Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => return visit(path, value),
    };
    for (step, child) in children {
        path.push(step);
        each_scalar(child, path, visit);
        path.pop();
    }
}

fn index_of(items: &[Value], step: &str) -> Option<usize> {
    match step.strip_prefix("name=") {
        Some(name) => items.iter().position(|item| item["name"] == name),
        None => step.parse().ok(),
    }
}

/// The fields of `set` that hold generated text, Secrets first. `trace` is from the render that produced `set`.
pub fn find(trace: &Trace, set: &Set, namespace: &str) -> Vec<Field> {
    let marker: String = std::iter::repeat_with(fastrand::uppercase).take(16).collect();
    let ids = HashSet::from_iter(set.all().map(|object| &object.id));
    let mut fields = Vec::new();
    for (source, output, marks) in &trace.marked {
        let mut reader =
            Reader { forms: &trace.forms, marker: &marker, output, marks, open: None, fields: &mut fields };
        let marked = reader.marked();
        let documents = Piece::documents(&marked).filter(|document| document.contains(&marker));
        let parsed = documents.map(|document| yaml::read_json(source, &[document, "\n"].concat()));
        match parsed.collect::<Result<Vec<_>, _>>() {
            Ok(parsed) => parsed.iter().flatten().for_each(|body| reader.object(body, &ids, namespace)),
            // The markers broke the YAML because a function transformed whole documents. Assume that any key of the
            // template's Secrets may be generated.
            Err(_) => {
                for (key, value) in SecretKey::all(set.all().filter(|object| object.source == *source)) {
                    let (id, path) = (key.secret(), vec!["data".to_owned(), key.key().to_owned()]);
                    let place = fingerprint(&(&id, &path));
                    let whole = |mark: &Mark| vec![Part::Generated(mark.form, value.into())];
                    fields.extend(marks.iter().map(|mark| Field::new(&id, None, path.clone(), place, whole(mark))));
                }
            }
        }
    }
    fields.sort_by_key(|field| !field.id.is_secret());
    fields
}

impl Field {
    fn new(id: &ObjectId, name: Option<Vec<Part>>, path: Vec<String>, place: u64, parts: Vec<Part>) -> Self {
        let (mut texts, mut generated) = (vec![String::new()], Vec::new());
        flatten(&parts, &mut texts, &mut generated);
        let is_whole = generated.len() == 1 && texts.iter().all(|text| text.trim().is_empty());
        let labelled = generated.into_iter().zip(label::between(&texts)).enumerate();
        let shown = |(index, ((form, text), label))| Shown {
            form,
            text,
            label,
            is_joined: index > 0 && String::is_empty(&texts[index]),
        };
        let shown = labelled.map(shown).collect();
        Self { id: id.clone(), name, path, place, parts, shown, is_whole }
    }
}

fn flatten(parts: &[Part], texts: &mut Vec<String>, generated: &mut Vec<(usize, String)>) {
    for part in parts {
        match part {
            Part::Text(text) => texts.last_mut().into_iter().for_each(|last| last.push_str(text)),
            Part::Base64(inner) => flatten(inner, texts, generated),
            Part::Generated(form, text) => {
                generated.push((*form, text.clone()));
                texts.push(String::new());
            }
        }
    }
}

/// Reads the marked output of one template.
struct Reader<'a> {
    forms: &'a Forms,
    marker: &'a str,
    output: &'a str,
    marks: &'a [Mark],
    /// The index of a mark that began in an earlier scalar and has not ended yet.
    open: Option<usize>,
    fields: &'a mut Vec<Field>,
}

/// The object that is being read, and the place in it.
struct Cursor {
    id: ObjectId,
    name: Option<Vec<Part>>,
    path: Vec<String>,
    /// The object's name and the path, without list indexes and generated text.
    place: Vec<String>,
}

impl Reader<'_> {
    /// The output with each generated text wrapped as `<marker><index>x<text><marker>x`.
    fn marked(&self) -> String {
        let (mut marked, mut end) = (String::new(), 0);
        for (index, Mark { range, .. }) in self.marks.iter().enumerate() {
            let (before, inside) = (&self.output[end..range.start], &self.output[range.clone()]);
            marked.extend([before, self.marker, &index.to_string(), "x", inside, self.marker, "x"]);
            end = range.end;
        }
        marked + &self.output[end..]
    }

    /// Splits a scalar at the markers. Each piece comes with the index of its mark, if it is generated.
    fn stretches<'t>(&self, scalar: &'t str) -> Vec<(Option<usize>, &'t str)> {
        let mut pieces = scalar.split(self.marker);
        let first = pieces.next().map(|text| (self.open, text));
        let rest = pieces.filter_map(|piece| piece.split_once('x')).map(|(index, text)| (index.parse().ok(), text));
        first.into_iter().chain(rest).collect()
    }

    /// The scalar without markers, and a second copy with `*` in place of each generated text.
    fn unmarked(&self, scalar: &str) -> (String, String) {
        let stretches = self.stretches(scalar);
        let masked = stretches.iter().map(|(mark, text)| if mark.is_some() { "*" } else { text }).collect();
        (stretches.iter().map(|(_, text)| *text).collect(), masked)
    }

    fn parts(&self, scalar: &str) -> Vec<Part> {
        let stretches = self.stretches(scalar).into_iter().filter(|(_, text)| !text.is_empty());
        let part = |(mark, text): (Option<usize>, &str)| match mark.and_then(|index| self.marks.get(index)) {
            Some(mark) => self.generated(mark.form, text),
            None => Part::Text(text.into()),
        };
        stretches.map(part).collect()
    }

    fn generated(&self, form: usize, text: &str) -> Part {
        let Origin::Base64(plain, marks) = &self.forms[form].origin else { return Part::Generated(form, text.into()) };
        let (mut parts, mut end) = (Vec::new(), 0);
        for Mark { range, form } in marks.iter() {
            parts.push(Part::Text(plain[end..range.start].into()));
            parts.push(self.generated(*form, &plain[range.clone()]));
            end = range.end;
        }
        parts.push(Part::Text(plain[end..].into()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Part::Base64(parts)
    }

    fn object(&mut self, body: &Value, ids: &HashSet<&ObjectId>, namespace: &str) {
        if let Some(items) = body["items"].as_array().filter(|_| body["metadata"]["name"].is_null()) {
            return items.iter().for_each(|item| self.object(item, ids, namespace));
        }
        self.open = None;
        let mut id = ObjectId::of(body);
        let name = id.name.contains(self.marker).then(|| self.parts(&id.name));
        let ((real, masked), (given, masked_namespace)) = (self.unmarked(&id.name), self.unmarked(&id.namespace));
        (id.name, id.namespace) = (real, String::new());
        let mut place = vec![id.group_kind().to_string(), String::new(), masked];
        if !ids.contains(&id) {
            id.namespace = if given.is_empty() { namespace.into() } else { given };
            place[1] = if id.namespace == namespace { String::new() } else { masked_namespace };
        }
        self.walk(body, &mut Cursor { id, name, path: Vec::new(), place });
    }

    fn walk(&mut self, value: &Value, cursor: &mut Cursor) {
        let mut enter = |this: &mut Self, (step, masked): (String, String), key: Option<&str>, item: &Value| {
            cursor.path.push(step);
            cursor.place.push(masked);
            key.into_iter().for_each(|key| this.scalar(key, cursor, true));
            this.walk(item, cursor);
            cursor.path.pop();
            cursor.place.pop();
        };
        match value {
            Value::String(scalar) => self.scalar(scalar, cursor, false),
            Value::Object(map) => map.iter().for_each(|(key, item)| enter(self, self.unmarked(key), Some(key), item)),
            Value::Array(items) => {
                let names = HashSet::<_>::from_iter(items.iter().filter_map(|item| item["name"].as_str()));
                for (index, item) in items.iter().enumerate() {
                    let (name, masked) = self.unmarked(text(&item["name"]));
                    let is_named = names.len() == items.len() && name == masked;
                    let step = if is_named { format!("name={name}") } else { index.to_string() };
                    enter(self, (step, masked), None, item);
                }
            }
            _ => {}
        }
    }

    fn scalar(&mut self, scalar: &str, cursor: &Cursor, is_key: bool) {
        if self.open.is_none() && !scalar.contains(self.marker) {
            return;
        }
        let (mut parts, is_spanned) = (self.parts(scalar), self.open.is_some());
        // A YAML comment can swallow a closing marker, so only a multi-line mark stays open for the next scalar.
        let last = self.stretches(scalar).last().and_then(|(mark, _)| *mark);
        self.open = last
            .filter(|index| self.marks.get(*index).is_some_and(|mark| self.output[mark.range.clone()].contains('\n')));
        if is_key && (is_spanned || self.open.is_some()) || parts.iter().all(|part| matches!(part, Part::Text(_))) {
            return;
        }
        let (mut path, mut place) = (cursor.path.clone(), cursor.place.clone());
        if cursor.id.is_secret() && path.first().is_some_and(|first| first == "stringData") {
            (path[0], place[3]) = ("data".into(), "data".into());
            parts = vec![Part::Base64(parts)];
        }
        // An empty last step keeps a generated map key from being mistaken for the value under that key.
        path.extend(is_key.then(String::new));
        self.fields.push(Field::new(&cursor.id, cursor.name.clone(), path, fingerprint(&(place, is_key)), parts));
    }
}
