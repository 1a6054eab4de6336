//! Records what templates print and capture.
//!
//! Captured output reaches the template as an ordinary string of its real text. Its structure is
//! kept here under that string's address, so it survives only while nothing changes the string.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use minijinja::{AutoEscape, Environment, Error, State, Value};

use super::convert::{self, invalid};
use super::fragment::{Captured, Content, Fragment, Slot, TooLong};
use super::marker;
use super::source::{Origin, Source};

const MAX_NESTING: usize = 50;

/// The templates of a package, and what they have printed.
pub(super) struct Recorder {
    pub sources: Vec<Source>,
    slots: Mutex<Vec<Slot>>,
    captures: Mutex<HashMap<usize, Arc<Captured>>>,
}

impl Recorder {
    /// Adds the filters that instrumented templates call.
    pub fn install(sources: Vec<Source>, environment: &mut Environment) -> Arc<Self> {
        let recorder = Arc::new(Self { sources, slots: Mutex::default(), captures: Mutex::default() });
        // With escaping on, minijinja marks captured output as safe. Nothing else may have that mark.
        environment.set_auto_escape_callback(|_| AutoEscape::Custom("yaml".into()));
        environment.set_formatter(|output, _, markers| Ok(output.write_str(markers.as_str().unwrap_or_default())?));
        environment.add_filter("safe", |value: Value| value);
        environment.remove_filter("escape");
        environment.remove_filter("e");

        let this = recorder.clone();
        environment.add_filter("__print", move |state: &mut State, value: Value, file: usize, offset: usize| {
            this.print(state, value, Origin { file, offset })
        });
        let this = recorder.clone();
        environment.add_filter("__captured", move |state: &State, value: Value, outdent: Option<usize>| {
            let Some(output) = value.as_str().filter(|_| value.is_safe()) else { return Ok(value) };
            let mut fragment = this.lay_out(output).map_err(|error| invalid(error.to_string()))?;
            fragment.outdent(outdent.unwrap_or(0));
            this.capture(state, fragment, None, None)
        });
        recorder
    }

    pub fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn captures(&self) -> MutexGuard<'_, HashMap<usize, Arc<Captured>>> {
        self.captures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Frees what was recorded for the template that just ran.
    pub fn clear(&self) {
        self.slots().clear();
        self.captures().clear();
    }

    pub fn lay_out(&self, output: &str) -> Result<Fragment, TooLong> {
        Fragment::new(output, &self.sources, &self.slots())
    }

    /// The capture that produced this string, found by the string's address.
    pub fn captured(&self, value: &Value) -> Option<Arc<Captured>> {
        let text = value.as_str()?;
        self.captures().get(&text.as_ptr().addr()).filter(|captured| captured.text.len() == text.len()).cloned()
    }

    /// Records a captured fragment, and returns the string that the template sees. `text` overrides the fragment's
    /// text.
    pub fn capture(
        &self,
        state: &State,
        fragment: Fragment,
        text: Option<&str>,
        indent: Option<(usize, usize)>,
    ) -> Result<Value, Error> {
        // The capture is held both as lines and as one string, so it costs twice the usual fuel.
        state.consume_fuel(fragment.size as u64 / 32)?;
        let slots = self.slots();
        let (mut own_text, mut not_text, mut depth) = (String::new(), None, 0);
        for (literal, index) in marker::split_placeholders(&fragment.yaml()) {
            own_text.push_str(literal);
            let Some(slot) = index.and_then(|index| slots.get(index)) else { continue };
            let printed = slot.content.text();
            state.consume_fuel(printed.len() as u64 / 32)?;
            own_text.push_str(&printed);
            not_text = not_text.or(match &slot.content {
                Content::Value(value) => index.filter(|_| value.spelling().is_none()),
                Content::Captured(inner) => {
                    depth = depth.max(inner.depth + 1);
                    inner.not_text
                }
            });
        }
        if depth > MAX_NESTING {
            return Err(invalid(format!("macros and blocks nest more than {MAX_NESTING} levels deep")));
        }
        let text = Arc::<str>::from(text.unwrap_or(&own_text));
        let captured = Captured { fragment, text: text.clone(), not_text, depth, indent };
        self.captures().insert(text.as_ptr().addr(), Arc::new(captured));
        Ok(text.into())
    }

    fn print(&self, state: &mut State, value: Value, origin: Origin) -> Result<String, Error> {
        if value.is_undefined() {
            return convert::defined(state, &value).map(|()| String::new());
        }
        let content = match self.captured(&value) {
            Some(captured) => Content::Captured(captured),
            None => Content::Value(convert::export(state, &value)?),
        };
        let mut slots = self.slots();
        slots.push(Slot { content, origin });
        Ok(marker::slot(slots.len() - 1))
    }
}
