//! Lists and maps in brackets. Their lines may have any indentation.

use super::Builder;
use super::cursor::Fault;
use super::nodes::{Entries, Lead, Reader};
use super::properties::Properties;

/// A collection that is being read.
#[derive(Clone, Copy)]
struct Open {
    start: usize,
    closer: u8,
    /// The column of the block collection around it.
    indent: isize,
}

impl<'t, B: Builder> Reader<'t, B> {
    /// Reads from the opening bracket to the token after the closing one.
    pub fn flow_collection(&mut self, indent: isize, nested: bool) -> Result<B::Node, Fault> {
        let is_map = self.cursor.byte() == b'{';
        let open = Open { start: self.cursor.at, closer: if is_map { b'}' } else { b']' }, indent };
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        self.cursor.at += 1;
        self.cursor.skip(true);
        while self.cursor.byte() != open.closer {
            let explicit = self.cursor.eat(b'?');
            let lead = self.flow_lead(open)?;
            let has_colon = self.cursor.byte() == b':';
            if has_colon && !explicit {
                self.check_key_reach(lead.at)?;
            }
            if is_map {
                self.flow_entry(&mut entries, lead, open)?;
            } else if explicit || has_colon {
                let pair = self.collection(None, lead.at, |reader| {
                    let mut pair = Vec::new();
                    reader.flow_entry(&mut pair, lead, open)?;
                    Ok(reader.builder.map(pair))
                })?;
                self.item(&mut items, pair);
            } else {
                let item = self.value(lead, indent, true)?;
                self.item(&mut items, item);
            }
            if !self.cursor.eat(b',') && self.cursor.byte() != open.closer {
                return Err(self.unclosed(open));
            }
            self.cursor.skip(true);
        }
        self.cursor.at += 1;
        self.cursor.may_open = false;
        self.cursor.skip(nested);
        Ok(if is_map { self.builder.map(entries) } else { self.builder.list(items) })
    }

    fn flow_lead(&mut self, open: Open) -> Result<Lead<'t>, Fault> {
        self.cursor.skip(true);
        let at = self.cursor.at;
        let properties = self.cursor.properties(&self.handles, true)?;
        if self.cursor.at_document_edge() {
            return Err(self.unclosed(open));
        }
        self.lead(properties, at, open.indent, true)
    }

    fn flow_entry(&mut self, entries: &mut Entries<B::Node>, key: Lead<'t>, open: Open) -> Result<(), Fault> {
        self.entry(entries, key, |reader| {
            let has_colon = reader.cursor.eat(b':');
            reader.cursor.skip(true);
            let lead = if has_colon && ![b',', open.closer].contains(&reader.cursor.byte()) {
                reader.flow_lead(open)?
            } else {
                Lead::empty(Properties::default(), reader.cursor.at)
            };
            reader.value(lead, open.indent, true)
        })
    }

    fn unclosed(&self, Open { start, closer, .. }: Open) -> Fault {
        let kind = if closer == b'}' { "map" } else { "list" };
        self.cursor.fault_in(&format!("expected `,` or `{}` in the {kind}", char::from(closer)), start)
    }
}
