//! Pairs each generated part of a render with the text that was applied in its place.

use std::collections::{HashMap, HashSet};

use super::Applied;
use super::extract::{Leeway, extract};
use crate::package::render::{Nature, ValueId};
use crate::release::generated::field::{self, Field, Shown};
use crate::release::generated::landing::{self, Role};
use crate::release::generated::replay::Traced;
use crate::release::generated::{Credential, Store};
use crate::syntax::gotemplate::Origin;

/// A generated part beside the text that was applied in its place.
pub struct Pair<'a> {
    pub field: &'a Field,
    pub shown: &'a Shown,
    pub applied: Option<String>,
}

impl Pair<'_> {
    pub fn differing(&self) -> Option<&str> {
        self.applied.as_deref().filter(|applied| !applied.split_whitespace().eq(self.shown.text.split_whitespace()))
    }

    pub fn is_proven(&self) -> bool {
        self.applied.is_some() && self.differing().is_none()
    }
}

/// The generated parts of a render that the applied objects have a field for.
pub fn find<'t>(original: &Store, traced: &'t Traced, applied: &Applied, ids: &[Option<ValueId>]) -> Vec<Pair<'t>> {
    let Traced { trace, fields, set, .. } = traced;
    let varies = |form: usize| {
        let first = &trace.calls[trace.forms[form].first_call];
        first.nature() == Nature::Time || first.value.as_integer().is_some()
    };
    let rendered = HashSet::<_>::from_iter(set.all().map(|object| &object.id));
    let mut pairs = Vec::new();
    for field in fields {
        let leeway = |is_whole_key| Leeway { varies: &varies, is_whole_key };
        let renamed = || {
            let (name, own) = (field.name.as_ref()?, &field.id);
            let others = applied.iter().filter(|(id, _)| id.kind == own.kind && !rendered.contains(id));
            let mut fitting =
                others.filter(|(id, _)| extract(name, &id.name, &leeway(false)).iter().all(Option::is_some));
            fitting.next().filter(|_| fitting.next().is_none()).map(|(_, body)| body)
        };
        let Some(value) = applied.get(&field.id).or_else(renamed).and_then(|body| field::at(body, &field.path)) else {
            continue;
        };
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let key = field.secret_key();
        let found = extract(&field.parts, &text, &leeway(field.is_whole && key.is_some()));
        let known = key.and_then(|key| original.credentials.get(&key)).into_iter().flatten();
        let known = HashMap::<_, _>::from_iter(known.map(|credential| (credential.text.as_str(), &credential.values)));
        for (shown, found) in field.shown.iter().zip(found) {
            let own = ids[trace.forms[shown.form].first_call];
            let is_anothers = |text: &String| {
                known.get(Credential::text_of(text)).is_some_and(|values| !own.is_some_and(|own| values.contains(&own)))
            };
            if landing::role(trace, field, shown) != Role::Digest {
                pairs.push(Pair { field, shown, applied: found.filter(|text| !is_anothers(text)) });
            }
        }
    }
    pairs
}

/// The calls whose whole result is confirmed by the applied objects.
pub fn known_calls(traced: &Traced, pairs: &[Pair]) -> HashSet<usize> {
    let (mut known, mut parts) = (HashSet::new(), HashSet::new());
    for pair in pairs.iter().filter(|pair| pair.is_proven()) {
        match &traced.trace.forms[pair.shown.form].origin {
            Origin::Call(call) => known.extend([*call]),
            Origin::Field(call, part) => parts.extend([(*call, part.as_str())]),
            _ => {}
        }
    }
    known.extend(parts.iter().filter(|(call, part)| *part == "Cert" && parts.contains(&(*call, "Key"))).map(|it| it.0));
    known
}
