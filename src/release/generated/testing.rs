//! Renders one revision after another with no cluster, for the tests of the identity rules and of the guard.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::credential::{SecretKey, decode};
use super::recover::{Recovery, Step};
use super::replay::{Replayer, Traced};
use super::{Generated, Store, Target, record};
use crate::object::manifest::{ReleaseId, Set};
use crate::package::chart::Package;
use crate::package::render::{Capabilities, Context, Generator, Loaded, ValueId, fingerprint};
use crate::package::source::File;
use crate::package::values;

/// A revision of a chart whose only object is the Secret `s`.
#[derive(Clone, Default)]
pub struct Revision {
    pub generated: Generated,
    pub set: Set,
    pub given: values::Map,
    text: (String, String),
}

impl Revision {
    /// `entries` are the Secret's `stringData`, and `values` are YAML.
    pub fn first(entries: &str, values: &str) -> Self {
        Self::default().next(entries, values)
    }

    pub fn next(&self, entries: &str, values: &str) -> Self {
        self.regenerating(entries, values, &[])
    }

    pub fn with_values(&self, values: &str) -> Self {
        self.next(&self.text.0, values)
    }

    pub fn regenerating(&self, entries: &str, values: &str, targets: &[Target]) -> Self {
        let (loaded, before) = (load(entries, values), self.generated.after.clone());
        let spent = BTreeSet::from_iter(super::spent(&before, targets, jiff::Timestamp::now()).into_keys());
        let traced = render(&loaded, &before, &spent, &Generator::default(), false);
        let after = Store { package: fingerprint(&entries), ..record::record(&before, &traced, &spent).0 };
        let has_other_values = values != self.text.1;
        let generated = Generated { before, after: Rc::new(after), has_other_values, ..Generated::default() };
        Self { generated, set: traced.set, given: loaded.given, text: (entries.into(), values.into()) }
    }

    /// The same revision without its store, as if Helm had made it, and then recovered with these templates.
    pub fn recovered(&self, entries: &str) -> Self {
        let (loaded, generator, empty) = (load(entries, &self.text.1), Generator::default(), Store::default());
        let applied = self.set.all().map(|object| (object.id.clone(), object.body.clone())).collect();
        let (mut recovery, mut store) = (Recovery::new(&empty, entries == self.text.0), Rc::default());
        loop {
            match recovery.step(&store, &render(&loaded, &store, &BTreeSet::new(), &generator, true), &applied) {
                Step::Again(next) => store = Rc::new(next),
                Step::Done(store) => return Self { generated: Generated::unchanged(&Rc::new(store)), ..self.clone() },
            }
        }
    }

    pub fn data(&self) -> BTreeMap<String, String> {
        SecretKey::all(self.set.all()).iter().map(|(key, value)| (key.key().into(), decode(value).unwrap())).collect()
    }

    pub fn get(&self, key: &str) -> String {
        self.data()[key].clone()
    }
}

fn load(entries: &str, values: &str) -> Loaded {
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:";
    let template = format!("{head}\n  {}\n", entries.replace('\n', "\n  "));
    let files = [("Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}"), ("templates/s.yaml", &template)];
    let package = Package::from_files(files.map(|(path, text)| File::new(path, text.into())).into()).unwrap();
    let given = if let Some(values::Value::Map(map)) = values::read("values", values).unwrap().pop() {
        *map
    } else {
        values::Map::default()
    };
    Loaded::new(package, given)
}

fn render(
    loaded: &Loaded,
    store: &Rc<Store>,
    spent: &BTreeSet<ValueId>,
    shared: &Generator,
    is_recovering: bool,
) -> Traced {
    let owner = ReleaseId::new("app", "shop").unwrap();
    let mut replayer = Replayer::new(store, spent.clone(), owner.namespace());
    loop {
        let context = Context::offline(&owner, Capabilities::offline(None, &[]).unwrap());
        let mut rendering = loaded.render(&Context { generator: replayer.generator(shared), ..context }).unwrap();
        let trace = std::mem::take(&mut rendering.trace);
        if let Some(traced) =
            replayer.take(rendering.into_set(&owner, &|_| None).unwrap().0, trace, None, is_recovering).unwrap()
        {
            return traced;
        }
    }
}
