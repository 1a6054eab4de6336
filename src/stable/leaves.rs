//! The strings of a set, each under a path that survives changes around it.

use std::collections::{BTreeMap, HashSet};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::manifest::{ObjectId, Set};
use crate::render::Draw;

/// A shorter text turns up by chance.
const SHORTEST: usize = 4;

/// An object, and a path such as `/spec/containers/app/image`.
pub type Place = (ObjectId, String);

/// What each item of a list goes by: its name if all have different ones, or else its position.
pub fn labels(items: &[Value]) -> Vec<String> {
    let names: Vec<_> = items.iter().filter_map(|item| item["name"].as_str()).collect();
    if names.iter().collect::<HashSet<_>>().len() == items.len() {
        return names.into_iter().map(String::from).collect();
    }
    (0..items.len()).map(|index| index.to_string()).collect()
}

/// Every scalar outside the schemas of CRDs, which are large and hold nothing generated.
pub fn leaves(set: &Set) -> BTreeMap<Place, &Value> {
    fn walk<'a>(value: &'a Value, id: &ObjectId, path: String, found: &mut BTreeMap<Place, &'a Value>) {
        let mut enter = |label: &str, item| walk(item, id, format!("{path}/{label}"), found);
        match value {
            Value::Object(map) => {
                map.iter().filter(|(key, _)| *key != "openAPIV3Schema").for_each(|(key, item)| enter(key, item));
            }
            Value::Array(items) => labels(items).iter().zip(items).for_each(|(label, item)| enter(label, item)),
            _ => drop(found.insert((id.clone(), path), value)),
        }
    }
    let mut found = BTreeMap::new();
    set.all().for_each(|object| walk(&object.body, &object.id, String::new(), &mut found));
    found
}

/// Replaces the scalars that the set has at these places.
pub fn overwrite(set: &mut Set, values: &BTreeMap<Place, &Value>) {
    fn walk(value: &mut Value, id: &ObjectId, path: String, values: &BTreeMap<Place, &Value>) {
        let enter = |label: &str, item| walk(item, id, format!("{path}/{label}"), values);
        match value {
            Value::Object(map) => map.iter_mut().for_each(|(key, item)| enter(key, item)),
            Value::Array(items) => labels(items).iter().zip(items).for_each(|(label, item)| enter(label, item)),
            _ => values.get(&(id.clone(), path)).into_iter().for_each(|new| *value = (*new).clone()),
        }
    }
    let touched: HashSet<_> = values.keys().map(|(id, _)| id).collect();
    for object in set.all_mut().filter(|object| touched.contains(&object.id)) {
        walk(&mut object.body, &object.id, String::new(), values);
    }
}

/// A scalar's text, and then what each layer of base64 in it holds.
pub fn layers(leaf: &Value) -> impl Iterator<Item = String> {
    let text = leaf.as_str().map_or_else(|| leaf.to_string(), String::from);
    let decode = |text: &String| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
    std::iter::successors(Some(text), decode).take(3)
}

/// Whether it is an annotation or a label of a pod template.
pub fn is_pod_metadata((_, path): &Place) -> bool {
    path.starts_with("/spec/template/metadata/")
}

/// Whether it looks like the result of `sha256sum` or its kin.
pub fn is_digest(leaf: &Value) -> bool {
    leaf.as_str().is_some_and(|text| text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A draw that shows in a scalar.
pub struct Sighting<'a> {
    pub draw: &'a Draw,
    pub place: Place,
    /// Which of [`layers`] holds it, and that layer's text.
    pub layer: usize,
    pub text: std::rc::Rc<str>,
    pub range: std::ops::Range<usize>,
    /// Whether it is there as base64, within longer text.
    pub is_encoded: bool,
}

impl Sighting<'_> {
    /// What comes before it on its line.
    pub fn lead(&self) -> &str {
        self.text[..self.range.start].rsplit('\n').next().unwrap_or_default()
    }

    pub fn names_job(&self) -> bool {
        self.place.0.is("batch", "Job") && self.place.1 == "/metadata/name"
    }
}

/// Where the draws show: as they are, in one case of letters, or as base64.
pub fn sightings<'a>(set: &Set, draws: &'a [Draw]) -> Result<Vec<Sighting<'a>>> {
    let mut forms = BTreeMap::new();
    for draw in draws {
        for text in draw.texts().iter().filter(|text| text.len() >= SHORTEST) {
            forms.insert(BASE64_STANDARD.encode(text.as_bytes()), (draw, true));
            let plain = [text.to_lowercase(), text.to_uppercase(), text.trim_end().to_owned()];
            forms.extend(plain.into_iter().filter(|form| form.len() >= SHORTEST).map(|form| (form, (draw, false))));
        }
    }
    let mut found = Vec::new();
    if forms.is_empty() {
        return Ok(found);
    }
    let mut finder = AhoCorasick::builder();
    let finder = finder.kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
    let finder = finder.match_kind(aho_corasick::MatchKind::LeftmostLongest).build(forms.keys())?;
    let meanings: Vec<_> = forms.into_values().collect();
    for (place, leaf) in leaves(set) {
        for (layer, text) in layers(leaf).map(std::rc::Rc::<str>::from).enumerate() {
            found.extend(finder.find_iter(&*text).map(|hit| {
                let (draw, is_encoded) = meanings[hit.pattern()];
                Sighting { draw, place: place.clone(), layer, text: text.clone(), range: hit.range(), is_encoded }
            }));
        }
    }
    Ok(found)
}
