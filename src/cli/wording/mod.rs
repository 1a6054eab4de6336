//! Words for what the layers below report. They know no flag and no command, so all advice is added here.

pub mod error;
pub mod notice;
pub mod refusal;
