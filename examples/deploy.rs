//! Renders a package, shows what applying it would change, and applies it.
//!
//! ```sh
//! cargo run --example deploy -- NAME NAMESPACE PACKAGE [VALUES.yaml...]
//! ```

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::Notify;
use waybill::{
    Capabilities, Client, Context, Detail, DiffOptions, Goal, Loaded, Overrides, Package, PackageOptions, Policy,
    Progress, Purpose, ReleaseId, Report, Run, Session, Summary, Target,
};

struct Printer;

impl Report for Printer {
    fn progress(&self, progress: Progress<'_>) {
        if let Progress::Done { id, verb } = progress {
            println!("{id}: {verb:?}");
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [name, namespace, path, files @ ..] = &arguments[..] else { bail!("give NAME, NAMESPACE and PACKAGE") };
    let release = ReleaseId::new(name, namespace)?;
    let values = Overrides { files: files.iter().map(Into::into).collect(), ..Overrides::default() };
    let loaded = Loaded::new(Package::load(path.as_ref())?, values.load(false)?);

    let rendering = loaded.render(&Context::offline(&release, Capabilities::offline(None, &[])?))?;
    let (set, _warnings) = rendering.into_set(&release, &|_| None)?;
    println!("Without a cluster, it renders {} objects.", set.objects.len());

    let session = Session {
        client: &Client::new(&Target::default()).await?,
        report: &Printer,
        timeout: Duration::from_secs(300),
        backup_dir: None,
        interrupt: &Notify::new(),
    };
    let preview = Run {
        session: &session,
        owner: &release,
        goal: Goal::Package(&loaded, PackageOptions::default()),
        policy: &Policy { prune: true, hooks: true, history_max: 10, ..Policy::default() },
        purpose: Purpose::Preview(Detail::Show),
    };
    for change in preview.run(|plan| plan.changes(DiffOptions::default())).await? {
        println!("{:?} {}\n{}", change.action, change.id, change.diff);
    }
    println!("{}", Run { purpose: Purpose::Execute, ..preview }.run(Summary::of).await?);
    Ok(())
}
