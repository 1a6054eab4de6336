//! `waybill get`.

use anyhow::Result;
use clap::{Args, Subcommand};

use super::connection::Connection;
use super::history;
use super::output::{Format, plain, print};
use crate::object::manifest::Object;
use crate::package::{export, values};
use crate::release::records::Revision;
use crate::syntax::yaml;

#[derive(Args)]
pub(super) struct Get {
    #[command(subcommand)]
    part: Part,
}

#[derive(Subcommand)]
enum Part {
    /// Print the values that were given
    Values {
        #[command(flatten)]
        source: Source,
        /// Include the package's defaults
        #[arg(short, long)]
        all: bool,
    },
    /// Print the set of objects, with the values of Secrets
    Manifest(Source),
    /// Print what NOTES.txt said
    Notes(Source),
    /// Print the hooks
    Hooks(Source),
}

#[derive(Args)]
struct Source {
    /// The release's name
    name: String,
    /// The revision to read [default: the newest]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

impl Get {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let (Part::Values { source, .. } | Part::Manifest(source) | Part::Notes(source) | Part::Hooks(source)) =
            &self.part;
        let Revision { set, given, computed, notes, .. } = source.load(connection)?;
        match self.part {
            Part::Values { all, .. } => {
                let values = if all { computed } else { values::Value::from(given).to_json() };
                match source.output {
                    // Helm's heading is a comment here, so that the output serves as a values file.
                    Format::Text => {
                        let which = if all { "COMPUTED" } else { "USER-SUPPLIED" };
                        print(&format!("# {which} VALUES:\n{}", yaml::to_string(&values)))
                    }
                    format => format.print(&values, String::new),
                }
            }
            Part::Manifest(_) => source.print_objects(set.objects.iter()),
            Part::Hooks(_) => source.print_objects(set.hooks.iter().map(|hook| &hook.object)),
            Part::Notes(_) => source.output.print(&notes, || notes.lines().map(|line| plain(line) + "\n").collect()),
        }
    }
}

impl Source {
    fn load(&self, connection: &Connection) -> Result<Revision> {
        connection.with_release(&self.name, async |client, owner| {
            let (history, latest) = history::existing(client, owner).await?;
            history.load(client, self.revision.filter(|number| *number > 0).unwrap_or(latest)).await
        })
    }

    fn print_objects<'a>(&self, objects: impl Iterator<Item = &'a Object>) -> Result<()> {
        match self.output {
            Format::Json => self.output.print(&objects.map(|object| &object.body).collect::<Vec<_>>(), String::new),
            Format::Text | Format::Yaml => print(&export::to_yaml(objects)),
        }
    }
}
