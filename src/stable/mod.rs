//! Keeps generated values from one revision to the next, so that no change means no change.
//!
//! The old and the new inputs are rendered with the same draws. Where the two agree, the stored value stays.

mod basis;
mod certificates;
mod leaves;
mod merge;
mod recover;
mod renderer;
mod rolling;
mod upgrade;
mod varying;

use anyhow::Result;
pub use basis::Basis;
use renderer::{Era, Render, Renderer};
use upgrade::Upgrade;
pub use varying::varying;

use crate::cluster::{Catalog, Client};
use crate::manifest::Set;
use crate::render::{Context, Loaded};
use crate::values;

/// The revision that the release is at.
#[derive(Clone, Copy)]
pub struct Previous<'a> {
    /// What it applied.
    pub set: &'a Set,
    /// The user's values.
    pub given: &'a values::Map,
    /// The rest of its inputs.
    pub basis: &'a Basis,
    /// What its templates saw.
    pub is_upgrade: bool,
    /// What its templates saw.
    pub revision: u32,
}

/// The set that the release should have.
pub struct Settled {
    /// The objects and hooks.
    pub set: Set,
    /// To store with them.
    pub basis: Basis,
    /// What `NOTES.txt` says.
    pub notes: String,
    /// All values.
    pub computed: values::Value,
    /// Values that look misspelled.
    pub warnings: Vec<String>,
    /// Whether the inputs count as the same, and the set is the previous one.
    pub unchanged: bool,
}

/// Renders a package, and keeps the generated values of the previous revision unless told to `regenerate` them.
pub async fn settle(
    client: &Client,
    catalog: &Catalog,
    loaded: &Loaded,
    context: &Context<'_>,
    previous: Option<Previous<'_>>,
    regenerate: bool,
) -> Result<Settled> {
    let mut renderer = Renderer::new(client, catalog, previous.map(|previous| previous.set));
    let (render, merged, unchanged) = match previous {
        None => (renderer.render(loaded, context, Era::Present).await?, None, false),
        Some(previous) if regenerate => {
            let ids = previous.set.all().map(|object| &object.id);
            renderer.hidden = ids.filter(|id| id.is_secret()).cloned().collect();
            let mut render = renderer.render(loaded, context, Era::Present).await?;
            rolling::roll_readers(&mut render.set, previous.set, &renderer.hidden);
            (render, None, false)
        }
        Some(previous) => {
            let mut upgrade = Upgrade::new(renderer, loaded, context, previous).await?;
            match upgrade.unchanged().await {
                Some(render) => (render, Some(previous.set.clone()), true),
                None => upgrade.changed().await.map(|(render, set)| (render, Some(set), false))?,
            }
        }
    };
    let basis = render.basis(merged.as_ref().unwrap_or(&render.set), loaded, context)?;
    let Render { set, notes, computed, warnings, .. } = render;
    Ok(Settled { set: merged.unwrap_or(set), basis, notes, computed, warnings, unchanged })
}
