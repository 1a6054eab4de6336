//! Writing an object whole. It is sent as a JSON patch, since a replacement would need the right to update.

use serde_json::Value;

use super::{ApiError, Client, Location, Mode, Problem};
use crate::object::fields;
use crate::object::manifest::ReleaseId;

impl Client {
    /// Replaces `live` with `rendered` plus the fields that others own. Hand edits are dropped only if the server
    /// rejects the result with them.
    pub(crate) async fn write_whole(
        &self,
        at: &Location,
        live: &Value,
        rendered: &Value,
        owner: &ReleaseId,
        mode: Mode,
    ) -> Result<Value, ApiError> {
        let [with_edits, without_edits] = [true, false].map(|edits| fields::with_others(live, rendered, owner, edits));
        match self.replace_content(at, live, &with_edits, owner, mode).await {
            Err(error) if error.problem() == Problem::Invalid && with_edits != without_edits => {
                self.replace_content(at, live, &without_edits, owner, mode).await
            }
            outcome => outcome,
        }
    }

    /// Gives `live` the content of `whole`. A real write fails if the object has changed since `live` was read.
    pub(crate) async fn replace_content(
        &self,
        at: &Location,
        live: &Value,
        whole: &Value,
        owner: &ReleaseId,
        mode: Mode,
    ) -> Result<Value, ApiError> {
        self.json_patch(at, &fields::replacing_content(live, whole, mode == Mode::Commit), owner.manager(), mode).await
    }
}
