//! How one template runs another: `template`, `include` and `tpl`.

use std::rc::Rc;

use super::{Evaluator, Failure, Frame, MAX_DEPTH, Place, Run, memo, without_no_value};
use crate::syntax::gotemplate::tree::{Body, Tree};
use crate::syntax::gotemplate::{MAX_ITEMS, Str, Value, budget, parse};

/// How deep template calls may nest. Helm allows each name 1000 levels.
const MAX_CALLS: usize = 2000;

impl Evaluator<'_> {
    pub(super) fn named(&mut self, name: &str, dot: Value) -> Run<()> {
        budget::work(self.overlays.iter().map(|overlay| overlay.1.definitions.len()).sum::<usize>() / 8);
        let in_set = self.set.get(name);
        let mut in_texts = self.overlays.iter().rev().flat_map(|overlay| {
            overlay.1.definitions.iter().filter(|definition| definition.0 == name).map(move |found| (overlay, found.1))
        });
        let shown = in_texts.clone().find(|(_, body)| !body.is_blank);
        if let Some((overlay, body)) = shown.or_else(|| in_texts.find(|_| in_set.is_none())) {
            let (source, tree) = overlay.clone();
            return self.body(&source, &tree, None, body, dot);
        }
        let Some((index, tree, body)) = in_set else { return Err(self.undefined(name)) };
        self.body(self.set.files[index].source, tree, Some(index), body, dot)
    }

    #[cold]
    fn undefined(&self, name: &str) -> Box<Failure> {
        let nearest = crate::words::nearest(name, self.set.names());
        let advice = nearest.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        Failure::new(format!("no template is named {name:?}{advice}"))
    }

    fn body(&mut self, source: &str, tree: &Tree, file: Option<usize>, body: Body, dot: Value) -> Run<()> {
        budget::work(body.slots as usize / 4);
        self.step()?;
        if self.calls == MAX_CALLS || self.depth > MAX_DEPTH || self.variables.len() + self.arguments.len() > MAX_ITEMS
        {
            return Err(Failure::new(format!(
                "templates call each other {} levels deep, and may never end",
                self.calls
            )));
        }
        let frame = Frame { source, tree, file, base: self.variables.len() };
        let dot = if dot.is_nil() { Value::Missing } else { dot };
        self.variables.push(dot.clone());
        self.variables.resize(frame.base + body.slots as usize, Value::Missing);
        self.calls += 1;
        let result = self.nested(|this| this.nodes(&frame, body.nodes, &dot));
        self.calls -= 1;
        self.variables.truncate(frame.base);
        result.map(drop)
    }

    pub(super) fn include(&mut self, name: &str, dot: Value) -> Run<Value> {
        // Do not cache inside a `tpl` text that defines templates, where the name may refer to a different template.
        let key = self.overlays.is_empty().then(|| memo::Key::of(name, &dot)).flatten();
        if let Some(text) = key.as_ref().and_then(|key| self.memo.recall(key)) {
            return Ok(text.into());
        }
        let pending = key.map(|key| self.memo.start(key));
        let start = self.out.len();
        self.named(name, dot)?;
        let text = Value::from(&self.out[start..]);
        self.out.truncate(start);
        if let Some(trace) = &mut self.trace {
            let marks = trace.take_from(start);
            trace.remember(&text, marks.into());
        }
        if let (Some(pending), Value::String(text)) = (pending, &text) {
            self.memo.finish(pending, text);
        }
        Ok(text)
    }

    pub(super) fn tpl(&mut self, source: &Str, dot: Value) -> Run<Value> {
        if !source.contains("{{") {
            let text = without_no_value(source);
            return Ok(if text.len() == source.len() { source.clone().into() } else { text.into() });
        }
        let tree = self.parsed(source)?;
        let (start, overlays) = (self.out.len(), self.overlays.len());
        if !tree.definitions.is_empty() {
            self.overlays.push((source.clone(), tree.clone()));
        }
        self.body(source, &tree, None, tree.main, dot)?;
        self.overlays.truncate(overlays);
        let (marks, text) = (self.take_marks(start), without_no_value(&self.out[start..]).into());
        self.out.truncate(start);
        if let Some(trace) = &mut self.trace {
            trace.expanded(source, &text, marks);
        }
        Ok(text)
    }

    fn parsed(&mut self, source: &Str) -> Run<Rc<Tree>> {
        if let Some(tree) = self.texts.get(source) {
            return Ok(tree.clone());
        }
        let tree =
            parse(source).map_err(|error| Failure::new(error.message).at(Place::in_text(source, error.span.start)))?;
        let tree = Tree { checksum: adler2::adler32_slice(source.as_bytes()), ..tree };
        budget::keep(tree.bytes());
        Ok(self.texts.entry(source.clone()).or_insert(Rc::new(tree)).clone())
    }
}
