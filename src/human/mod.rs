//! What the command and the page share in dealing with people. It is public only so that the
//! command can reach it, and is no part of the API.
#![allow(missing_docs)]

mod lengths;
mod secrets;
mod times;
mod typography;

pub use lengths::parse_length;
pub use secrets::masked_data;
pub use times::Time;
