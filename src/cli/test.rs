//! `waybill test`.

use anyhow::Result;
use clap::Args;

use super::connection::Connection;
use super::deploy::Running;
use super::output::{BOLD, paint, tell, warning};
use crate::release::intent::Policy;
use crate::release::run::{Goal, Purpose};
use crate::words::count;

#[derive(Args)]
pub(super) struct Test {
    /// The release's name
    name: String,
    /// Print the logs of each test
    #[arg(long)]
    logs: bool,
    /// Run only some tests, as name=NAME, or leave some out, as !name=NAME
    #[arg(long, value_name = "FILTER", value_delimiter = ',', value_parser = filter)]
    filter: Vec<(bool, String)>,
    #[command(flatten)]
    running: Running,
}

impl Test {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let policy =
            Policy { hooks: true, show_logs: self.logs, hook_filter: self.filter.clone(), ..Policy::default() };
        let passed = self.running.run(connection, &self.name, Goal::Test, &policy, Purpose::Execute, |plan, _| {
            plan.hooks.before.iter().filter(|step| step.hook.is_task()).count()
        })?;
        tell(&match passed {
            0 if self.filter.is_empty() => warning("nothing was tested: the release has no test pods or Jobs"),
            0 => warning("nothing was tested: no test matches --filter"),
            _ => paint(BOLD, &format!("{} passed.", count(passed, "test"))),
        });
        Ok(())
    }
}

fn filter(text: &str) -> Result<(bool, String), String> {
    let name = text.trim_start_matches('!').strip_prefix("name=").ok_or("expected name=NAME or !name=NAME")?;
    Ok((!text.starts_with('!'), name.into()))
}
