//! Works out the objects that a release should have, from its package, its values and its earlier revisions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use serde_json::{Value, json};

use super::credential::{Layers, SecretKey};
use super::previous::{Previous, is_same, keep_renewal_marks};
use super::recover::Applied;
use super::renderer::{Render, Renderer, Request, Source};
use super::rotation::{self, Target};
use super::store::{Digest, Store};
use super::{Generated, digest, left_out, post_rendered, record};
use crate::cluster::{Catalog, Client};
use crate::object::manifest::{ObjectId, Set};
use crate::package::chart::Package;
use crate::package::render::{Context, Loaded, Nature, ValueId, fingerprint};
use crate::package::values;

/// What is to be rendered.
pub struct Inputs<'a> {
    /// The package and the user's values.
    pub loaded: &'a Loaded,
    /// What the templates see.
    pub context: Context<'a>,
    /// The values that the release has generated so far.
    pub store: &'a Rc<Store>,
    /// The newest revision.
    pub previous: Option<Previous<'a>>,
    /// What `--regenerate` names.
    pub targets: &'a [Target],
    /// Whether the run takes over other releases' objects.
    pub takes_ownership: bool,
}

/// The set that the release should have.
pub struct Settled {
    /// The objects and hooks.
    pub set: Set,
    /// Its generated values.
    pub generated: Generated,
    /// Hooks that the chart leaves out because they exist.
    pub finished_hooks: BTreeSet<ObjectId>,
    /// What `NOTES.txt` says.
    pub notes: String,
    /// The user's values merged with the chart's defaults.
    pub computed: values::Value,
    /// Values that look misspelled.
    pub warnings: Vec<String>,
    /// Whether the values and the set are the previous revision's.
    pub unchanged: bool,
}

/// A render after two corrections: left-out objects are added back, and digests of unchanged configuration are kept.
struct Candidate {
    render: Render,
    digests: Vec<Digest>,
    finished_hooks: BTreeSet<ObjectId>,
}

struct Settling<'a> {
    renderer: Renderer<'a>,
    inputs: &'a Inputs<'a>,
    /// The current package with the previous revision's values, if the values changed.
    earlier: Option<&'a Loaded>,
    store: Rc<Store>,
}

/// Renders a package with the values that its release has generated before.
pub async fn settle(client: &Client, catalog: &Catalog, inputs: &Inputs<'_>) -> Result<Settled> {
    let Inputs { loaded, previous, targets, .. } = *inputs;
    // Values that no template reads count too, since people set them to force a rollout.
    let as_json = |given: &values::Map| values::Value::from(given.clone()).to_json();
    let earlier =
        previous.filter(|previous| as_json(previous.given) != as_json(&loaded.given)).map(|previous| Loaded {
            given: previous.given.clone(),
            validate: false,
            strict: false,
            patches: loaded.patches.clone().optional(),
            ..loaded.clone()
        });
    let (renderer, store) = (Renderer::new(client, catalog), inputs.store.clone());
    let mut settling = Settling { renderer, inputs, earlier: earlier.as_ref(), store };
    settling.recover_previous().await?;

    // A new revision number alone is not a change. So if the values are the same, render first with the previous
    // revision's number and `IsUpgrade`.
    let same = previous.filter(|_| earlier.is_none());
    let first = match settling.first_render(same).await {
        Err(_) if same.is_some() || !targets.is_empty() => None,
        first => Some(first?),
    };
    let spent = BTreeSet::from_iter(rotation::spent(&settling.store, targets, client.now()).into_keys());
    let hidden = settling.read_back_secrets(&spent);
    let shows_spent = |render: &Render| render.traced.owners.iter().flatten().any(|id| spent.contains(id));
    let first = first.filter(|first| targets.is_empty() && hidden.is_empty() && !shows_spent(first));

    let mut request = settling.request(None);
    request.spent.extend(spent);
    request.hidden = hidden;
    let render = match (first, same) {
        (Some(first), Some(previous)) => {
            let candidate = settling.complete(&settling.request(same), first).await?;
            if is_same(&candidate.render.traced.set, &candidate.finished_hooks, previous) {
                return Ok(settling.unchanged(candidate, previous));
            }
            settling.renderer.render(&request).await?
        }
        (Some(first), None) => first,
        (None, _) => settling.renderer.render(&request).await?,
    };
    if let Some(previous) = previous.filter(|previous| !previous.is_recorded && loaded.is_edited()) {
        post_rendered::check_recovered(&render.traced, previous.set, targets)?;
    }
    let candidate = settling.complete(&request, render).await?;
    let settled = settling.changed(candidate, &request.spent)?;
    let in_use = SecretKey::all(previous.iter().flat_map(|previous| previous.set.all()).chain(settled.set.all()));
    let keys =
        [&settled.generated.before, &settled.generated.after].into_iter().flat_map(|store| store.credentials.keys());
    rotation::check(&keys.filter(|key| in_use.contains_key(key)).collect(), targets)?;
    Ok(settled)
}

impl<'a> Settling<'a> {
    /// A request to render the current inputs as the next revision, or with the number and `IsUpgrade` of `repeated`.
    fn request(&self, repeated: Option<Previous<'_>>) -> Request<'a> {
        let (mut context, store) = (self.inputs.context.clone(), self.store.clone());
        let mut spent = BTreeSet::new();
        match repeated {
            Some(previous) => (context.is_upgrade, context.revision) = (previous.is_upgrade, previous.revision),
            None => spent.extend(store.values.iter().filter(|(_, value)| value.is_transient).map(|(id, _)| *id)),
        }
        Request { loaded: self.inputs.loaded, context, store, spent, hidden: BTreeSet::new() }
    }

    /// Recovers the previous revision's generated values if the store may not hold what is live: after Helm, a rollback
    /// or a failure.
    async fn recover_previous(&mut self) -> Result<()> {
        let Some(previous) = self.inputs.previous.filter(|previous| !previous.is_recorded) else { return Ok(()) };
        let mut request = self.request(Some(previous));
        request.hidden = previous.set.all().map(|object| object.id.clone()).filter(ObjectId::is_secret).collect();
        // Try the previous values first, since they tell which account each password belongs to. The current chart may
        // reject them, so fall back to the current values.
        for loaded in self.earlier.into_iter().chain([self.inputs.loaded]) {
            let has_same_values = self.earlier.is_none_or(|earlier| std::ptr::eq(earlier, loaded));
            let is_from_other_chart = has_same_values && self.store.is_empty() && !previous.is_fixed;
            let source = Source {
                stored: Some(previous.set),
                keys: None,
                is_same_chart: previous.is_same_chart,
                is_from_other_chart,
            };
            match self.renderer.recover(&Request { loaded, ..request.clone() }, source).await {
                Ok(store) => {
                    self.store = Rc::new(store);
                    break;
                }
                Err(error) if error.is::<crate::cluster::ApiError>() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Renders once. If that reveals live Secret keys that the store does not know, recovers them and renders again.
    async fn first_render(&mut self, repeated: Option<Previous<'_>>) -> Result<Render> {
        let render = self.renderer.render(&self.request(repeated)).await?;
        let keys = self.unknown_keys(&render).await?;
        if keys.is_empty() {
            return Ok(render);
        }
        let request = Request { hidden: keys.keys().cloned().collect(), ..self.request(repeated) };
        let source = Source { stored: None, keys: Some(keys), is_same_chart: true, is_from_other_chart: false };
        match self.renderer.recover(&request, source).await {
            Ok(store) => self.store = Rc::new(store),
            // A chart that fails to render without the Secret does not generate it, so there is nothing to recover.
            Err(error) if !error.is::<crate::cluster::ApiError>() => return Ok(render),
            Err(error) => return Err(error),
        }
        self.renderer.render(&self.request(repeated)).await
    }

    /// The live Secret keys whose values the store may lack: keys new to the release that the render would overwrite,
    /// and keys that the chart reads back with `lookup`.
    async fn unknown_keys(&mut self, Render { traced, found, .. }: &Render) -> Result<Applied> {
        let recorded = self.inputs.previous.filter(|previous| previous.is_recorded);
        let applied = SecretKey::all(recorded.iter().flat_map(|previous| previous.set.all()));
        let mut marked = BTreeSet::from_iter(traced.fields.iter().filter_map(|field| field.secret_key()));
        marked.retain(|key| !applied.contains_key(key));
        let wanted = BTreeSet::from_iter(marked.iter().map(SecretKey::secret));
        let secrets = traced
            .set
            .all()
            .filter(|object| wanted.contains(&object.id) || object.id.is_secret() && found.contains_key(&object.id));
        let mut live = self.renderer.lookups.objects(&Vec::from_iter(secrets)).await?;
        let (owner, takes_ownership) = (self.inputs.context.owner, self.inputs.takes_ownership);
        let left_out = found
            .iter()
            .filter(|(id, body)| !live.contains_key(id) && left_out::may_be_own(id, body, owner, takes_ownership));
        let left_out = Applied::from_iter(left_out.map(|(id, body)| (id.clone(), body.clone())));
        live.extend(left_out.clone());

        let (rendered, mut unknown) = (SecretKey::all(traced.set.all()), Applied::new());
        for (key, value) in live.iter().flat_map(|(id, body)| SecretKey::entries(id, body)) {
            let is_read_back = rendered.get(&key) == Some(&value) && found.contains_key(&key.secret())
                || left_out.contains_key(&key.secret());
            // A rotation hides the Secret from `lookup`, so its other keys must be recovered to keep their values.
            let is_new = applied.get(&key) != Some(&value) || !self.inputs.targets.is_empty();
            let is_overwritten = marked.contains(&key) && rendered.get(&key) != Some(&value);
            if is_overwritten || is_read_back && is_new && !self.holds_credential(&key, value) {
                unknown.entry(key.secret()).or_insert_with(|| json!({}))["data"][key.key()] = value.into();
            }
        }
        Ok(unknown)
    }

    fn holds_credential(&self, key: &SecretKey, value: &str) -> bool {
        self.store.credentials.get(key).is_some_and(|known| !Layers::of(value).credentials(known).is_empty())
    }

    /// The Secrets that `lookup` must not find, or the chart would keep the values that are to be replaced.
    fn read_back_secrets(&self, spent: &BTreeSet<ValueId>) -> BTreeSet<ObjectId> {
        let (store, targets) = (&self.store, self.inputs.targets);
        if spent.is_empty() && targets.is_empty() {
            return BTreeSet::new();
        }
        let applied = SecretKey::all(self.inputs.previous.iter().flat_map(|previous| previous.set.all()));
        let is_replaced = |key: &SecretKey| {
            let known = store.credentials.get(key).zip(applied.get(key));
            let held = known.map(|(known, value)| Layers::of(value).credentials(known)).unwrap_or_default();
            targets.iter().any(|target| target.covers(key))
                || held.iter().any(|credential| !store.with_inputs(&credential.values, |_| true).is_disjoint(spent))
        };
        store.credentials.keys().chain(applied.keys()).filter(|key| is_replaced(key)).map(SecretKey::secret).collect()
    }

    async fn complete(&mut self, request: &Request<'_>, mut render: Render) -> Result<Candidate> {
        let previous = self.inputs.previous.map(|previous| previous.set);
        let finished_hooks =
            left_out::keep(&mut self.renderer, request, &mut render, previous, self.inputs.takes_ownership).await?;
        let mut digests = digest::find(&render.traced, &self.store.digests, &request.loaded.package);
        let set = &mut render.traced.set;
        if let Some(previous) = previous {
            let mut doubtful = digest::compare(&mut digests, &self.store.digests, set, previous);
            // A digest may also cover a value that is in no ConfigMap or Secret.
            if let Some(loaded) = self.earlier.filter(|_| !doubtful.is_empty())
                && let Ok(earlier) = self.renderer.render(&Request { loaded, ..request.clone() }).await
            {
                doubtful.retain(|(index, _)| digest::is_in(&digests[*index], &earlier.traced.set));
            }
            doubtful.into_iter().for_each(|(index, applied)| digests[index].applied = applied);
            keep_renewal_marks(set, previous);
        }
        digest::apply(&mut digests, set);
        Ok(Candidate { render, digests, finished_hooks })
    }

    fn unchanged(&self, candidate: Candidate, previous: Previous<'_>) -> Settled {
        let Render { notes, computed, warnings, found, .. } = candidate.render;
        let generated = Generated { looked_up: secret_values(&found), ..Generated::unchanged(&self.store) };
        let (set, finished_hooks) = (previous.set.clone(), candidate.finished_hooks);
        Settled { set, generated, finished_hooks, notes, computed, warnings, unchanged: true }
    }

    fn changed(&self, candidate: Candidate, spent: &BTreeSet<ValueId>) -> Result<Settled> {
        let Candidate { render: Render { traced, notes, computed, warnings, found }, digests, finished_hooks } =
            candidate;
        let (mut after, _) = record::record(&self.store, &traced, spent);
        after.digests = digests;
        after.package = if after.is_empty() { 0 } else { package_fingerprint(&self.inputs.loaded.package)? };

        let is_renewed = |call: &usize| {
            let (owner, call) = (traced.owners[*call], &traced.trace.calls[*call]);
            let is_asked = |id: ValueId| spent.contains(&id) && !self.store.values[&id].is_transient;
            call.replayed.is_none() && owner.is_some_and(|id| is_asked(id) || call.nature() == Nature::Certificate)
        };
        let renewed = traced.fields.iter().filter(|field| {
            traced.trace.forms.calls(field.shown.iter().map(|shown| shown.form)).iter().any(is_renewed)
        });
        let generated = Generated {
            before: self.store.clone(),
            after: Rc::new(after),
            renewed: renewed.map(|field| field.id.clone()).collect(),
            looked_up: secret_values(&found),
            has_other_values: self.earlier.is_some(),
            ..Generated::default()
        };
        Ok(Settled { set: traced.set, generated, finished_hooks, notes, computed, warnings, unchanged: false })
    }
}

fn secret_values(found: &HashMap<ObjectId, Value>) -> BTreeMap<SecretKey, String> {
    found.iter().flat_map(|(id, body)| SecretKey::entries(id, body)).map(|(key, value)| (key, value.into())).collect()
}

fn package_fingerprint(package: &Package) -> Result<u64> {
    let templates = package.templates.iter().map(|file| Ok(fingerprint(&String::from_utf8_lossy(file.bytes()?))));
    let subcharts = package.subcharts.iter().map(package_fingerprint);
    let parts = templates.chain(subcharts).collect::<Result<Vec<_>>>()?;
    Ok(fingerprint(&(parts, &package.metadata.version, values::encode(&package.defaults))))
}
