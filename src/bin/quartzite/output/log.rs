//! The lines that `run` prints. A thread of its own writes each stream, so that a reader who has
//! stopped or gone holds up nothing.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::harmless;
use crate::failure::Result;

const QUEUED_LINES: usize = 16_384;
/// How long a stream may take no line at all before an exit stops waiting for it.
const STUCK_AFTER: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Counts {
    queued: AtomicU64,
    written: AtomicU64,
    dropped: AtomicU64,
}

#[derive(Clone)]
pub struct Log {
    lines: SyncSender<String>,
    counts: Arc<Counts>,
}

impl Log {
    pub fn new(stream: impl Write + Send + 'static) -> Result<Self> {
        let (lines, queue) = sync_channel(QUEUED_LINES);
        let counts = Arc::<Counts>::default();
        let shared = counts.clone();
        let thread = std::thread::Builder::new().name("quartzite-log".into());
        thread
            .spawn(move || drain(&queue, stream, &shared))
            .map_err(|error| format!("cannot start the log's thread: {error}"))?;
        Ok(Self { lines, counts })
    }

    /// Queues a line that is safe to print, or counts it as dropped. It never blocks.
    pub fn line(&self, line: String) {
        let sent = self.lines.try_send(line + "\n").is_ok();
        let count = if sent { &self.counts.queued } else { &self.counts.dropped };
        count.fetch_add(1, Ordering::SeqCst);
    }

    /// How many lines have been dropped since this was last asked.
    pub fn take_dropped(&self) -> u64 {
        self.counts.dropped.swap(0, Ordering::SeqCst)
    }

    /// Waits until every queued line is written, for as long as the stream keeps taking them.
    pub fn finish(&self) {
        let (mut written, mut since) = (0, Instant::now());
        while written < self.counts.queued.load(Ordering::SeqCst) && since.elapsed() < STUCK_AFTER {
            std::thread::sleep(Duration::from_millis(2));
            let now = self.counts.written.load(Ordering::SeqCst);
            if now > written {
                (written, since) = (now, Instant::now());
            }
        }
    }
}

fn drain(queue: &Receiver<String>, mut stream: impl Write, counts: &Counts) {
    for line in queue {
        // The runs are in the history, so a stream that is closed or full loses nothing for good.
        stream.write_all(line.as_bytes()).ok();
        counts.written.fetch_add(1, Ordering::SeqCst);
    }
}

/// For `tracing`, which writes each of its messages whole.
impl Write for Log {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        self.line(harmless(String::from_utf8_lossy(message).trim_end()));
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
