//! The end of a program's output, in bounded memory.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;

/// The most bytes that are kept, which is as much output as the store keeps for a run.
const KEPT_BYTES: usize = 64 << 10;

/// The last bytes that a program has written. Clones share one buffer.
#[derive(Clone, Default)]
pub(super) struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Tail {
    pub(super) fn text(&self) -> String {
        let mut kept = self.0.lock();
        let bytes = kept.make_contiguous();
        // The cut may have fallen inside a character.
        let partial = match bytes.len() {
            KEPT_BYTES => bytes.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count(),
            _ => 0,
        };
        String::from_utf8_lossy(&bytes[partial..]).into_owned()
    }
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = self.0.lock();
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_is_kept_and_it_starts_on_a_whole_character() {
        let mut tail = Tail::default();
        for _ in 0..1000 {
            tail.write_all("€".repeat(1000).as_bytes()).unwrap();
        }
        assert_eq!(tail.text(), "€".repeat(KEPT_BYTES / 3));
        assert!(tail.0.lock().capacity() <= 2 * KEPT_BYTES);
    }
}
