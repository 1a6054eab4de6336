//! Renders with the stored values.
//!
//! A call is matched to its stored value by the fields that its result lands in, which are known only after the render.
//! So the first render guesses the matches, and is repeated if a guess was wrong.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::field::{self, Field};
use super::identity;
use super::landing::{self, Role, Usage};
use super::post_rendered::Input;
use super::store::Store;
use crate::object::manifest::Set;
use crate::package::render::{Call, Generator, Nature, Replay, Replayed, Trace, ValueId};

/// Each level of loops over generated values takes one more render, and so does each stand-in that must be replaced.
pub const MAX_ROUNDS: usize = 12;

/// A render, with the fields that show generated values and the match between its calls and the stored values.
pub struct Traced {
    pub set: Set,
    pub trace: Trace,
    pub fields: Vec<Field>,
    /// The usage of each call, in the order of `trace.calls`.
    pub usages: Vec<Usage>,
    /// For each call, the stored value that it replays or replaces.
    pub owners: Vec<Option<ValueId>>,
}

/// Steers repeated renders until each call replays the stored value that belongs to it.
pub struct Replayer {
    table: Table,
    namespace: String,
    rounds: usize,
}

#[derive(Clone)]
struct Table {
    store: Rc<Store>,
    /// The values that are to be generated anew.
    spent: BTreeSet<ValueId>,
    /// The matches that earlier rounds found, by [`crate::package::render::Position::key`].
    decided: HashMap<u64, Option<ValueId>>,
    by_key: Rc<HashMap<(u64, Option<u64>), ValueId>>,
    /// The fallback guess for a call whose template changed, by arguments, loop item and repeat count. A right guess
    /// saves generating a slow key or hash, and saves a render.
    by_order: Rc<HashMap<(u64, u64, usize), ValueId>>,
}

impl Replay for Table {
    fn result(&self, call: &Call) -> Option<Replayed> {
        let (key, arguments) = (call.position.key, call.arguments_fingerprint());
        let guess = || {
            let known = self.by_key.get(&(key, Some(arguments))).or_else(|| self.by_key.get(&(key, None)));
            known.or_else(|| self.by_order.get(&(arguments, call.position.item, call.repeats))).copied()
        };
        let id = self.usable(self.decided.get(&key).copied().unwrap_or_else(guess), call)?;
        let stored = &self.store.values[&id];
        Some(Replayed { id, value: stored.result.value()?, is_stand_in: stored.stand_in.is_some() })
    }

    fn replacement(&self, id: ValueId, text: &str) -> Option<&str> {
        self.store.values[&id].stand_in.as_ref()?.replacements.get(text).map(String::as_str)
    }
}

impl Table {
    fn usable(&self, id: Option<ValueId>, call: &Call) -> Option<ValueId> {
        id.filter(|id| !self.spent.contains(id) && self.store.values[id].fits(call))
    }
}

impl Replayer {
    pub fn new(store: &Rc<Store>, spent: BTreeSet<ValueId>, namespace: &str) -> Self {
        let values = || store.values.iter().map(|(id, value)| (*id, value));
        let by_key = values().map(|(id, value)| ((value.key, value.arguments), id));
        let by_order = values().filter_map(|(id, value)| Some(((value.arguments?, value.item, value.repeats), id)));
        let (by_key, by_order) = (Rc::new(by_key.collect()), Rc::new(by_order.collect()));
        let table = Table { store: store.clone(), spent, decided: HashMap::new(), by_key, by_order };
        Self { table, namespace: namespace.into(), rounds: 0 }
    }

    /// The generator for the next render.
    pub fn generator(&self, shared: &Generator) -> Generator {
        shared.replaying(Rc::new(self.table.clone()))
    }

    /// Checks a render made with [`Self::generator`], and returns `None` if another is needed. Unless `is_recovering`,
    /// a stand-in that produces unconfirmed text is generated anew in the next render.
    /// `input` is what a post-renderer or patches made the set from.
    pub fn take(
        &mut self,
        set: Set,
        mut trace: Trace,
        input: Option<&Input<'_>>,
        is_recovering: bool,
    ) -> Result<Option<Traced>> {
        for call in &trace.forms.shared_calls {
            let position = &mut trace.calls[*call].position;
            (position.item, position.detail, position.is_counted, position.is_nameless) = (0, 0, false, false);
        }
        let mut fields = field::find(&trace, input.map_or(&set, |input| &input.set), &self.namespace);
        let usages = landing::usages(&trace, &fields);
        let owners = identity::assign(&self.table.store, &trace.calls, &usages);
        let mut is_settled = true;
        for ((call, _), owner) in trace.calls.iter().zip(&usages).zip(&owners).filter(|((_, it), _)| it.has_landed()) {
            is_settled &= call.replayed == self.table.usable(*owner, call);
            self.table.decided.insert(call.position.key, *owner);
        }
        if let Some(input) = input.filter(|_| is_settled) {
            input.follow(&mut fields, &trace, &set)?;
        }
        let traced = Traced { set, trace, fields, usages, owners };
        if is_settled && !is_recovering {
            let unproven = self.unproven(&traced);
            is_settled = unproven.is_empty();
            self.table.spent.extend(unproven);
        }
        self.rounds += 1;
        match is_settled {
            true => Ok(Some(traced)),
            false if self.rounds < MAX_ROUNDS => Ok(None),
            false => bail!("cannot tell which generated value is which: the chart's output takes a new form with each"),
        }
    }

    /// The stand-ins that produced text which the real value is not known to produce.
    fn unproven(&self, Traced { trace, fields, .. }: &Traced) -> BTreeSet<ValueId> {
        let mut found = BTreeSet::new();
        if !trace.calls.iter().any(|call| call.is_stand_in) {
            return found;
        }
        let stand_in = |call: &Call| self.table.store.values[&call.replayed?].stand_in.as_ref();
        for (field, shown) in fields.iter().flat_map(|field| field.shown.iter().map(move |shown| (field, shown))) {
            let is_unproven = |index: usize| {
                let call = &trace.calls[index];
                let is_proven =
                    stand_in(call).is_some_and(|it| it.proven.contains(super::Credential::text_of(&shown.text)));
                call.is_stand_in && !is_proven && call.nature() != Nature::Time
            };
            if landing::role(trace, field, shown) != Role::Digest
                && trace.forms.calls([shown.form]).into_iter().any(is_unproven)
            {
                let behind = landing::calls_behind(trace, shown).into_iter().map(|index| &trace.calls[index]);
                found.extend(behind.filter(|call| call.is_stand_in).filter_map(|call| call.replayed));
            }
        }
        found
    }
}
