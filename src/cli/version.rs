//! `waybill version`, which tools that call Helm ask first.

use anyhow::Result;
use clap::Args;

use super::{naming, output};

/// The Helm release whose output waybill matches.
const HELM: &str = "v4.2.0";

#[derive(Args)]
pub(super) struct Version {
    /// Print only the Helm version that waybill matches
    #[arg(long)]
    short: bool,
    /// Print this Go template, over Helm's fields such as .Version
    #[arg(long, value_name = "TEMPLATE")]
    template: Option<String>,
    #[arg(short, long, hide = true)]
    client: bool,
}

impl Version {
    pub(super) fn run(&self) -> Result<()> {
        let own = env!("CARGO_PKG_VERSION");
        if let Some(template) = &self.template {
            let fields = format!(
                r#""Version" "{HELM}" "GitCommit" "waybill" "GitTreeState" "" "GoVersion" "" "KubeClientVersion" "v1.36""#
            );
            return output::print(&naming::evaluate(&format!("{{{{ with dict {fields} }}}}{template}{{{{ end }}}}"))?);
        }
        // Callers take the first version that they find for Helm's.
        output::print(&if self.short {
            format!("{HELM}+waybill\n")
        } else {
            format!("Helm {HELM}, as matched by waybill {own}\n")
        })
    }
}
