//! Lists and maps that are laid out by indentation.

use super::cursor::Fault;
use super::nodes::{Content, Lead, Reader, not_a_key};
use super::properties::Properties;
use super::{Builder, Scalar, Style};

/// What a node turns out to be, once its start is read.
enum Start<'t> {
    Value(Lead<'t>),
    List(Option<&'t str>),
    /// A map: its anchor, its column, and its first key unless that follows a `?`.
    Map(Option<&'t str>, isize, Option<Lead<'t>>),
}

impl<'t, B: Builder> Reader<'t, B> {
    /// Reads a node within a collection at column `indent`, and moves on to the next token.
    /// In a map, a list may stand in the column of the keys.
    pub fn block_node(&mut self, indent: isize, in_map: bool) -> Result<B::Node, Fault> {
        match self.start(indent, in_map)? {
            Start::Value(lead) => {
                let at = lead.at;
                let node = self.value(lead, indent, false)?;
                if self.at_colon() { Err(not_a_key(at)) } else { Ok(node) }
            }
            Start::List(anchor) => self.collection(anchor, self.cursor.at, |reader| reader.block_list(indent)),
            Start::Map(anchor, column, key) => {
                self.collection(anchor, self.cursor.at, |reader| reader.block_map(column, key))
            }
        }
    }

    #[inline]
    fn start(&mut self, indent: isize, in_map: bool) -> Result<Start<'t>, Fault> {
        // Properties on an earlier line belong to a map, and those on the line of its first key to that key.
        let mut earlier = Properties::default();
        let before = self.cursor.at;
        loop {
            self.cursor.skip(false);
            let (at, column, may_open) = (self.cursor.at, self.cursor.column(), self.cursor.may_open);
            if self.has_left(indent) {
                return Ok(Start::Value(Lead::empty(earlier, before)));
            }
            match self.cursor.byte() {
                b'|' | b'>' => {
                    let text = self.cursor.block_scalar(indent)?.into();
                    let scalar = Scalar { text, style: Style::Block, tag: None, span: at..self.cursor.at };
                    self.cursor.skip(false);
                    return Ok(Start::Value(Lead { content: Content::Scalar(scalar), properties: earlier, at }));
                }
                b'-' if may_open && self.cursor.is_gap(1) && (in_map || column > indent) => {
                    return Ok(Start::List(earlier.anchor));
                }
                _ if column == indent => return Ok(Start::Value(Lead::empty(earlier, before))),
                b'?' if may_open && self.cursor.is_gap(1) => return Ok(Start::Map(earlier.anchor, column, None)),
                _ if may_open && let Some(key) = self.word_key()? => {
                    return Ok(Start::Map(earlier.anchor, column, Some(key)));
                }
                _ => {}
            }
            let own = self.cursor.properties(&self.handles, false)?;
            if !own.is_empty() && (self.cursor.at_line_end() || matches!(self.cursor.byte(), b'|' | b'>')) {
                earlier.add(own, at)?;
                continue;
            }
            let mut lead = self.lead(own, at, indent, false)?;
            if self.at_colon() {
                if !may_open && at >= self.cursor.line_start {
                    return Err(self.cursor.fault("mapping values are not allowed here (quote text that holds `: `)"));
                }
                self.check_key_reach(at)?;
                return Ok(Start::Map(earlier.anchor, column, Some(lead)));
            }
            if !earlier.is_empty() {
                lead.properties.add(earlier, at)?;
            }
            return Ok(Start::Value(lead));
        }
    }

    /// Whether a colon follows on the line where the last node ended.
    #[inline]
    fn at_colon(&self) -> bool {
        !self.cursor.may_open && self.cursor.at_indicator(b':')
    }

    #[inline]
    fn has_left(&self, indent: isize) -> bool {
        self.cursor.column() < indent || self.cursor.at_document_edge() || self.cursor.at_directive()
    }

    fn block_list(&mut self, parent: isize) -> Result<B::Node, Fault> {
        let (start, column, mut items) = (self.cursor.at, self.cursor.column(), Vec::new());
        while self.cursor.may_open && self.cursor.column() == column && self.cursor.at_indicator(b'-') {
            self.cursor.at += 1;
            let item = self.block_node(column, false)?;
            self.item(&mut items, item);
        }
        if column != parent && !self.has_left(column) {
            return Err(self.cursor.fault_in("expected `- ` in line with the items of the block list", start));
        }
        Ok(self.builder.list(items))
    }

    fn block_map(&mut self, column: isize, mut first: Option<Lead<'t>>) -> Result<B::Node, Fault> {
        let (start, mut entries) = (self.cursor.at, Vec::new());
        loop {
            let key = match first.take() {
                Some(key) => key,
                None if self.has_left(column) => return Ok(self.builder.map(entries)),
                None if self.cursor.column() > column || !self.cursor.may_open || self.cursor.at_indicator(b'-') => {
                    return Err(self.cursor.fault_in("expected a key in line with the others of the block map", start));
                }
                None if self.cursor.at_indicator(b'?') => {
                    let key = self.explicit_key(column)?;
                    self.entry(&mut entries, key, |reader| reader.explicit_value(column))?;
                    continue;
                }
                None => self.implicit_key(column)?,
            };
            self.cursor.at += 1;
            self.entry(&mut entries, key, |reader| reader.block_node(column, true))?;
        }
    }

    #[inline]
    fn word_key(&mut self) -> Result<Option<Lead<'t>>, Fault> {
        let at = self.cursor.at;
        let Some(word) = self.cursor.word_key() else { return Ok(None) };
        self.check_key_reach(at)?;
        Ok(Some(Lead::plain(word, Properties::default(), at)))
    }

    #[inline]
    fn implicit_key(&mut self, column: isize) -> Result<Lead<'t>, Fault> {
        if let Some(key) = self.word_key()? {
            return Ok(key);
        }
        let at = self.cursor.at;
        let no_colon = || Fault("expected `key: value` here, but found no `: `".into(), at);
        let properties = self.cursor.properties(&self.handles, false)?;
        if self.cursor.at_line_end() {
            return Err(no_colon());
        }
        let key = self.lead(properties, at, column, false)?;
        if !self.at_colon() || at < self.cursor.line_start {
            return Err(if matches!(key.content, Content::Bracket) { not_a_key(at) } else { no_colon() });
        }
        self.check_key_reach(at)?;
        Ok(key)
    }

    fn explicit_key(&mut self, column: isize) -> Result<Lead<'t>, Fault> {
        let at = self.cursor.at;
        self.cursor.at += 1;
        let Start::Value(key) = self.start(column, true)? else { return Err(not_a_key(at)) };
        Ok(key)
    }

    fn explicit_value(&mut self, column: isize) -> Result<B::Node, Fault> {
        if self.cursor.column() == column && self.cursor.at_indicator(b':') {
            self.cursor.at += 1;
            return self.block_node(column, true);
        }
        self.value(Lead::empty(Properties::default(), self.cursor.at), column, false)
    }
}
