//! The points at which a run keeps step with the other runs of a stack.

use std::rc::Rc;

use anyhow::Result;
use futures::future::LocalBoxFuture;

use crate::cluster::Catalog;
use crate::release::intent::Desired;
use crate::release::neighbours::Neighbours;
use crate::release::plan::Plan;
use crate::release::records::StoredInventory;

/// What becomes of a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// It serves the run's purpose.
    Go,
    /// Others have written since it was made.
    PlanAgain,
    /// The run ends with it, and writes nothing.
    Conclude,
}

/// The other runs. A run calls these in this order, and again whenever it starts over. An error ends it.
pub trait Peers {
    /// The cluster's kinds, as the templates should see them.
    fn catalog(&self) -> LocalBoxFuture<'_, Result<Rc<Catalog>>>;

    /// Returns when the templates may run.
    fn before_render(&self) -> LocalBoxFuture<'_, ()>;

    /// Tells what the release wants and has, and learns what the others do.
    fn rendered<'a>(
        &'a self,
        desired: &'a Desired,
        record: Option<&'a StoredInventory>,
    ) -> LocalBoxFuture<'a, Result<Neighbours>>;

    /// Tells that the plan passed, and returns when it is this run's turn.
    fn planned<'a>(&'a self, plan: &'a Plan<'a>, writes_nothing: bool) -> LocalBoxFuture<'a, Result<Turn>>;
}
