//! Delivers events. Each listener has its own thread and a bounded queue, so that a slow one delays
//! neither the scheduler nor another listener.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::job_error::guarded;
use crate::error::{Error, Result};
use crate::model::Event;
use crate::store::Audience;

const QUEUE_LENGTH: usize = 4096;

pub(super) type Listener = Box<dyn FnMut(&Event) + Send>;

struct Queue {
    events: SyncSender<Arc<Event>>,
    dropped: Arc<AtomicU64>,
}

pub(super) struct Listeners {
    queues: Mutex<Vec<Queue>>,
    threads: Vec<JoinHandle<()>>,
}

impl Listeners {
    pub(super) fn start(listeners: Vec<Listener>) -> Result<Self> {
        let (mut queues, mut threads) = (Vec::new(), Vec::new());
        for listener in listeners {
            let ((events, inbox), dropped) =
                (sync_channel(QUEUE_LENGTH), Arc::new(AtomicU64::new(0)));
            queues.push(Queue { events, dropped: dropped.clone() });
            let thread = std::thread::Builder::new().name("quartzite-event".into());
            let thread = thread.spawn(move || deliver(listener, &inbox, &dropped));
            threads.push(thread.map_err(|error| {
                Error::System(format!("cannot start a listener's thread: {error}"))
            })?);
        }
        Ok(Self { queues: Mutex::new(queues), threads })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.threads.is_empty()
    }

    pub(super) fn send(&self, event: Event) {
        let event = Arc::new(event);
        for queue in self.queues.lock().iter() {
            if let Err(TrySendError::Full(_)) = queue.events.try_send(event.clone()) {
                queue.dropped.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// Lets each listener's thread end once it has delivered what it has.
    pub(super) fn close(&self) {
        self.queues.lock().clear();
    }

    /// Waits a little for the last events to be delivered, so that a program can exit after them.
    pub(super) fn flush(&self) {
        let deadline = Instant::now() + Duration::from_millis(500);
        for thread in
            self.threads.iter().filter(|thread| thread.thread().id() != std::thread::current().id())
        {
            while !thread.is_finished() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }
}

impl Audience for Listeners {
    fn hear(&self, event: Event) {
        self.send(event);
    }
}

fn deliver(mut listener: Listener, inbox: &Receiver<Arc<Event>>, dropped: &AtomicU64) {
    let mut tell = |event: &Event| {
        if let Err(error) = guarded(|| listener(event)) {
            tracing::warn!("a listener {error}");
        }
    };
    for event in inbox {
        match dropped.swap(0, Ordering::Relaxed) {
            0 => {}
            count => tell(&Event::Dropped(count)),
        }
        tell(&event);
    }
}
