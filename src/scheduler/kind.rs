//! The two kinds of run. Each has its own handlers and its own limit on how many may be going.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It takes a worker thread.
    Blocking,
    /// It is a task on the application's runtime.
    Async,
}

impl Kind {
    /// Both kinds, in the order in which a turn looks for their work.
    pub(super) const ALL: [Self; 2] = [Self::Blocking, Self::Async];
}

/// One value for each kind of run.
#[derive(Clone, Copy, Default)]
pub(super) struct PerKind<T> {
    pub blocking: T,
    pub asynchronous: T,
}

impl<T> Index<Kind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        match kind {
            Kind::Blocking => &self.blocking,
            Kind::Async => &self.asynchronous,
        }
    }
}

impl<T> IndexMut<Kind> for PerKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        match kind {
            Kind::Blocking => &mut self.blocking,
            Kind::Async => &mut self.asynchronous,
        }
    }
}
