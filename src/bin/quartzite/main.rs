//! The `quartzite` command.

fn main() {}
