use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use quartzite::postgres::{Client, NoTls};

pub const PASSWORD: &str = "s3cret-pw";
const NOBODY: u32 = 65_534;

/// The server that tests share, unless they need to stop it.
pub static SHARED: LazyLock<Server> = LazyLock::new(Server::new);

/// A throwaway PostgreSQL server on loopback.
pub struct Server {
    pub port: u16,
    pub folder: PathBuf,
    /// Stops the server and removes its folder when its input closes, however this process ends.
    janitor: std::process::Child,
}

/// Debian keeps the server's programs off the `PATH`. `QUARTZITE_POSTGRES_BIN` names other ones.
pub fn program(name: &str) -> PathBuf {
    if let Some(folder) = std::env::var_os("QUARTZITE_POSTGRES_BIN") {
        return Path::new(&folder).join(name);
    }
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten();
    versions
        .map(|version| version.unwrap().path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

/// A command as the folder's owner. The server will not run as root.
fn as_owner(folder: &Path, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let (mut command, owner) = (Command::new(program), folder.metadata().unwrap());
    command.current_dir(folder).uid(owner.uid()).gid(owner.gid()).stdin(Stdio::null());
    command
}

impl Server {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("quartzite-pg").tempdir().unwrap().keep();
        if folder.metadata().unwrap().uid() == 0 {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut janitor = as_owner(&folder, "sh");
        janitor
            .args(["-c", r#"cat; "$0" stop -D data -m immediate; rm -rf "$1""#])
            .arg(program("pg_ctl"))
            .arg(&folder);
        let janitor = janitor
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { port, folder, janitor };
        std::fs::write(server.folder.join("password"), PASSWORD).unwrap();
        server.run(
            program("initdb"),
            "-D data -U app -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync",
        );
        server.configure(&format!("port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nmax_connections = 300"));
        server.control("start");
        server
    }

    pub fn run(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) {
        let output = as_owner(&self.folder, program).args(arguments.split(' ')).output().unwrap();
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    pub fn configure(&self, settings: &str) {
        let path = self.folder.join("data/postgresql.conf");
        std::fs::write(&path, format!("{}\n{settings}\n", std::fs::read_to_string(&path).unwrap()))
            .unwrap();
    }

    /// Runs `pg_ctl`.
    pub fn control(&self, arguments: &str) {
        self.run(program("pg_ctl"), &format!("-D data -l log -w {arguments}"));
    }

    /// Makes an empty database, and returns its URL.
    pub fn new_database(&self) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let url =
            |database| format!("postgres://app:{PASSWORD}@127.0.0.1:{}/{database}", self.port);
        Client::connect(&url("postgres"), NoTls)
            .unwrap()
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .unwrap();
        url(&name)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.janitor.wait().unwrap();
    }
}
