//! Parse and next-time cost of each kind of schedule.

fn main() {}
