//! Which releases a run applies, which it uninstalls, and which it leaves.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::graph::Role;
use super::member::{Cluster, Member};
use super::record::{Listed, Record};
use super::{Left, StackRun};
use crate::advice::Advice;
use crate::cluster::{Client, Target};
use crate::release::records::StoredInventory;
use crate::words::with_lines;

/// One connection for each context.
pub struct Clusters<'a> {
    target: &'a Target,
    open: HashMap<String, Client>,
}

impl<'a> Clusters<'a> {
    /// `home` is the client for `target` itself, where the record is.
    pub fn new(target: &'a Target, home: &Client) -> Self {
        let names = [String::new()].into_iter().chain(target.context.clone());
        Self { target, open: names.map(|name| (name, home.for_release())).collect() }
    }

    pub async fn client(&mut self, context: &str) -> Result<Client> {
        if !self.open.contains_key(context) {
            let client = Client::new(&Target { context: Some(context.into()), ..self.target.clone() }).await?;
            self.open.insert(context.into(), client);
        }
        Ok(self.open[context].for_release())
    }
}

pub(super) struct Choice {
    /// Those of the stack file come first, each with the index of its entry.
    pub members: Vec<(Member, Option<usize>)>,
    pub left: Vec<(Listed, Left)>,
    /// The record while the run lasts. It lists all that may exist.
    pub during: Record,
}

impl<T> StackRun<'_, T> {
    pub(super) async fn choose(&self, before: &Record, clusters: &mut Clusters<'_>) -> Result<Choice> {
        let (policy, in_file) = (self.policy, Listed::all_in(self.stack));
        let is_chosen = |listed: &Listed| self.selection.has(&listed.release());
        let keys = BTreeMap::from_iter(in_file.iter().map(|listed| (listed.key(), listed)));
        let (mut during, mut left) = (before.clone(), Vec::new());
        let mut roles = Vec::new();
        for (index, listed) in in_file.iter().enumerate() {
            let role = match (is_chosen(listed), policy.uninstall) {
                (true, true) => Role::Uninstall,
                (true, false) => Role::Apply,
                (false, false) if policy.prune => Role::Bystander,
                _ => continue,
            };
            during.releases.extend((role == Role::Apply).then(|| (listed.key(), listed.clone())));
            roles.push((listed.clone(), role, Some(index)));
        }
        for (key, listed) in
            before.releases.iter().filter(|(key, listed)| !keys.contains_key(*key) && is_chosen(listed))
        {
            match self.namesake(listed, &in_file, clusters).await? {
                Some(namesake) if !policy.uninstall => {
                    during.releases.remove(key);
                    during.releases.insert(namesake.key(), namesake.clone());
                }
                Some(_) => drop(during.releases.remove(key)),
                None if policy.prune => roles.push((listed.clone(), Role::Uninstall, None)),
                None => left.push((listed.clone(), Left::NotPruning)),
            }
        }

        let going =
            Vec::from_iter(roles.iter().filter(|(_, role, _)| *role == Role::Uninstall).map(|(it, ..)| it.clone()));
        if !policy.uninstall && !going.is_empty() {
            let doubt = |problem| {
                with_lines(
                    format!("{problem}, so nothing was changed; pruning would uninstall"),
                    going.iter().map(Listed::key),
                )
            };
            ensure!(
                !in_file.is_empty(),
                "{}\nhelp: uninstall the stack if that is meant",
                doubt("the stack file lists no releases")
            );
            let has_lost_values = before.has_values && !self.stack.has_values && !policy.reset_values;
            ensure!(
                !has_lost_values,
                Advice::GiveStackValues.error(doubt("the stack file had values last time and has none now"))
            );
        }
        if !policy.uninstall {
            during.has_values = self.stack.has_values || before.has_values && !policy.reset_values;
        }
        let mut contexts = Vec::from_iter(going.iter().flat_map(|it| ["", &it.context]));
        contexts.sort_unstable();
        contexts.dedup();
        for context in contexts {
            for (stack, theirs) in Record::of_others(&clusters.client(context).await?, &self.stack.id).await? {
                let is_it = |(it, role, _): &mut (Listed, Role, _)| {
                    *role == Role::Uninstall && (&it.name, &it.namespace) == (&theirs.name, &theirs.namespace)
                };
                for (listed, ..) in roles.extract_if(.., is_it) {
                    during.releases.remove(&listed.key());
                    left.push((listed, Left::InStack(stack.clone())));
                }
            }
        }
        Ok(Choice { members: members(roles, clusters).await?, left, during })
    }

    /// The entry of the file that is the same release as `listed`, though it names the cluster by another context.
    async fn namesake<'l>(
        &self,
        listed: &Listed,
        in_file: &'l [Listed],
        clusters: &mut Clusters<'_>,
    ) -> Result<Option<&'l Listed>> {
        let mut state = async |it: &Listed| {
            let stored = StoredInventory::read(&clusters.client(&it.context).await?, &it.owner()?).await?;
            anyhow::Ok(stored.map(|stored| (stored.version, stored.updated)))
        };
        for other in in_file.iter().filter(|it| (&it.name, &it.namespace) == (&listed.name, &listed.namespace)) {
            if state(listed).await.with_context(|| listed.key())? == state(other).await? {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}

async fn members(
    roles: Vec<(Listed, Role, Option<usize>)>,
    clusters: &mut Clusters<'_>,
) -> Result<Vec<(Member, Option<usize>)>> {
    let indexes = HashMap::<_, _>::from_iter(roles.iter().map(|(listed, ..)| listed.key()).zip(0..));
    let (mut members, mut shared) = (Vec::new(), HashMap::new());
    for (listed, role, entry) in roles {
        let client = clusters.client(&listed.context).await.with_context(|| listed.key())?;
        let cluster = shared
            .entry(listed.context.clone())
            .or_insert_with(|| Rc::new(Cluster { server: client.server(), client, catalog: Default::default() }))
            .clone();
        let needs = listed.needs.iter().filter_map(|key| indexes.get(key).copied()).collect();
        let (owner, (rendered, checked, ended)) = (listed.owner()?, Default::default());
        members.push((Member { listed, owner, role, needs, cluster, rendered, checked, ended }, entry));
    }
    Ok(members)
}
