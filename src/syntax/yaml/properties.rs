//! Anchors, tags, and the directives that abbreviate tags.

use foldhash::HashMap;
use percent_encoding::percent_decode_str;

use super::cursor::{Cursor, Fault};

/// What each handle of a document's `%TAG` lines stands for.
pub(super) type Handles<'t> = HashMap<&'t str, &'t str>;

/// The longest `%TAG` prefix. Each use copies the prefix, so a long one would make a small file costly.
const MAX_PREFIX: usize = 1024;

/// The anchor and the tag that may precede a node.
#[derive(Default)]
pub(super) struct Properties<'t> {
    pub anchor: Option<&'t str>,
    pub tag: Option<String>,
}

impl Properties<'_> {
    pub fn is_empty(&self) -> bool {
        self.anchor.is_none() && self.tag.is_none()
    }

    pub fn add(&mut self, more: Self, at: usize) -> Result<(), Fault> {
        if self.anchor.and(more.anchor).is_some() || self.tag.is_some() && more.tag.is_some() {
            return Err(Fault("a value can have only one anchor and one tag".into(), at));
        }
        self.anchor = self.anchor.or(more.anchor);
        self.tag = self.tag.take().or(more.tag);
        Ok(())
    }
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn in_uri(byte: u8) -> bool {
    in_name(byte) || b";/?:@&=+$,.!~*'()[]%".contains(&byte)
}

impl<'t> Cursor<'t> {
    /// Reads the properties on this line, or within brackets on any line, and the blanks after them.
    #[inline]
    pub(super) fn properties(&mut self, handles: &Handles, in_flow: bool) -> Result<Properties<'t>, Fault> {
        let mut found = Properties::default();
        loop {
            let at = self.at;
            match self.byte() {
                b'&' => found.add(Properties { anchor: Some(self.name()?), tag: None }, at)?,
                b'!' => found.add(Properties { anchor: None, tag: Some(self.tag(handles)?) }, at)?,
                _ => return Ok(found),
            }
            if in_flow { self.skip(true) } else { self.pass_blanks() }
        }
    }

    /// Reads `&name` or `*name`.
    pub(super) fn name(&mut self) -> Result<&'t str, Fault> {
        self.at += 1;
        let name = self.take_while(in_name);
        if name.is_empty() || !self.is_gap(0) && !b"?:,]}%@`".contains(&self.byte()) {
            let message =
                "an anchor's name takes letters, digits, `-` and `_` (quote text that starts with `&` or `*`)";
            return Err(Fault(message.into(), self.at));
        }
        Ok(name)
    }

    fn tag(&mut self, handles: &Handles) -> Result<String, Fault> {
        let start = self.at;
        let invalid = || Fault("this is not a valid tag (quote text that starts with `!`)".into(), start);
        let (prefix, suffix) = if self.ahead(1) == b'<' {
            self.at += 2;
            let uri = self.take_while(in_uri);
            (self.eat(b'>') && !uri.is_empty()).then_some(("", uri)).ok_or_else(invalid)?
        } else {
            let handle = self.handle();
            match (handles.get(handle), handle, self.take_while(in_uri)) {
                (_, "!", "") => ("!", ""),
                (Some(&prefix), _, suffix) if !suffix.is_empty() => (prefix, suffix),
                (_, "!", suffix) => ("!", suffix),
                (_, "!!", suffix) if !suffix.is_empty() => ("tag:yaml.org,2002:", suffix),
                _ => return Err(invalid()),
            }
        };
        if !self.is_gap(0) {
            return Err(self.fault("a tag must be followed by a space"));
        }
        let tag = [prefix, suffix].concat();
        let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let decoded = percent_decode_str(&tag).decode_utf8().ok().filter(|_| tag.split('%').skip(1).all(is_escape));
        decoded.map(Into::into).ok_or_else(invalid)
    }

    /// Reads `!`, `!!` or `!name!`.
    fn handle(&mut self) -> &'t str {
        let start = self.at;
        self.at += 1;
        self.pass_while(in_name);
        if !self.eat(b'!') {
            self.at = start + 1;
        }
        &self.text[start..self.at]
    }

    /// Reads the `%` lines before a document.
    pub(super) fn directives(&mut self) -> Result<Handles<'t>, Fault> {
        let (mut handles, mut has_version) = (Handles::default(), false);
        while self.at_directive() {
            let start = self.at;
            self.at += 1;
            let (name, spaced) = (self.take_while(in_name), self.is_gap(0));
            self.pass_blanks();
            let valid = match name {
                "YAML" => self.take_while(in_uri) == "1.1" && !std::mem::replace(&mut has_version, true),
                "TAG" if self.byte() == b'!' => {
                    let (handle, spaced) = (self.handle(), self.is_gap(0));
                    self.pass_blanks();
                    let prefix = self.take_while(in_uri);
                    spaced && (1..=MAX_PREFIX).contains(&prefix.len()) && handles.insert(handle, prefix).is_none()
                }
                _ => false,
            };
            if !valid || !spaced {
                let message = "a line that starts with `%` must be one `%YAML 1.1` or a new `%TAG !handle! prefix`";
                return Err(Fault(message.into(), start));
            }
            self.finish_line("a directive")?;
            self.skip(false);
        }
        Ok(handles)
    }
}
