//! The stack file.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::object::manifest::ReleaseId;
use crate::package::chart::Package;
use crate::package::remote::{self, Access, Reference};
use crate::package::render::{Capabilities, Context, Loaded};
use crate::package::source::File;
use crate::package::values::{self, Decrypted, Given};
use crate::stack::release::{Kind, Release};
use crate::stack::sources::Sources;
use crate::syntax::yaml::{self, Located};
use crate::words::nearest;

/// The most releases in one stack.
pub const MAX_RELEASES: usize = 5_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with name and releases")]
struct Keys {
    name: String,
    namespace: Option<String>,
    #[serde(default)]
    releases: Vec<EntryKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with name and package")]
struct EntryKeys {
    name: String,
    package: String,
    namespace: Option<String>,
    /// Read with its spelling, since `1.10` is no number.
    #[serde(rename = "version")]
    _version: Option<Value>,
    #[serde(default)]
    repo: String,
    #[serde(default)]
    context: String,
    #[serde(default)]
    values: Vec<Value>,
    #[serde(default)]
    patches: Vec<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    needs: Vec<String>,
}

/// A stack file that has been checked.
pub struct Stack {
    /// Its name, and the namespace of its record.
    pub id: ReleaseId,
    pub entries: Vec<Entry>,
    /// Whether its template was given values.
    pub has_values: bool,
    folder: PathBuf,
    /// What its template was given from encrypted files.
    decrypted: Decrypted,
}

/// One release of a stack file.
pub struct Entry {
    pub release: Release,
    pub owner: ReleaseId,
    /// The indexes of the entries that must be ready first.
    pub needs: Vec<usize>,
    keys: EntryKeys,
    version: String,
    /// Paths and maps.
    values: Vec<values::Value>,
}

impl Stack {
    /// Reads a stack file. One that ends in `.j2` is a template that sees `given`. `namespace` serves if it names none.
    pub fn read(file: &File, given: Given, namespace: &str) -> Result<Self> {
        let (has_values, decrypted) = (!given.values.is_empty(), given.decrypted.clone());
        let (name, text) = match file.path.ends_with(".j2") {
            true => (format!("{} (rendered)", file.path), rendered(file, given)?),
            false if has_values => {
                bail!("{} is no template, so it takes no values\nhelp: end its name in .j2", file.path)
            }
            false => (file.path.to_string(), file.text()?.into_owned()),
        };
        let folder = Path::new(&*file.path).parent().unwrap_or(Path::new("")).to_owned();
        let read = || {
            let [document] = &Located::read(&name, &text)?[..] else {
                bail!("{name} must hold one document, with name and releases")
            };
            let spelled =
                values::read(&name, &text)?.into_iter().find(|it| it.get("name").is_some()).unwrap_or_default();
            let Keys { name, namespace: own, releases } = document.parse()?;
            let id = ReleaseId::new(&name, own.as_deref().unwrap_or(namespace))
                .map_err(|error| document.fault("name", error.to_string()))?;
            ensure!(releases.len() <= MAX_RELEASES, "the stack is over the limit of {MAX_RELEASES} releases");
            let entry = |(index, (keys, spelled))| {
                Entry::new(keys, spelled, id.namespace(), &format!("releases[{index}]"), document)
            };
            let entries = releases.into_iter().zip(list(spelled.get("releases"))).enumerate().map(entry);
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            link(&mut entries, document)?;
            Ok((id, entries))
        };
        let (id, entries) = read().map_err(|error| crate::package::render::redacted(error, &decrypted.redactor()))?;
        Ok(Self { id, entries, has_values, folder, decrypted })
    }

    /// Whether any entry may have to be downloaded.
    pub fn may_fetch(&self) -> bool {
        self.entries.iter().any(|entry| !self.folder.join(&entry.keys.package).exists())
    }

    /// An entry's package with its values and patches.
    pub fn load(&self, Entry { keys, version, values, .. }: &Entry, sources: &Sources) -> Result<Loaded> {
        let (path, root) = sources.locate(&self.folder, Path::new(&keys.package))?;
        let package = match Reference::parse(&keys.package, Some(&keys.repo)) {
            Some(_) if !keys.repo.is_empty() || !path.exists() => {
                sources.remote_package(&keys.package, &keys.repo, version, false)
            }
            _ => sources.local_package(&path, root.as_ref()),
        }?;
        ensure!(!package.is_plain || values.is_empty(), "{} is plain manifests, which take no values", keys.package);
        let open = |path: &Path| File::read(&Path::new(".").join(sources.locate(&self.folder, path)?.0));
        let read = |path: &str| match remote::scheme(path) {
            Some(_) if sources.is_offline => bail!("{} would have to be fetched", remote::redact(path)),
            Some(_) => remote::block_on(remote::download(path, Access::default(), &sources.settings.plugins)),
            None => open(Path::new(path)),
        };
        let mut given = sources.given();
        for layer in values {
            match layer {
                values::Value::Map(map) => values::overlay(&mut given.values, (**map).clone()),
                path => given.add_values(read(path.spelling().unwrap_or_default())?)?,
            }
        }
        keys.patches
            .iter()
            .try_for_each(|path| given.add_patches(read(path)?, &mut |beside| open(&std::path::absolute(beside)?)))?;
        given.decrypted.add(&self.decrypted.copied_into(&given.values));
        Ok(Loaded { cache: sources.templates.clone(), ..Loaded::new(package, given) })
    }
}

impl Entry {
    fn new(
        keys: EntryKeys,
        spelled: &values::Value,
        namespace: &str,
        at: &str,
        document: &Located<'_>,
    ) -> Result<Self> {
        let fault = |key: &str, message: String| document.fault(&format!("{at}.{key}"), message);
        let namespace = keys.namespace.as_deref().unwrap_or(namespace);
        let owner = ReleaseId::new(&keys.name, namespace).map_err(|error| fault("name", error.to_string()))?;
        if let Some(index) = keys.values.iter().position(|layer| !layer.is_string() && !layer.is_object()) {
            bail!(fault(&format!("values[{index}]"), "expected a file's path, or a map".into()));
        }
        ensure!(!keys.package.is_empty(), fault("package", "the package is empty".into()));
        let (name, cluster, labels) = (keys.name.clone(), keys.context.clone(), serde_json::json!(keys.labels));
        Ok(Self {
            release: Release { kind: Kind::Release, namespace: namespace.into(), name, cluster, labels },
            owner,
            needs: Vec::new(),
            version: spelled.get("version").and_then(values::Value::spelling).unwrap_or_default().into(),
            values: list(spelled.get("values")).to_vec(),
            keys,
        })
    }
}

fn list(value: Option<&values::Value>) -> &[values::Value] {
    if let Some(values::Value::List(items)) = value { items } else { &[] }
}

/// The template's output as YAML.
fn rendered(file: &File, given: Given) -> Result<String> {
    let name = file.path.rsplit(['/', '\\']).next().unwrap_or_default().trim_start_matches('_');
    let package = Package { templates: vec![file.renamed(&format!("templates/{name}"))], ..Package::default() };
    let owner = ReleaseId::new("stack", "default")?;
    let rendering = Loaded::new(package, given).render(&Context::offline(&owner, Capabilities::offline(None, &[])?));
    let (documents, _) = rendering.with_context(|| file.path.clone())?.into_documents()?;
    Ok(Vec::from_iter(documents.iter().map(|document| yaml::to_string(&document.body))).join("---\n"))
}

/// Resolves `needs`, and fails on duplicates and cycles.
fn link(entries: &mut [Entry], document: &Located<'_>) -> Result<()> {
    let mut by_name = HashMap::<String, Vec<(usize, Release)>>::new();
    for (index, Entry { release, .. }) in entries.iter().enumerate() {
        let namesakes = by_name.entry(release.name.clone()).or_default();
        let is_twice = namesakes
            .iter()
            .any(|(_, other)| (&other.cluster, &other.namespace) == (&release.cluster, &release.namespace));
        ensure!(!is_twice, document.fault(&format!("releases[{index}].name"), format!("{release} is listed twice")));
        namesakes.push((index, release.clone()));
    }
    for (index, Entry { release: own, keys, needs, .. }) in entries.iter_mut().enumerate() {
        for (position, need) in keys.needs.iter().enumerate() {
            let fault = |message| document.fault(&format!("releases[{index}].needs[{position}]"), message);
            let mut parts = need.rsplitn(3, '/');
            let (name, namespace, cluster) = (parts.next().unwrap_or_default(), parts.next(), parts.next());
            let mut found = Vec::from_iter(by_name.get(name).into_iter().flatten());
            found.retain(|(_, it)| {
                namespace.is_none_or(|own| own == it.namespace) && cluster.is_none_or(|own| own == it.cluster)
            });
            let distance = |(_, it): &&(usize, Release)| (it.cluster != own.cluster, it.namespace != own.namespace);
            found.sort_by_key(distance);
            match &found[..] {
                [] => {
                    let near = nearest(name, by_name.keys().map(String::as_str)).and_then(|near| by_name[near].first());
                    let hint = near.map(|(_, near)| format!("; did you mean {near}?")).unwrap_or_default();
                    bail!(fault(format!("the stack has no release {need}{hint}")));
                }
                [one, other, ..] if distance(one) == distance(other) => {
                    bail!(fault(format!("{need} may be {} or {}", one.1, other.1)))
                }
                [(found, _), ..] => needs.push(*found),
            }
        }
    }
    let Some(cycle) = cycle(entries) else { return Ok(()) };
    let names = Vec::from_iter(cycle.iter().chain(&cycle[..1]).map(|index| entries[*index].release.to_string()));
    bail!(
        document
            .fault(&format!("releases[{}].needs", cycle[0]), format!("these form a cycle: {}", names.join(" needs ")))
    )
}

fn cycle(entries: &[Entry]) -> Option<Vec<usize>> {
    let (mut is_clear, mut is_on_path) = (vec![false; entries.len()], vec![false; entries.len()]);
    for start in 0..entries.len() {
        let mut path = vec![start];
        while let Some(&last) = path.last() {
            is_on_path[last] = true;
            match entries[last].needs.iter().find(|need| !is_clear[**need]) {
                Some(need) if is_on_path[*need] => return Some(path.split_off(path.iter().position(|it| it == need)?)),
                Some(need) => path.push(*need),
                None => is_clear[path.pop()?] = true,
            }
        }
    }
    None
}
