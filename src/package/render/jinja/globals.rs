//! The names that every template sees.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::GlobBuilder;
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, Value};

use super::convert::{import, invalid};
use crate::package::chart::{Metadata, Package};
use crate::package::render::{Capabilities, Context};
use crate::package::source::File;
use crate::package::values;

pub(super) fn new(package: &Package, values: &values::Value, context: &Context) -> Value {
    Value::from_pairs([
        ("values", import(values)),
        ("release", release(context)),
        ("chart", chart(&package.metadata)),
        ("capabilities", capabilities(&context.capabilities)),
        ("files", files(&package.files)),
    ])
}

fn release(context: &Context) -> Value {
    Value::from_pairs([
        ("name", Value::from(context.owner.name())),
        ("namespace", context.owner.namespace().into()),
        ("is_upgrade", context.is_upgrade.into()),
        ("revision", context.revision.into()),
    ])
}

fn chart(metadata: &Metadata) -> Value {
    let fields = metadata.fields.iter().map(|(key, value)| (key.as_str(), import(value)));
    let texts = [("name", &metadata.name), ("version", &metadata.version), ("appVersion", &metadata.app_version)];
    Value::from_pairs(fields.chain(texts.into_iter().filter_map(|(key, text)| Some((key, text.as_ref()?.into())))))
}

fn capabilities(capabilities: &Capabilities) -> Value {
    let version = &capabilities.kube_version;
    let mut numbers = capabilities.release().split('.').map(|part| part.parse::<u32>().ok());
    let apis = capabilities.served();
    Value::from_pairs([
        ("version", Value::from(version)),
        ("major", numbers.next().flatten().into()),
        ("minor", numbers.next().flatten().into()),
        ("has", Value::from_function(move |api: &str| apis.iter().any(|known| known == api))),
    ])
}

fn files(files: &[File]) -> Value {
    let files: Arc<BTreeMap<_, _>> = Arc::new(files.iter().map(|file| (file.path.clone(), file.clone())).collect());
    let reader = |content: fn(&File) -> Result<Value, Error>| {
        let files = files.clone();
        Value::from_function(move |path: &str| {
            content(files.get(path).ok_or_else(|| invalid("the package has no such file outside templates/"))?)
        })
    };
    let (get, get_bytes, known) = (reader(text_or_bytes), reader(bytes), files.clone());
    let glob = move |pattern: &str| -> Result<Value, Error> {
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = glob.map_err(|error| invalid(format!("invalid pattern: {}", error.kind())))?.compile_matcher();
        let matching = files.iter().filter(|(path, _)| glob.is_match(&***path));
        let read = matching.map(|(path, file)| Ok((path, text_or_bytes(file)?)));
        read.collect::<Result<Vec<_>, _>>().map(Value::from_pairs)
    };
    Value::from_object(Methods(Value::from_pairs([
        ("get", get),
        ("bytes", get_bytes),
        ("exists", Value::from_function(move |path: &str| known.contains_key(path))),
        ("glob", Value::from_function(glob)),
    ])))
}

/// An object of named functions. A plain map will not do, because its own `get` method would hide a function `get`.
#[derive(Debug)]
struct Methods(Value);

impl Object for Methods {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.0.as_object()?.get_value(name)
    }
}

fn text_or_bytes(file: &File) -> Result<Value, Error> {
    file.text().map_or_else(|_| bytes(file), |text| Ok(text.into()))
}

fn bytes(file: &File) -> Result<Value, Error> {
    file.bytes().map(|bytes| Value::from_bytes(bytes.into())).map_err(|error| invalid(format!("{error:#}")))
}
