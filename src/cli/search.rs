//! `waybill search repo`.

use anyhow::{Context, Result, ensure};
use clap::Args;
use regex::RegexBuilder;
use serde::Serialize;

use super::fetching::Paths;
use super::output::{self, Format};
use super::wording::error::describe;
use crate::package::remote::{self, Repositories, Wanted};

#[derive(Args)]
pub(super) struct Search {
    /// Where to search: the repositories that were added
    #[arg(value_name = "WHERE", value_parser = ["repo"])]
    _place: String,
    /// Text to find in names, descriptions and keywords [default: list every chart]
    keyword: Vec<String>,
    /// Take the text as a regular expression
    #[arg(short, long)]
    regexp: bool,
    /// List every version, not only the newest
    #[arg(short = 'l', long)]
    versions: bool,
    /// Only versions in this range
    #[arg(long, value_name = "RANGE")]
    version: Option<String>,
    /// Count prereleases too, unless --version is given
    #[arg(long)]
    devel: bool,
    /// Fail if nothing is found
    #[arg(long)]
    fail_on_no_result: bool,
    /// Cut descriptions in the table to this many characters
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    max_col_width: usize,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    paths: Paths,
}

#[derive(Serialize)]
struct Hit {
    /// Which field matched: a name counts for more than a description.
    #[serde(skip)]
    rank: usize,
    name: String,
    version: String,
    app_version: String,
    description: String,
}

impl Search {
    pub fn run(&self) -> Result<()> {
        let mut hits = remote::block_on(self.find())?;
        hits.sort_by(|a, b| (a.rank, &a.name).cmp(&(b.rank, &b.name)));
        ensure!(!hits.is_empty() || !self.fail_on_no_result, "no results found");
        let row = |hit: &Hit| {
            let description = hit.description.replace('\n', " ").chars().take(self.max_col_width).collect();
            [hit.name.clone(), hit.version.clone(), hit.app_version.clone(), description]
        };
        let heading = ["NAME", "CHART VERSION", "APP VERSION", "DESCRIPTION"];
        let text =
            || if hits.is_empty() { "No results found\n".into() } else { output::table(heading, hits.iter().map(row)) };
        self.output.print(&hits, text)
    }

    async fn find(&self) -> Result<Vec<Hit>> {
        let (settings, wanted) = (self.paths.settings()?, Wanted::new(self.version.as_deref(), self.devel)?);
        let text = self.keyword.join(" ");
        let pattern = if self.regexp { text } else { regex::escape(&text) };
        let pattern = RegexBuilder::new(&pattern).case_insensitive(true).build().context("invalid --regexp")?;
        let mut hits = Vec::new();
        for repository in Repositories::read(&settings.repository_config)?.all()? {
            let prefix = repository.name.as_deref().unwrap_or_default();
            let index = match repository.descriptions(&settings).await {
                Ok(index) => index,
                Err(error) => {
                    output::warn_of(&[format!("the repository {prefix} is left out: {}", describe(&error))]);
                    continue;
                }
            };
            for chart in index.names() {
                let name = format!("{prefix}/{chart}");
                let found = index.versions(chart, &wanted).filter_map(|entry| {
                    let fields = [chart, &name, &entry.description, &entry.keywords.join(" ")];
                    Some(Hit {
                        // Helm joins the fields with vertical tabs, and Tanka's patterns rely on that.
                        rank: (fields.iter().position(|field| pattern.is_match(field)))
                            .or_else(|| pattern.is_match(&fields.join("\x0b")).then_some(fields.len()))?,
                        name: name.clone(),
                        version: entry.version.clone(),
                        app_version: entry.app_version.clone(),
                        description: entry.description.clone(),
                    })
                });
                hits.extend(found.take(if self.versions { usize::MAX } else { 1 }));
            }
        }
        Ok(hits)
    }
}
