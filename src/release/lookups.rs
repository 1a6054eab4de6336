//! Answers a chart's `lookup` calls from the cluster.
//!
//! Waiting on each call would cost a round trip each. A render instead treats every unknown object as absent, and
//! notes it. The noted objects are then read at once, and if any exists the render is repeated.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::{Value, json};

use crate::cluster::{ApiError, Catalog, Client, concurrently};
use crate::object::manifest::{GroupKind, Object, ObjectId, ReleaseId, text};
use crate::package::render::{Capabilities, Context, Loaded, Lookup, Rendering};

/// Each pass can follow a chain of lookups one link further.
const MAX_PASSES: usize = 12;

/// `apiVersion`, kind, namespace and name.
pub type Question = [String; 4];

/// Turns the cluster's answer into the one that templates get.
type View<'a> = &'a dyn Fn(&Question, Option<Value>) -> Option<Value>;

/// The context of a first install on this cluster.
pub fn context<'a>(owner: &'a ReleaseId, catalog: &Catalog) -> Context<'a> {
    Context::offline(owner, Capabilities::live(catalog.version.clone(), catalog.api_versions()))
}

/// The answers of one run. Each object is read once.
pub struct Lookups<'a> {
    client: &'a Client,
    catalog: &'a Catalog,
    answers: BTreeMap<Question, Result<Option<Value>, ApiError>>,
    open: RefCell<BTreeSet<Question>>,
}

struct Viewed<'a>(&'a Lookups<'a>, View<'a>);

impl Lookup for Viewed<'_> {
    fn get(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>> {
        let (Self(lookups, view), question) = (self, [api_version, kind, namespace, name].map(String::from));
        let answer = lookups.answers.get(&question).cloned().unwrap_or_else(|| {
            lookups.open.borrow_mut().insert(question.clone());
            Ok(None)
        });
        Ok(view(&question, answer.map_err(|error| anyhow!("{}", error.cause()))?))
    }
}

impl<'a> Lookups<'a> {
    /// Starts with no cached answers.
    pub fn new(client: &'a Client, catalog: &'a Catalog) -> Self {
        Self { client, catalog, answers: BTreeMap::new(), open: RefCell::default() }
    }

    /// Renders until every lookup that the render made had its true answer.
    pub async fn render(&mut self, loaded: &Loaded, context: &Context<'_>) -> Result<Rendering> {
        self.render_through(loaded, context, &|_, answer| answer).await
    }

    /// The live state of each of `objects` that exists.
    pub async fn objects(&mut self, objects: &[&Object]) -> Result<HashMap<ObjectId, Value>> {
        let question = |Object { id, body, .. }: &Object| {
            [text(&body["apiVersion"]), &id.kind, &id.namespace, &id.name].map(String::from)
        };
        let questions = objects.iter().map(|object| question(object));
        self.fetch(questions.filter(|question| !self.answers.contains_key(question)).collect()).await;
        let mut live = HashMap::new();
        for object in objects {
            let answer = self.answers[&question(object)].clone().with_context(|| format!("reading {}", object.id))?;
            live.extend(answer.map(|body| (object.id.clone(), body)));
        }
        Ok(live)
    }

    /// Whether a Secret was asked for, and does not exist.
    pub fn is_absent(&self, secret: &ObjectId) -> bool {
        matches!(self.answers.get(&["v1", "Secret", &secret.namespace, &secret.name].map(String::from)), Some(Ok(None)))
    }

    /// Reads the answers at once. Tells whether all the objects are absent.
    async fn fetch(&mut self, questions: BTreeSet<Question>) -> bool {
        let asked = concurrently(questions, async |question| (self.ask(&question).await, question)).await;
        let is_absent = asked.iter().all(|(answer, _)| matches!(answer, Ok(None)));
        self.answers.extend(asked.into_iter().map(|(answer, question)| (question, answer)));
        is_absent
    }

    /// Like [`Self::render`], with each answer passed through `view`.
    pub async fn render_through(
        &mut self,
        loaded: &Loaded,
        context: &Context<'_>,
        view: View<'_>,
    ) -> Result<Rendering> {
        for _ in 0..MAX_PASSES {
            let rendering = loaded.render(&Context { lookup: Some(&Viewed(self, view)), ..context.clone() });
            if self.fetch(self.open.take()).await {
                return rendering;
            }
        }
        bail!("the chart's lookups depend on each other more than {MAX_PASSES} levels deep")
    }

    async fn ask(&self, [api_version, kind, namespace, name]: &Question) -> Result<Option<Value>, ApiError> {
        let (group_kind, version) = GroupKind::from_api_version(api_version, kind);
        let Some(served) = self.catalog.find(&group_kind)?.filter(|served| served.serves(version)) else {
            return Ok(None);
        };
        let collection = served.collection_at(version, namespace);
        if !name.is_empty() {
            return self.client.get(&collection.named(name)).await;
        }
        let typed = |mut item: Value| {
            (item["apiVersion"], item["kind"]) = (json!(api_version), json!(kind));
            Some(item)
        };
        let items = self.client.scan(&collection, "", typed).await?;
        Ok(Some(json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}, "items": items})))
    }
}
