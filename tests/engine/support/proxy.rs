use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// Stands between a store and the test's server, and misbehaves on request.
#[derive(Clone)]
pub struct Proxy {
    pub url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    silent: AtomicBool,
    cut_every: AtomicUsize,
    commits: AtomicUsize,
    cuts: AtomicUsize,
}

impl Proxy {
    pub fn new(url: &str) -> Self {
        let server =
            url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1:")).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            url: url.replace(&server, &listener.local_addr().unwrap().to_string()),
            state: Arc::default(),
        };
        let state = proxy.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let upstream = TcpStream::connect(&server).unwrap();
                for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                    let (from, to, state) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    std::thread::spawn(move || state.relay(from, to));
                }
            }
        });
        proxy
    }

    /// Holds all traffic back, as a broken network does, or lets it through again.
    pub fn set_silent(&self, silent: bool) {
        self.state.silent.store(silent, SeqCst);
    }

    /// Drops the connection at every so many messages that ask for a commit or confirm one: just
    /// after the one, or in place of the other. 0 is never.
    pub fn cut_after_commits(&self, every: usize) {
        self.state.cut_every.store(every, SeqCst);
    }

    pub fn cuts(&self) -> usize {
        self.state.cuts.load(SeqCst)
    }
}

impl State {
    fn relay(&self, mut from: TcpStream, mut to: TcpStream) {
        const COMMITTED: &[u8] = b"C\0\0\0\x0bCOMMIT\0";
        to.set_nodelay(true).unwrap();
        let mut buffer = [0; 65_536];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            while self.silent.load(SeqCst) {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            let bytes = &buffer[..length];
            let holds = |words: &[u8]| bytes.windows(words.len()).any(|window| window == words);
            let cuts = holds(b"COMMIT\0")
                && (self.commits.fetch_add(1, SeqCst) + 1)
                    .is_multiple_of(self.cut_every.load(SeqCst));
            self.cuts.fetch_add(cuts.into(), SeqCst);
            let failed = !(cuts && holds(COMMITTED)) && to.write_all(bytes).is_err();
            if failed || cuts {
                break;
            }
        }
        for stream in [from, to] {
            stream.shutdown(Shutdown::Both).ok();
        }
    }
}
