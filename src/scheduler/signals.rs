//! Catching the signals that ask a process to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};

/// Catches SIGINT and SIGTERM while it lives. Repeats are ignored, since supervisors send them.
pub(super) struct Signals {
    caught: Arc<AtomicBool>,
    ids: Vec<signal_hook::SigId>,
}

/// What all the `Signals` of a process share.
struct Catchers {
    /// How many `Signals` exist.
    count: usize,
    /// While this is true, a signal ends the process. The system's default action cannot be put
    /// back, so the first `Signals` installs a handler that emulates it.
    fatal: Option<Arc<AtomicBool>>,
}

static CATCHERS: Mutex<Catchers> = Mutex::new(Catchers { count: 0, fatal: None });

impl Signals {
    pub(super) fn caught(&self) -> bool {
        self.caught.load(Ordering::SeqCst)
    }

    pub(super) fn catch() -> std::io::Result<Self> {
        let mut catchers = CATCHERS.lock();
        let (caught, mut ids) = (Arc::new(AtomicBool::new(false)), Vec::new());
        let fatal = catchers.fatal.clone().unwrap_or_default();
        for signal in [SIGINT, SIGTERM] {
            ids.push(signal_hook::flag::register(signal, caught.clone())?);
            if catchers.fatal.is_none() {
                signal_hook::flag::register_conditional_default(signal, fatal.clone())?;
            }
        }
        fatal.store(false, Ordering::SeqCst);
        *catchers = Catchers { count: catchers.count + 1, fatal: Some(fatal) };
        Ok(Self { caught, ids })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        let mut catchers = CATCHERS.lock();
        catchers.count -= 1;
        if let Catchers { count: 0, fatal: Some(fatal) } = &*catchers {
            fatal.store(true, Ordering::SeqCst);
        }
        for &id in &self.ids {
            signal_hook::low_level::unregister(id);
        }
    }
}
