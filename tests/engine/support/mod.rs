//! What the tests share: a database of their own, a scheduler on a manual clock, and child processes.

mod child;
mod db;
#[cfg(feature = "postgres")]
pub mod proxy;
#[cfg(feature = "postgres")]
#[path = "../../common/server.rs"]
pub mod server;
mod world;

use std::time::{Duration, Instant};

pub use child::Child;
pub use db::Db;
use quartzite::chrono::{DateTime, Utc};
pub use world::World;

/// Makes each function, which takes a [`Db`], a test on every database.
macro_rules! on_every_database {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {
            $(
                #[test]
                fn $name() {
                    super::$name(&crate::support::Db::sqlite(concat!(module_path!(), "::", stringify!($name))));
                }
            )+
        }
        on_postgres!($($name),+);
    };
}

macro_rules! on_postgres {
    ($($name:ident),+ $(,)?) => {
        #[cfg(feature = "postgres")]
        mod postgres {
            $(
                #[test]
                #[ignore = "needs PostgreSQL's initdb and pg_ctl"]
                fn $name() {
                    super::$name(&crate::support::Db::postgres(concat!(module_path!(), "::", stringify!($name))));
                }
            )+
        }
    };
}

/// Long enough that only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Held by a test while it fills the small file system, of which there is only one.
pub static SMALL_DISK: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

/// A Monday, at midnight UTC.
pub fn t0() -> DateTime<Utc> {
    time("2031-03-03T00:00:00Z")
}

pub fn time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[cfg(feature = "postgres")]
pub fn once(name: &str) -> quartzite::Trigger {
    quartzite::Trigger::new(name, "once").unwrap()
}

/// Waits for something that another thread or process does, and that only the store shows.
#[track_caller]
pub fn eventually(what: &str, mut done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>, words: &str) {
    match result {
        Ok(value) => panic!("expected an error about {words:?}, got {value:?}"),
        Err(error) => assert!(error.to_string().contains(words), "expected {words:?} in: {error}"),
    }
}
