//! The `quartzite` command.
