//! A handler that runs a program.
