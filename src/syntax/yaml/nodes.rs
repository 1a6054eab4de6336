//! Syntax to trees: anchors, merge keys and limits.

use compact_str::CompactString;
use foldhash::HashMap;

use super::cursor::{Cursor, Fault};
use super::properties::{Handles, Properties};
use super::{Builder, MAX_DEPTH, NODE_WEIGHT, Opened, Resolved, Scalar, SizeLimit, Style};

/// Roughly how many bytes the anchors and aliases of one file may copy.
const MAX_COPIED: usize = 64 << 20;
/// How many characters may lie between the start of a key without `?` and its colon.
const MAX_KEY: usize = 1024;

pub(super) type Entries<N> = Vec<(CompactString, N)>;

/// How much of the node being read gets built. All of it is checked.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'t> {
    All,
    /// Only the map entries for whose depth and key the function returns true.
    Entries(&'t dyn Fn(usize, &str) -> bool),
    Nothing,
}

/// The start of a node, read before it is known whether it is a key.
pub(super) struct Lead<'t> {
    pub content: Content<'t>,
    pub properties: Properties<'t>,
    pub at: usize,
}

pub(super) enum Content<'t> {
    Scalar(Scalar<'t>),
    Alias(&'t str),
    /// The cursor is still on the `[` or `{`.
    Bracket,
}

impl<'t> Lead<'t> {
    pub fn empty(properties: Properties<'t>, at: usize) -> Self {
        Self::plain("", properties, at)
    }

    #[inline]
    pub fn plain(text: &'t str, properties: Properties<'t>, at: usize) -> Self {
        let scalar = Scalar { text: text.into(), style: Style::Plain, tag: None, span: at..at + text.len() };
        Self { content: Content::Scalar(scalar), properties, at }
    }
}

struct Anchored<'t, N> {
    node: N,
    /// The anchored scalar, kept in case an alias uses it as a key.
    scalar: Option<Scalar<'t>>,
    weight: usize,
    height: usize,
}

pub(super) struct Reader<'t, B: Builder> {
    pub cursor: Cursor<'t>,
    pub handles: Handles<'t>,
    pub builder: &'t mut B,
    wanted: Wanted<'t>,
    anchors: HashMap<&'t str, Anchored<'t, B::Node>>,
    room: &'t mut SizeLimit,
    copied: usize,
    depth: usize,
    /// The deepest level within the anchored node being read.
    deepest: usize,
}

impl<'t, B: Builder> Reader<'t, B> {
    pub fn new(cursor: Cursor<'t>, builder: &'t mut B, wanted: Wanted<'t>, room: &'t mut SizeLimit) -> Self {
        let (handles, anchors) = Default::default();
        Self { cursor, handles, builder, wanted, anchors, room, copied: 0, depth: 0, deepest: 0 }
    }

    pub fn forget_anchors(&mut self) {
        self.anchors = HashMap::default();
    }

    /// Reads what follows `properties`, which start at `at`, and moves on to the next token.
    #[inline]
    pub fn lead(
        &mut self,
        properties: Properties<'t>,
        at: usize,
        indent: isize,
        flow: bool,
    ) -> Result<Lead<'t>, Fault> {
        let cursor = &mut self.cursor;
        cursor.may_open = false;
        let scalar = |text, style, end| Content::Scalar(Scalar { text, style, tag: None, span: at..end });
        let content = match cursor.byte() {
            b'[' | b'{' => Content::Bracket,
            b'*' => Content::Alias(cursor.name()?),
            b'"' | b'\'' => scalar(cursor.quoted()?, Style::Quoted, cursor.at),
            b',' | b']' | b'}' | b':' if !properties.is_empty() && (flow || cursor.at_indicator(b':')) => {
                return Ok(Lead::empty(properties, at));
            }
            _ => cursor.plain(indent, flow).map(|(text, end)| scalar(text, Style::Plain, end))?,
        };
        cursor.skip(flow);
        Ok(Lead { content, properties, at })
    }

    /// Fails if the colon under the cursor is on a later line than the key at `start`, or too far from it.
    #[inline]
    pub fn check_key_reach(&self, start: usize) -> Result<(), Fault> {
        let Cursor { text, at, line_start, .. } = self.cursor;
        if start < line_start {
            return Err(self.cursor.fault("mapping values are not allowed here: check the indentation"));
        }
        if at - start > MAX_KEY && text[start..at].chars().count() > MAX_KEY {
            return Err(self.cursor.fault(&format!("a key of more than {MAX_KEY} characters needs `? ` before it")));
        }
        Ok(())
    }

    /// Finishes reading the node that a [`Lead`] starts, as a value rather than a key.
    #[inline]
    pub fn value(
        &mut self,
        Lead { content, properties, at }: Lead<'t>,
        indent: isize,
        flow: bool,
    ) -> Result<B::Node, Fault> {
        match content {
            Content::Scalar(scalar) => self.scalar(Scalar { tag: properties.tag, ..scalar }, properties.anchor),
            Content::Alias(name) => Ok(self.alias(name, &properties, at)?.node.clone()),
            Content::Bracket => self.collection(properties.anchor, at, |reader| reader.flow_collection(indent, flow)),
        }
    }

    #[inline]
    fn scalar(&mut self, mut scalar: Scalar<'t>, anchor: Option<&'t str>) -> Result<B::Node, Fault> {
        let at = scalar.span.start;
        if let Some(name) = anchor {
            return self.anchored(name, Some(scalar.clone()), at, |reader| reader.scalar(scalar, None));
        }
        // Count the indentation that each line gets when the scalar is written out.
        let lines =
            if scalar.style == Style::Plain { 0 } else { memchr::memchr_iter(b'\n', scalar.text.as_bytes()).count() };
        self.take(NODE_WEIGHT + scalar.text.len() + 2 * self.depth * (lines + 1), at)?;
        if matches!(self.wanted, Wanted::Nothing) && scalar.resolve() == Ok(Resolved::Text) {
            return Ok(self.builder.list(Vec::new()));
        }
        let node = self.builder.scalar(scalar).map_err(|message| Fault(message, at))?;
        let extra = self.builder.take_extra_weight();
        self.take(extra, at).map(|()| node)
    }

    /// Runs `read` one level deeper.
    pub fn collection(
        &mut self,
        anchor: Option<&'t str>,
        at: usize,
        read: impl FnOnce(&mut Self) -> Result<B::Node, Fault>,
    ) -> Result<B::Node, Fault> {
        let nested = |reader: &mut Self| {
            reader.depth += 1;
            reader.take(NODE_WEIGHT, at)?;
            reader.reach(reader.depth, at)?;
            let node = read(reader);
            reader.depth -= 1;
            node
        };
        match anchor {
            Some(name) => self.anchored(name, None, at, nested),
            None => nested(self),
        }
    }

    fn anchored(
        &mut self,
        name: &'t str,
        scalar: Option<Scalar<'t>>,
        at: usize,
        read: impl FnOnce(&mut Self) -> Result<B::Node, Fault>,
    ) -> Result<B::Node, Fault> {
        let (weight, deepest, wanted) = (self.room.taken(), self.deepest, self.wanted);
        (self.deepest, self.wanted) = (self.depth, Wanted::All);
        let node = read(self)?;
        let (weight, height) = (self.room.taken() - weight, self.deepest - self.depth);
        self.copy(weight, at)?;
        self.anchors.insert(name, Anchored { node: node.clone(), scalar, weight, height });
        (self.deepest, self.wanted) = (self.deepest.max(deepest), wanted);
        Ok(node)
    }

    #[inline]
    pub fn item(&self, items: &mut Vec<B::Node>, item: B::Node) {
        if !matches!(self.wanted, Wanted::Nothing) {
            items.push(item);
        }
    }

    /// Adds an entry whose value `read` reads. For a `<<` key, adds the merged entries instead.
    #[inline]
    pub fn entry(
        &mut self,
        entries: &mut Entries<B::Node>,
        Lead { content, properties, at }: Lead<'t>,
        read: impl FnOnce(&mut Self) -> Result<B::Node, Fault>,
    ) -> Result<(), Fault> {
        let key = match content {
            Content::Scalar(scalar) => Scalar { tag: properties.tag, ..scalar },
            Content::Alias(name) => self.alias(name, &properties, at)?.scalar.clone().ok_or_else(|| not_a_key(at))?,
            Content::Bracket => return Err(not_a_key(at)),
        };
        if properties.anchor.is_some() {
            self.scalar(key.clone(), properties.anchor)?;
        }
        self.take(NODE_WEIGHT + key.text.len(), at)?;
        let outer = self.wanted;
        if key.is_merge_key() {
            self.wanted = Wanted::All;
            let node = read(self)?;
            entries.extend(self.merged(node).ok_or_else(|| Fault("`<<` takes a map or a list of maps".into(), at))?);
        } else {
            let key = self.builder.key(key).map_err(|message| Fault(message, at))?;
            let extra = self.builder.take_extra_weight();
            self.take(extra, at)?;
            if matches!(outer, Wanted::Entries(wants) if !wants(self.depth, &key)) {
                self.wanted = Wanted::Nothing;
            }
            let value = read(self)?;
            if !matches!(self.wanted, Wanted::Nothing) {
                entries.push((key, value));
            }
        }
        self.wanted = outer;
        Ok(())
    }

    /// The entries that a `<<` merges in. In a list of maps the first map wins, so its entries go last.
    fn merged(&mut self, node: B::Node) -> Option<Entries<B::Node>> {
        match self.builder.open(node) {
            Opened::Map(entries) => Some(entries),
            Opened::List(items) => items.into_iter().rev().try_fold(Vec::new(), |mut all, item| {
                let Opened::Map(entries) = self.builder.open(item) else { return None };
                all.extend(entries);
                Some(all)
            }),
            Opened::Scalar => None,
        }
    }

    fn alias(&mut self, name: &'t str, properties: &Properties, at: usize) -> Result<&Anchored<'t, B::Node>, Fault> {
        if !properties.is_empty() {
            return Err(Fault("an alias cannot have an anchor or a tag".into(), at));
        }
        let Some(&Anchored { weight, height, .. }) = self.anchors.get(name) else {
            return Err(Fault("this alias names no earlier anchor (quote text that starts with `*`)".into(), at));
        };
        self.copy(weight, at)?;
        self.take(weight, at)?;
        self.reach(self.depth + height, at)?;
        Ok(&self.anchors[name])
    }

    #[inline]
    fn take(&mut self, weight: usize, at: usize) -> Result<(), Fault> {
        self.room.take(weight).map_err(|full| Fault(full.to_string(), at))
    }

    fn copy(&mut self, weight: usize, at: usize) -> Result<(), Fault> {
        self.copied += weight;
        if self.copied > MAX_COPIED {
            return Err(Fault(format!("aliases expand to more than {} MiB", MAX_COPIED >> 20), at));
        }
        Ok(())
    }

    fn reach(&mut self, depth: usize, at: usize) -> Result<(), Fault> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(Fault(format!("lists and maps nest more than {MAX_DEPTH} levels deep"), at));
        }
        Ok(())
    }
}

pub(super) fn not_a_key(at: usize) -> Fault {
    Fault("a key cannot be a list or a map".into(), at)
}
