mod faults;
mod plans;
