pub(super) mod faults;
mod plans;
