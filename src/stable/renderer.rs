//! Renders against the cluster as it is, or as an earlier revision saw it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::basis::{Basis, Inputs, Packed};
use crate::cluster::{Catalog, Client};
use crate::manifest::{GroupKind, ObjectId, Set, items, text};
use crate::observe::{Lookups, Question};
use crate::render::{Context, Draw, Loaded, listed};
use crate::values;

/// A set, and how it came about.
pub struct Render {
    pub set: Set,
    pub draws: Vec<Draw>,
    pub notes: String,
    pub computed: values::Value,
    pub warnings: Vec<String>,
    api_versions: Vec<String>,
    lookups: BTreeMap<Question, Option<Value>>,
}

impl Render {
    /// Whether its inputs alone decide it.
    pub fn is_fixed(&self) -> bool {
        self.draws.is_empty() && self.lookups.is_empty()
    }

    /// What to store with `set`, which was settled from this render.
    pub fn basis(&self, set: &Set, loaded: &Loaded, context: &Context) -> Result<Basis> {
        if self.is_fixed() {
            return Ok(Basis::Fixed);
        }
        let own: HashSet<_> = set.all().map(|object| &object.id).collect();
        let is_outside = |object: &Value| !own.contains(&ObjectId::of(object)) && !is_record(object);
        let outside = |(question @ [.., name], answer): (&Question, &Option<Value>)| {
            let mut answer = answer.clone().filter(is_outside);
            if let Some(listed) = answer.as_mut().and_then(|answer| listed(name, answer)) {
                listed.retain(is_outside);
            }
            (question.clone(), answer)
        };
        Ok(Basis::Recorded(Box::new(Inputs {
            package: Packed::new(&loaded.package)?,
            kube_version: context.capabilities.kube_version.clone(),
            api_versions: self.api_versions.clone(),
            lookups: self.lookups.iter().map(outside).collect(),
        })))
    }
}

/// Which cluster `lookup` sees.
#[derive(Clone, Copy)]
pub enum Era<'a> {
    Present,
    /// Other people's objects are as recorded. The release's own are live, but with their stored data, so that a
    /// value which someone rotated counts as a changed input.
    Past(&'a [(Question, Option<Value>)]),
}

pub struct Renderer<'a> {
    pub lookups: Lookups<'a>,
    /// The objects that `lookup` does not find.
    pub hidden: HashSet<ObjectId>,
    catalog: &'a Catalog,
    own: HashMap<&'a ObjectId, &'a Value>,
}

impl<'a> Renderer<'a> {
    pub fn new(client: &'a Client, catalog: &'a Catalog, stored: Option<&'a Set>) -> Self {
        let own = stored.into_iter().flat_map(Set::all).map(|object| (&object.id, &object.body)).collect();
        Self { lookups: Lookups::new(client, catalog), hidden: HashSet::new(), catalog, own }
    }

    /// Some charts refuse to generate a password on an upgrade, so with hidden Secrets they may need an install.
    pub async fn render(&mut self, loaded: &Loaded, context: &Context<'_>, era: Era<'_>) -> Result<Render> {
        match self.render_once(loaded, context, era).await {
            Err(_) if context.is_upgrade && !self.hidden.is_empty() => {
                self.render_once(loaded, &Context { is_upgrade: false, ..context.clone() }, era).await
            }
            result => result,
        }
    }

    async fn render_once(&mut self, loaded: &Loaded, context: &Context<'_>, era: Era<'_>) -> Result<Render> {
        let (asked, own, hidden) = (RefCell::new(BTreeMap::new()), &self.own, &self.hidden);
        let view = |question @ [.., name]: &Question, mut answer: Option<Value>| {
            if let Era::Past(recorded) = era {
                let recorded = recorded.iter().find(|(asked, _)| asked == question);
                answer = rewind(name, answer, recorded.map(|(_, answer)| answer), own);
            }
            let is_shown = |object: &Value| !hidden.contains(&ObjectId::of(object));
            answer = answer.filter(is_shown);
            if let Some(listed) = answer.as_mut().and_then(|answer| listed(name, answer)) {
                listed.retain(is_shown);
            }
            asked.borrow_mut().insert(question.clone(), answer.clone());
            answer
        };
        let mut rendering = self.lookups.render_through(loaded, context, &view).await?;
        let scope = |kind: &GroupKind| self.catalog.scope(kind);
        Ok(Render {
            draws: std::mem::take(&mut rendering.draws),
            notes: std::mem::take(&mut rendering.notes),
            computed: std::mem::take(&mut rendering.values),
            warnings: std::mem::take(&mut rendering.warnings),
            api_versions: std::mem::take(&mut rendering.api_versions),
            lookups: asked.into_inner(),
            set: rendering.into_set(context.owner, &scope)?,
        })
    }
}

fn rewind(
    name: &str,
    live: Option<Value>,
    recorded: Option<&Option<Value>>,
    own: &HashMap<&ObjectId, &Value>,
) -> Option<Value> {
    let as_stored = |live: &Value| {
        let (stored, mut object) = (own.get(&ObjectId::of(live))?, live.clone());
        for (key, value) in object.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
            stored["data"].get(key).into_iter().for_each(|stored| value.clone_from(stored));
        }
        Some(object)
    };
    if let Some(object) = live.as_ref().and_then(as_stored) {
        return Some(object);
    }
    let Some(mut answer) = recorded.cloned() else { return live };
    if let Some((listed, live)) = answer.as_mut().and_then(|answer| listed(name, answer)).zip(live) {
        let live = items(&live["items"]).iter();
        listed.extend(live.filter_map(|item| if is_record(item) { Some(item.clone()) } else { as_stored(item) }));
        listed.sort_by_cached_key(ObjectId::of);
    }
    answer
}

/// An inventory or a revision. A revision that held the earlier ones would double in size each time.
fn is_record(object: &Value) -> bool {
    let mut labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    labels.any(|(key, _)| key.starts_with("waybill.dev/")) || text(&object["type"]).starts_with("helm.sh/release")
}
