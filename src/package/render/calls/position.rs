//! Where in a render a call is made: its place in the templates, and the loop items around it.

use std::rc::Rc;

use foldhash::HashMap;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::syntax::gotemplate::{Caller, List, Loop, Site, Value, fmt};

/// The fields that name an item of a list, the likeliest first.
pub const NAME_FIELDS: [&str; 9] = ["username", "userName", "user", "login", "account", "name", "email", "id", "key"];
/// Limits on how much of a loop item is read, since some charts loop over whole template contexts.
const MAX_DEPTH: usize = 4;
const MAX_SCALARS: usize = 256;

/// 48 bits of the SHA-256 of a value's JSON. Stored values are found by these, so the method must not change.
pub fn fingerprint(value: &impl Serialize) -> u64 {
    let digest = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    digest[..6].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// What distinguishes a call from the others in a render. The numbers are fingerprints, and 0 means none.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// Unique within the render, and the same in the next render if the templates and loops are unchanged.
    pub key: u64,
    /// The call's place, those of the `include`s that led to it, and the content of their files.
    pub site: u64,
    /// The names of the loop items around the call: a map's key, a scalar, or a field such as `name`.
    pub item: u64,
    /// The content of the loop items, and the index in a counting loop.
    pub detail: u64,
    /// Whether one of the loops is a counting loop, such as `range until 3`.
    pub is_counted: bool,
    /// Whether one of the items has no name.
    pub is_nameless: bool,
    /// The scalars of the items that have no name. One of them may serve as a name.
    pub scalars: Vec<Rc<[String]>>,
    /// The template file that the call was reached through, if another template included that file.
    pub included: Option<String>,
    /// Whether the `{{ }}` action that holds the call also hashes the result.
    pub is_hashed: bool,
}

#[derive(Default)]
pub(super) struct Positions {
    files: HashMap<usize, u64>,
    /// A cached description of each running loop's current iteration, with that iteration's number.
    rounds: Vec<(usize, Round)>,
    measured: Option<(List, u64)>,
    counts: HashMap<u64, usize>,
}

struct Round {
    name: Option<String>,
    detail: u64,
    scalars: Rc<[String]>,
}

impl Positions {
    pub fn of(&mut self, site: &Site) -> Position {
        let mut position = Position { is_hashed: site.action.contains("sum"), ..Position::default() };
        match site.path {
            Some(path) => {
                self.add_callers(&mut position, site, &path.callers);
                self.add_loops(&mut position, &path.loops);
            }
            None => position.site = fingerprint(&(site.template, site.function, site.place.file, site.place.offset)),
        }
        let shared = fingerprint(&(position.site, position.item, position.detail));
        let count = self.counts.entry(shared).or_default();
        *count += 1;
        Position { key: fingerprint(&(shared, *count)), ..position }
    }

    fn add_callers(&mut self, position: &mut Position, site: &Site, callers: &[Caller]) {
        let places = || callers.iter().chain([&site.place]);
        let mut content =
            |file: usize| *self.files.entry(file).or_insert_with(|| fingerprint(&site.files[file].source));
        let chain =
            Vec::from_iter(places().map(|place| (place.file.map_or(place.text.into(), &mut content), place.offset)));
        position.site = fingerprint(&(site.template, site.function, chain));
        let names = places().filter_map(|place| Some(site.files[place.file?].name));
        let is_other_file = |name: &&str| *name != site.template && !crate::package::render::go::is_partial(name);
        position.included = names.rev().find(is_other_file).map(String::from);
    }

    fn add_loops(&mut self, position: &mut Position, loops: &[Loop]) {
        let known = self.rounds.iter().zip(loops).take_while(|(known, running)| known.0 == running.number).count();
        self.rounds.truncate(known);
        for running in &loops[known..] {
            let round = self.round(running);
            self.rounds.push((running.number, round));
        }
        for (_, round) in &self.rounds {
            match &round.name {
                Some(name) => position.item = fingerprint(&(position.item, name)),
                None => position.scalars.push(round.scalars.clone()),
            }
            if round.detail != 0 {
                position.detail = fingerprint(&(position.detail, round.detail));
            }
        }
        position.is_counted = loops.iter().any(|running| running.is_count);
        position.is_nameless = !position.scalars.is_empty();
    }

    fn round(&mut self, running: &Loop) -> Round {
        let Loop { key, item, .. } = running;
        if running.is_count {
            // When a loop counts up to a list's length, the count is an index into that list. It only identifies an
            // item while the list is unchanged.
            let list = running.measured.as_ref().map(|list| self.content_of(list));
            let index = item.as_integer().and_then(|index| usize::try_from(index).ok());
            let counted = running.measured.as_ref().zip(index).and_then(|(list, index)| list.get(index));
            let scalars = counted.map(scalars).unwrap_or_default().into();
            return Round { name: None, detail: fingerprint(&(list, printed(item))), scalars };
        }
        let name = match (key, item) {
            (Value::String(key), _) => return Round { name: Some(key.to_string()), detail: 0, scalars: [].into() },
            (_, Value::Map(map)) => NAME_FIELDS.iter().find_map(|field| printed(&map.get(field)?)),
            _ => printed(item),
        };
        let scalars = scalars(item);
        let is_container = matches!(item, Value::Map(_) | Value::List(_));
        Round { name, detail: if is_container { fingerprint(&scalars) } else { 0 }, scalars: scalars.into() }
    }

    fn content_of(&mut self, list: &List) -> u64 {
        if !self.measured.as_ref().is_some_and(|(known, _)| std::ptr::eq(&**known, &**list)) {
            self.measured = Some((list.clone(), fingerprint(&Vec::from_iter(list.iter().map(scalars)))));
        }
        self.measured.as_ref().map_or(0, |(_, content)| *content)
    }
}

fn printed(value: &Value) -> Option<String> {
    let is_scalar = !matches!(value, Value::Map(_) | Value::List(_) | Value::Object(_)) && !value.is_nil();
    is_scalar.then(|| fmt::to_str(value).ok()).flatten().filter(|text| !text.is_empty()).map(|text| text.to_string())
}

fn scalars(item: &Value) -> Vec<String> {
    fn add(value: &Value, depth: usize, found: &mut Vec<String>) {
        match value {
            _ if depth > MAX_DEPTH || found.len() == MAX_SCALARS => {}
            Value::List(list) => list.iter().take(MAX_SCALARS).for_each(|item| add(item, depth + 1, found)),
            Value::Map(map) => map.sorted().iter().for_each(|(_, item)| add(item, depth + 1, found)),
            _ => found.extend(printed(value)),
        }
    }
    let mut found = Vec::new();
    add(item, 0, &mut found);
    found
}
