//! The order of a stack's releases, and the objects that pass between them. No I/O.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::object::manifest::{GroupKind, ObjectId, ReleaseId};

/// What a run does with a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Apply,
    Uninstall,
    /// It was not chosen, but is rendered, since it may want an object that another release drops.
    Bystander,
}

/// What a release wants and has.
#[derive(Default)]
pub(super) struct Contents {
    pub desired: Vec<ObjectId>,
    /// What its inventory lists.
    pub listed: Vec<ObjectId>,
    /// The kinds that its CRDs define.
    pub kinds: Vec<GroupKind>,
    /// Their APIs as templates ask for them, and those of the releases that it needs.
    pub apis: BTreeSet<String>,
}

pub(super) struct Node<'a> {
    pub owner: &'a ReleaseId,
    pub cluster: &'a str,
    pub role: Role,
    pub needs: &'a [usize],
    /// `None` if it could not be rendered.
    pub contents: Option<&'a Contents>,
}

/// One release's place among the others, which it knows by their indexes.
#[derive(Default)]
pub(super) struct Place {
    /// Those that run first.
    pub after: BTreeSet<usize>,
    /// Whether any runs after it.
    pub has_followers: bool,
    /// Whether any of those needs it to be ready.
    pub is_awaited: bool,
    pub arriving: HashMap<ObjectId, usize>,
    pub leaving: HashMap<ObjectId, usize>,
    /// Its objects that another release wants too.
    pub contested: Vec<(ObjectId, usize)>,
}

pub(super) fn places(nodes: &[Node<'_>]) -> Vec<Place> {
    let mut places = Vec::from_iter(nodes.iter().map(|_| Place::default()));
    let known = || nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node, node.contents?)));
    let objects = |node: &Node<'_>, contents: &'_ Contents| {
        if node.role == Role::Uninstall { contents.listed.clone() } else { contents.desired.clone() }
    };
    // `user` needs `provider` to be there. An uninstall goes the other way.
    let order = |places: &mut Vec<Place>, user: usize, provider: usize, must_be_ready: bool| {
        let (role, is_apply) = (nodes[user].role, nodes[user].role == Role::Apply);
        let (later, earlier) = if is_apply { (user, provider) } else { (provider, user) };
        let is_new = !places[later].after.contains(&earlier);
        if role == nodes[provider].role && role != Role::Bystander && !(is_new && follows(places, earlier, later)) {
            places[later].after.insert(earlier);
            places[earlier].has_followers = true;
            places[earlier].is_awaited |= is_apply && must_be_ready;
        }
    };
    for (index, node) in nodes.iter().enumerate() {
        node.needs.iter().for_each(|need| order(&mut places, index, *need, true));
    }

    let (mut wanted, mut held, mut defined) = (HashMap::new(), HashMap::new(), HashMap::new());
    for (index, node, contents) in known() {
        let is_going = node.role == Role::Uninstall;
        contents.kinds.iter().for_each(|kind| _ = defined.entry((node.cluster, is_going, kind)).or_insert(index));
        held.extend(
            contents.listed.iter().filter(|id| is_going && id.is_namespace()).map(|id| ((node.cluster, id), index)),
        );
        for id in &contents.desired {
            match *wanted.entry((node.cluster, id)).or_insert(index) {
                first if first == index => {}
                // Both would create it at once.
                first if id.is_crd() => order(&mut places, index, first, false),
                first => [(index, first), (first, index)]
                    .into_iter()
                    .for_each(|(own, other)| places[own].contested.push((id.clone(), other))),
            }
        }
    }
    for (index, node, contents) in known() {
        let (is_going, objects) = (node.role == Role::Uninstall, objects(node, contents));
        let kinds = BTreeSet::from_iter(objects.iter().map(ObjectId::group_kind));
        for kind in kinds.iter().filter(|kind| !contents.kinds.contains(kind)) {
            defined
                .get(&(node.cluster, is_going, kind))
                .into_iter()
                .for_each(|it| order(&mut places, index, *it, true));
        }
        for name in BTreeSet::from_iter(objects.iter().map(|id| id.namespace.as_str()).chain([node.owner.namespace()]))
        {
            let provider =
                if is_going { &held } else { &wanted }.get(&(node.cluster, &ObjectId::of_namespace(name))).copied();
            provider.into_iter().for_each(|provider| order(&mut places, index, provider, false));
        }
        let own = HashSet::<_>::from_iter(&contents.desired);
        for id in contents.listed.iter().filter(|id| !own.contains(id)) {
            if let Some(&heir) = wanted.get(&(node.cluster, id)) {
                places[index].leaving.insert(id.clone(), heir);
                places[heir].arriving.insert(id.clone(), index);
            }
        }
    }
    places
}

/// Whether `later` is `earlier`, or runs after it by way of any others.
fn follows(places: &[Place], later: usize, earlier: usize) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![later]);
    while let Some(index) = pending.pop().filter(|_| !seen.contains(&earlier)) {
        pending.extend(seen.insert(index).then_some(&places[index].after).into_iter().flatten());
    }
    seen.contains(&earlier)
}
