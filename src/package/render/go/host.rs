//! What reaches templates from outside the chart: random values, the time, and the cluster's objects.

use anyhow::Result;
use serde_json::Value as Json;

use crate::object::manifest::{HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE, MANAGED_BY_LABEL, Meta, ReleaseId};
use crate::package::render::calls::Log;
use crate::package::render::{Context, listed};
use crate::syntax::gotemplate::{Args, Function, Host, Map, Site, Value, from_json};

/// Answers the random, time and `lookup` calls of one run of a chart's templates.
pub struct TemplateHost<'a> {
    context: &'a Context<'a>,
    pub log: Log<'a>,
}

impl<'a> TemplateHost<'a> {
    pub fn new(context: &'a Context<'a>, is_first_run: bool) -> Self {
        Self { context, log: Log::new(&context.generator, is_first_run) }
    }
}

impl Host for TemplateHost<'_> {
    fn generate(&mut self, site: Site, function: Function, args: Args) -> Result<(Value, Option<usize>)> {
        self.log.generate(site, function, args)
    }

    fn replacement(&self, call: usize, text: &str) -> Option<&str> {
        self.log.replacement(call, text)
    }

    fn lookup(&mut self, args: Args) -> Result<Value> {
        let (api_version, kind, namespace, name) = (args.string(0)?, args.string(1)?, args.string(2)?, args.string(3)?);
        let found = self.context.lookup.map(|cluster| cluster.get(api_version, kind, namespace, name)).transpose()?;
        let Some(mut found) = found.flatten() else { return Ok(Map::default().into()) };
        match listed(name, &mut found) {
            Some(items) => items.iter_mut().for_each(|item| add_helms_marks(item, self.context.owner)),
            None => add_helms_marks(&mut found, self.context.owner),
        }
        Ok(from_json(found))
    }
}

/// Adds Helm's ownership metadata to a looked-up object. Charts use it to recognise their own objects, and leave out
/// any that seem to belong to someone else.
fn add_helms_marks(object: &mut Json, asking: &ReleaseId) {
    let meta = Meta::of(object);
    let others = meta.other_owners(asking);
    let Some(owner) = meta.is_owned_by(asking).then_some(asking).or(others.first()) else { return };
    let metadata = &mut object["metadata"];
    metadata["annotations"][HELM_RELEASE_NAME] = owner.name().into();
    metadata["annotations"][HELM_RELEASE_NAMESPACE] = owner.namespace().into();
    metadata["labels"][MANAGED_BY_LABEL] = "Helm".into();
}
