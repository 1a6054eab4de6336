//! Paths with slashes. No function reads the disk.

use super::Family;
use crate::syntax::gotemplate::Function;

pub const FUNCTIONS: Family = &[
    ("base osBase", Function::new(1, |args| Ok(base(args.string(0)?).into()))),
    ("dir osDir", Function::new(1, |args| Ok(clean(args.string(0)?.trim_end_matches(|c| c != '/')).into()))),
    ("clean osClean", Function::new(1, |args| Ok(clean(args.string(0)?).into()))),
    ("ext osExt", Function::new(1, |args| Ok(extension(args.string(0)?).into()))),
    ("isAbs osIsAbs", Function::new(1, |args| Ok(args.string(0)?.starts_with('/').into()))),
];

fn base(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

fn extension(path: &str) -> &str {
    path.rfind(['.', '/']).map(|at| &path[at..]).filter(|end| end.starts_with('.')).unwrap_or_default()
}

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.pop_if(|last| *last != "..").is_some() || !root.is_empty() => {}
            _ => names.push(name),
        }
    }
    if root.is_empty() && names.is_empty() { ".".into() } else { root.to_owned() + &names.join("/") }
}
