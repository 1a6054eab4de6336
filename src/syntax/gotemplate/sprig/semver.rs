//! Semantic versions as template values.

use std::cmp::Ordering;

use anyhow::{Context, Result};

use super::Family;
use crate::syntax::gotemplate::{Args, Function, Object, Value};
use crate::syntax::semver::{Constraint, Version};

pub const FUNCTIONS: Family = &[
    ("semver", Function::new(1, |args| Semver::parse(args.string(0)?, "*semver.Version"))),
    ("semverCompare", Function::new(2, compare)),
];

fn compare(args: Args) -> Result<Value> {
    let constraint = Constraint::parse(args.string(0)?).context("argument 1")?;
    Ok(constraint.matches(&Version::parse(args.string(1)?).context("argument 2")?).into())
}

#[derive(Debug)]
struct Semver {
    version: Version,
    original: String,
    type_name: &'static str,
}

impl Semver {
    fn parse(text: &str, type_name: &'static str) -> Result<Value> {
        Ok(Value::object(Self { version: Version::parse(text)?, original: text.into(), type_name }))
    }

    fn derive(&self, version: Version) -> Result<Value> {
        Self::parse(&format!("{}{version}", if self.original.starts_with('v') { "v" } else { "" }), "semver.Version")
    }

    fn property(&self, name: &str) -> Option<Result<Value>> {
        let Version { major, minor, patch, ref prerelease, ref metadata } = self.version;
        let release = |major, minor, patch| Some(self.derive(Version { major, minor, patch, ..Version::default() }));
        Some(Ok(match name {
            "Major" => Value::Uint64(major),
            "Minor" => Value::Uint64(minor),
            "Patch" => Value::Uint64(patch),
            "Prerelease" => prerelease.as_str().into(),
            "Metadata" => metadata.as_str().into(),
            "Original" => self.original.as_str().into(),
            "String" => self.to_data(),
            "IncMajor" => return release(major.wrapping_add(1), 0, 0),
            "IncMinor" => return release(major, minor.wrapping_add(1), 0),
            "IncPatch" => return release(major, minor, patch.wrapping_add(prerelease.is_empty().into())),
            _ => return None,
        }))
    }

    fn relate(&self, args: Args, answer: fn(Ordering) -> Value) -> Result<Value> {
        args.expect(1, false)?;
        let other = args[0].downcast::<Self>().ok_or_else(|| args.wrong_type(0, "*semver.Version"))?;
        Ok(answer(self.version.cmp(&other.version)))
    }

    fn relabel(&self, args: Args, label: fn(&mut Version) -> &mut String) -> Result<Value> {
        args.expect(1, false)?;
        let mut version = self.version.clone();
        *label(&mut version) = args.string(0)?.to_string();
        self.derive(version)
    }
}

impl Object for Semver {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn call(&self, name: &str, args: Args) -> Option<Result<Value>> {
        Some(match name {
            "Compare" => self.relate(args, |order| Value::Int(order as i64)),
            "Equal" => self.relate(args, |order| order.is_eq().into()),
            "LessThan" => self.relate(args, |order| order.is_lt().into()),
            "LessThanEqual" => self.relate(args, |order| order.is_le().into()),
            "GreaterThan" => self.relate(args, |order| order.is_gt().into()),
            "GreaterThanEqual" => self.relate(args, |order| order.is_ge().into()),
            "SetPrerelease" => self.relabel(args, |version| &mut version.prerelease),
            "SetMetadata" => self.relabel(args, |version| &mut version.metadata),
            _ => args.expect(0, false).and(self.property(name)?),
        })
    }

    fn string(&self) -> Option<String> {
        Some(self.version.to_string())
    }

    fn to_data(&self) -> Value {
        self.version.to_string().into()
    }
}
