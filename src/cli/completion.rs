//! `waybill completion`.

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;

#[derive(Args)]
pub(super) struct Completion {
    /// The shell to print a script for
    shell: Shell,
    // Helm's flag changes only how its own completions look.
    #[arg(long, hide = true)]
    no_descriptions: bool,
}

impl Completion {
    pub(super) fn run(&self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::command(), "waybill", &mut script);
        super::output::print(&String::from_utf8_lossy(&script))
    }
}
