//! The tree's layers, read from its imports. See docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::repository;

/// From the bottom up. A file right under `src` lies below them all.
const LAYERS: [&str; 7] = ["syntax", "object", "package", "cluster", "release", "stack", "cli"];

/// Each source file's path under `src`, and its lines that are no comments.
fn sources(folder: &Path, found: &mut Vec<(String, String)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            sources(&path, found);
        } else if let Some(name) = path.to_str().unwrap().strip_prefix(&repository("src/")).unwrap().strip_suffix(".rs")
        {
            let text = fs::read_to_string(&path).unwrap();
            found.push((name.into(), text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()));
        }
    }
}

fn all_sources() -> Vec<(String, String)> {
    let mut found = Vec::new();
    sources(Path::new(&repository("src")), &mut found);
    found.retain(|(path, _)| path != "lib" && path != "main");
    // These only list the modules of a layer.
    found.retain(|(_, code)| !code.split_terminator(';').all(|item| item.starts_with("pub mod ")));
    found
}

/// A module of a layer, such as `release/plan`. `cluster` and `cli` are one module each.
fn module<'a>(mut parts: impl Iterator<Item = &'a str>) -> String {
    let layer = parts.next().unwrap();
    let has_modules = LAYERS.contains(&layer) && !["cluster", "cli"].contains(&layer);
    parts.next().filter(|_| has_modules).map_or(layer.into(), |module| format!("{layer}/{module}"))
}

/// The modules that each module uses.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let path = Regex::new(r"crate::(\w+|\{)(?:::(\w+|\{[^}]*))?").unwrap();
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for (file, code) in all_sources() {
        let own = module(file.split('/'));
        // The tests at a file's end may reach further. No code may get at another module without naming it.
        let code = code.split("#[cfg(test)]mod tests {").next().unwrap();
        let way_out = "super::".repeat(file.trim_end_matches("/mod").split('/').count() + 1 - own.split('/').count());
        assert!(!code.contains(&way_out) && !code.contains("crate::{"), "{file} hides an import");
        for found in path.captures_iter(code) {
            let inner = found.get(2).map_or("", |it| it.as_str()).trim_start_matches('{').split(',');
            let used = inner.map(|inner| module([&found[1], inner.trim()].into_iter()));
            imports.entry(own.clone()).or_default().extend(used.filter(|used| *used != own));
        }
    }
    imports
}

#[test]
fn no_import_points_upward() {
    let height = |module: &str| LAYERS.iter().position(|layer| module.split('/').next() == Some(layer));
    let imports = imports();
    assert!(imports["release/plan"].contains("object/manifest"));
    for (module, used) in &imports {
        used.iter().for_each(|used| assert!(height(used) <= height(module), "{module} uses {used}"));
    }
}

#[test]
fn no_modules_form_a_cycle() {
    let mut left = imports();
    while let Some(leaf) = left.keys().find(|it| left[*it].iter().all(|used| !left.contains_key(used))).cloned() {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "these are in a cycle, or use one: {left:#?}");
}

#[test]
fn flags_signals_and_leaks_stay_in_cli() {
    let flag = Regex::new(r#"[" `(]--[a-z]{2}"#).unwrap();
    let foreign = Regex::new(r#"`waybill |tokio::signal|leak\(|mem::forget|clap::"#).unwrap();
    for (file, code) in all_sources().iter().filter(|(file, _)| !file.starts_with("cli/")) {
        assert_eq!(foreign.find(code).map(|found| found.as_str()), None, "in {file}");
        let runs_a_program = code.contains("Command::new(") || code.contains("Program::new(");
        assert!(runs_a_program || !flag.is_match(code), "{file} names a flag");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_program_is_position_independent() {
    const SHARED_OBJECT: u16 = 3;
    let mut header = [0; 18];
    std::io::Read::read_exact(&mut fs::File::open(env!("CARGO_BIN_EXE_waybill")).unwrap(), &mut header).unwrap();
    assert_eq!(u16::from_ne_bytes([header[16], header[17]]), SHARED_OBJECT);
}
