//! The integration tests: one binary, with a module for each topic. `scripts/test` runs them.

mod charts;
mod cluster;
mod disclosure;
mod gitops;
mod go_functions;
mod go_includes;
mod go_language;
mod helm_flags;
mod help;
mod installed;
mod jinja;
mod layers;
mod limits;
mod lint;
mod plugins;
mod provenance;
mod registries;
mod render;
mod repositories;
mod saved_files;
mod schemas;
mod starter;
pub mod support;
mod values;
mod yaml;
