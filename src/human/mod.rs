//! What the command and the page share in dealing with people. It is public only so that the
//! command can reach it, and is no part of the API.
#![allow(missing_docs)]

mod lengths;
mod pauses;
mod queues;
mod secrets;
mod times;
mod typography;

pub use crate::model::ExactJson;
pub use lengths::parse_length;
pub use pauses::{PauseAnswer, ResumeAnswer, scopes_over, with_wider_scopes};
pub use queues::ListedQueue;
pub use secrets::masked_data;
pub use times::Time;
