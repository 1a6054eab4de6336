//! Answers the random and time calls of one run of a chart's templates.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::position::Positions;
use super::{Call, Generator, Nature, fingerprint, fingerprint_of};
use crate::syntax::gotemplate::sprig::{self, Moment};
use crate::syntax::gotemplate::{Args, Function, Map, Site, Value, budget};

/// How far [`Generator::later`] moves the clock: far enough for every part of a date to differ.
const LATER: &str = "9723h7m7.7s";
/// The cost of a certificate or a password hash, each of which takes about a fifteenth of a second.
const SLOW: usize = 10;
const MAX_COST: usize = 2000 * SLOW;
/// Past this cost, a first run counts slow calls without making them, so that a chart with too many fails quickly.
const UNCOUNTED_COST: usize = 20 * SLOW;

/// The calls of one run.
pub struct Log<'a> {
    pub calls: Vec<Call>,
    /// Whether some results are placeholders, so that the templates have to run again.
    pub has_placeholders: bool,
    generator: &'a Generator,
    positions: Positions,
    repeats: HashMap<u64, usize>,
    cost: usize,
    /// In a first run, the latest result of each slow function, which serves as the placeholder for skipped calls.
    placeholders: Option<HashMap<String, Value>>,
}

impl<'a> Log<'a> {
    /// An empty log. With `is_first_run`, slow calls past `UNCOUNTED_COST` are counted but not made.
    pub fn new(generator: &'a Generator, is_first_run: bool) -> Self {
        Self {
            calls: Vec::new(),
            has_placeholders: false,
            generator,
            positions: Positions::default(),
            repeats: HashMap::default(),
            cost: 0,
            placeholders: is_first_run.then(HashMap::default),
        }
    }

    pub fn is_over_limit(&self) -> bool {
        self.cost > MAX_COST
    }

    pub fn generate(&mut self, site: Site, function: Function, args: Args) -> Result<(Value, Option<usize>)> {
        let is_time = |value: &Value| value.downcast::<Moment>().is_some() || value.as_integer().is_some();
        if site.function.to_lowercase().contains("date") && site.inputs.is_empty() && args.iter().any(is_time) {
            return Ok((function.call(args)?, None));
        }
        budget::keep(1024);
        // Arguments are escaped and hashed, which is far slower than copying them.
        budget::spend(args.iter().filter_map(Value::as_str).map(str::len).sum())?;
        let (position, arguments) = (self.positions.of(&site), fingerprint_of(&args));
        let repeats = self.repeats.entry(fingerprint(&(site.function, arguments, position.item))).or_default();
        let mut call = Call {
            function: site.function.into(),
            position,
            repeats: std::mem::replace(repeats, *repeats + 1),
            arguments: args.to_vec(),
            inputs: site.inputs.into(),
            value: Value::Nil,
            replayed: None,
            is_stand_in: site.inputs.iter().any(|input| self.calls[*input].is_stand_in),
        };
        match self.generator.replay.as_ref().and_then(|replay| replay.result(&call)) {
            Some(stored) => {
                (call.value, call.replayed, call.is_stand_in) = (stored.value, Some(stored.id), stored.is_stand_in);
            }
            None => call.value = self.fresh(&call, arguments, function, args)?,
        }
        let value = call.value.clone();
        self.calls.push(call);
        Ok((value, Some(self.calls.len() - 1)))
    }

    pub fn replacement(&self, call: usize, text: &str) -> Option<&str> {
        self.generator.replay.as_ref()?.replacement(self.calls[call].replayed?, text)
    }

    fn fresh(&mut self, call: &Call, arguments: u64, function: Function, args: Args) -> Result<Value> {
        let cost = if self.generator.has_fake_keys { 0 } else { cost(call) };
        self.cost += cost;
        ensure!(
            !self.is_over_limit(),
            "the templates are over the limit of {} certificates and hashes",
            MAX_COST / SLOW
        );
        if let Some(seed) = self.generator.replay.as_ref().and_then(|replay| replay.seed(call)) {
            return sprig::seeded(seed, || function.call(args));
        }
        if self.generator.is_constant {
            return sprig::seeded([0; 32], || self.compute(call, function, args));
        }
        if let Some((earlier, value)) = self.generator.fresh.borrow().get(&call.position.key)
            && fingerprint_of(earlier) == arguments
        {
            return Ok(value.clone());
        }
        let placeholder = self.placeholders.as_ref().and_then(|latest| latest.get(&call.function));
        if let Some(placeholder) = placeholder.filter(|_| self.cost > UNCOUNTED_COST) {
            self.has_placeholders = true;
            return Ok(placeholder.clone());
        }
        let value = self.compute(call, function, args)?;
        if let Some(latest) = self.placeholders.as_mut().filter(|_| cost > 0) {
            latest.insert(call.function.clone(), value.clone());
        }
        self.generator.fresh.borrow_mut().insert(call.position.key, (call.arguments.clone(), value.clone()));
        Ok(value)
    }

    fn compute(&self, call: &Call, function: Function, args: Args) -> Result<Value> {
        let Generator { has_fake_keys, is_constant, .. } = *self.generator;
        let number = || if is_constant { call.arguments_fingerprint().into() } else { fastrand::u128(..) };
        let fake = || Value::from(format!("fake-{:032x}", number()));
        match call.function.as_str() {
            "now" if is_constant => run("toDate", &["2006-01-02".into(), "2030-01-01".into()]),
            "now" if self.generator.is_later => run("dateModify", &[LATER.into(), function.call(args)?]),
            "genPrivateKey" | "bcrypt" | "htpasswd" if has_fake_keys => Ok(fake()),
            _ if has_fake_keys && call.nature() == Nature::Certificate => {
                Ok(Map::from_iter([("Cert", fake()), ("Key", fake())]).into())
            }
            // A CA that was recovered without its key cannot sign. The result is a stand-in, and is never applied.
            "genSignedCert" | "genSignedCertWithKey" if call.is_stand_in && args.len() > 4 => {
                let issuer = run("genCA", &["stand-in".into(), Value::Int(1)])?;
                function.call(args.replaced(&[&args[..4], &[issuer], &args[5..]].concat()))
            }
            _ => function.call(args),
        }
    }
}

fn cost(call: &Call) -> usize {
    match call.function.as_str() {
        "genPrivateKey" if matches!(call.arguments.first().and_then(Value::as_str), Some("rsa" | "")) => 5 * SLOW,
        "genPrivateKey" => 1,
        "bcrypt" | "htpasswd" => SLOW,
        _ if call.nature() == Nature::Certificate => SLOW,
        _ => 0,
    }
}

fn run(function: &str, args: &[Value]) -> Result<Value> {
    sprig::find(function).context("no such function")?.call(Args::new(args))
}
