//! Renders against the cluster, with the stored values.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use super::digest;
use super::post_rendered::Input;
use super::recover::{self, Applied, Recovery, Step};
use super::replay::{Replayer, Traced};
use super::store::Store;
use crate::cluster::{Catalog, Client};
use crate::object::manifest::{self, GroupKind, Object, ObjectId, Set, items, text};
use crate::package::render::{self, Context, Loaded, ValueId, listed};
use crate::package::values;
use crate::release::lookups::{Lookups, Question};

/// The inputs of one render.
#[derive(Clone)]
pub struct Request<'a> {
    pub loaded: &'a Loaded,
    pub context: Context<'a>,
    pub store: Rc<Store>,
    /// The stored values to generate anew instead of replaying.
    pub spent: BTreeSet<ValueId>,
    /// The objects to hide from `lookup`.
    pub hidden: BTreeSet<ObjectId>,
}

/// The result of one render, with its trace and the objects that it looked up.
pub struct Render {
    pub traced: Traced,
    pub notes: String,
    pub computed: values::Value,
    pub warnings: Vec<String>,
    /// The objects that `lookup` found. Those that it only listed have just their metadata.
    pub found: HashMap<ObjectId, Value>,
}

/// The objects to recover generated values from.
pub struct Source<'a> {
    /// The previous revision's objects. A live Secret takes precedence over its stored copy.
    pub stored: Option<&'a Set>,
    /// Live Secrets, reduced to the keys to recover. If `None`, the live Secrets are read from the cluster.
    pub keys: Option<Applied>,
    pub is_same_chart: bool,
    /// Whether the stored objects came from the same user values, but perhaps from a chart with other random calls.
    pub is_from_other_chart: bool,
}

pub struct Renderer<'a> {
    pub lookups: Lookups<'a>,
    catalog: &'a Catalog,
}

impl<'a> Renderer<'a> {
    pub fn new(client: &'a Client, catalog: &'a Catalog) -> Self {
        Self { lookups: Lookups::new(client, catalog), catalog }
    }

    pub async fn render(&mut self, request: &Request<'_>) -> Result<Render> {
        self.replay(request, false).await
    }

    /// Returns the request's store, extended with the values that reproduce the objects of `source`.
    pub async fn recover(&mut self, request: &Request<'_>, source: Source<'_>) -> Result<Store> {
        let (mut recovery, mut next) = (Recovery::new(&request.store, source.is_same_chart), request.clone());
        let mut traced = self.replay(&next, true).await?.traced;
        let applied = self.applied(&traced, &source).await?;
        loop {
            match recovery.step(&next.store, &traced, &applied) {
                Step::Again(store) => next.store = Rc::new(store),
                Step::Done(mut store) => {
                    if let Some(stored) = source.stored {
                        store.digests = digest::recovered(&traced, stored, &request.loaded.package);
                        if source.is_from_other_chart {
                            recover::note_dropped(&mut store, stored, &traced.set);
                        }
                    }
                    return Ok(store);
                }
            }
            traced = self.replay(&next, true).await?.traced;
        }
    }

    async fn applied(&mut self, traced: &Traced, source: &Source<'_>) -> Result<Applied> {
        let stored = source.stored.into_iter().flat_map(Set::all);
        let mut applied = Applied::from_iter(stored.map(|object| (object.id.clone(), object.body.clone())));
        let marked = BTreeSet::from_iter(traced.fields.iter().map(|field| &field.id));
        let is_wanted = |object: &&Object| match object.id.is_secret() {
            true => source.keys.is_none(),
            false => !applied.contains_key(&object.id),
        };
        let wanted = traced.set.all().filter(|object| marked.contains(&object.id)).filter(is_wanted);
        let live = self.lookups.objects(&Vec::from_iter(wanted)).await?;
        applied.extend(live.into_iter().chain(source.keys.clone().unwrap_or_default()));
        Ok(applied)
    }

    async fn replay(&mut self, request: &Request<'_>, is_recovering: bool) -> Result<Render> {
        let (owner, mut context) = (request.context.owner, request.context.clone());
        let mut replayer = Replayer::new(&request.store, request.spent.clone(), owner.namespace());
        loop {
            context.generator = replayer.generator(&request.context.generator);
            let (found, absent) = (RefCell::new(HashMap::new()), RefCell::new(Vec::new()));
            let view = |question: &Question, answer: Option<Value>| {
                let answer = visible(question, answer, &request.hidden);
                note(&question[3], answer.as_ref(), &mut found.borrow_mut());
                absent.borrow_mut().extend((answer.is_none() && question[1] == "Secret").then(|| question[3].clone()));
                answer
            };
            let mut rendering = match self.lookups.render_through(request.loaded, &context, &view).await {
                // Some charts refuse to generate a password on an upgrade. Render as an install, which replays the
                // stored password.
                Err(_) if context.is_upgrade && self.misses_secret(request, &absent.borrow()) => {
                    context.is_upgrade = false;
                    continue;
                }
                Err(error) => {
                    let mut redactor = crate::object::secrets::redactor(found.borrow().iter());
                    redactor.add_plain(request.store.credentials.values().flatten().map(|it| &it.text));
                    return Err(render::redacted(error, &redactor));
                }
                Ok(rendering) => rendering,
            };
            let mut trace = std::mem::take(&mut rendering.trace);
            let notes = std::mem::take(&mut rendering.notes);
            let computed = std::mem::take(&mut rendering.values);
            let scope = |kind: &GroupKind| self.catalog.scope(kind);
            let (set, warnings) = rendering.into_set(owner, &scope).map_err(|error| request.loaded.conceal(error))?;
            let input = request.loaded.is_edited().then(|| {
                let (loaded, documents) = (request.loaded, std::mem::take(&mut trace.unedited));
                Input { loaded, owner, set: manifest::assemble(documents.clone(), owner, &scope).set, documents }
            });
            if let Some(traced) = replayer.take(set, trace, input.as_ref(), is_recovering)? {
                return Ok(Render { traced, notes, computed, warnings, found: found.into_inner() });
            }
        }
    }

    /// `absent` names the Secrets that the chart looked for in vain, as it does if a post-renderer renames them.
    fn misses_secret(&self, request: &Request<'_>, absent: &[String]) -> bool {
        let is_renamed =
            |id: &ObjectId| request.loaded.is_edited() && absent.iter().any(|name| id.name.contains(name.as_str()));
        !request.hidden.is_empty()
            || request.store.secrets().iter().any(|id| self.lookups.is_absent(id) || is_renamed(id))
    }
}

fn visible([.., name]: &Question, answer: Option<Value>, hidden: &BTreeSet<ObjectId>) -> Option<Value> {
    let is_shown = |object: &Value| !hidden.contains(&ObjectId::of(object));
    let mut answer = answer.filter(is_shown)?;
    if let Some(listed) = listed(name, &mut answer) {
        // Hide waybill's own records. Each revision adds one, so a chart that lists them would always change.
        let is_record = |object: &Value| text(&object["type"]).starts_with("waybill.dev/");
        listed.retain(|object| is_shown(object) && !is_record(object));
    }
    Some(answer)
}

fn note(name: &str, answer: Option<&Value>, found: &mut HashMap<ObjectId, Value>) {
    let Some(answer) = answer else { return };
    if !name.is_empty() {
        found.insert(ObjectId::of(answer), answer.clone());
    }
    for item in items(&answer["items"]).iter().filter(|_| name.is_empty()) {
        found.entry(ObjectId::of(item)).or_insert_with(|| serde_json::json!({"metadata": item["metadata"]}));
    }
}
