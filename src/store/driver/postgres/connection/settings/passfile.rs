//! Looks up a password in a file such as `~/.pgpass`.

use std::path::PathBuf;

/// What to look for, and where. The file is read for each connection, so that a password which is
/// changed there takes effect with no restart.
pub(crate) struct PasswordLookup {
    pub file: PathBuf,
    /// The host, port, database and user, which are a line's first four fields.
    pub key: [String; 4],
}

impl PasswordLookup {
    /// The password of the first line that matches, or else why there is none.
    pub(crate) fn password(&self) -> Result<Vec<u8>, String> {
        let name = self.file.display();
        let unreadable = |error| format!("cannot read {name}: {error}");
        let metadata = self.file.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(format!("{name} is not a plain file"));
        }
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
            return Err(format!("{name} is passed over because others have access; chmod 600 it"));
        }
        let bytes = std::fs::read(&self.file).map_err(unreadable)?;
        (bytes.split(|&byte| byte == b'\n'))
            .find_map(|line| self.password_in(line.strip_suffix(b"\r").unwrap_or(line)))
            .ok_or_else(|| format!("no line of {name} matches"))
    }

    fn password_in(&self, mut line: &[u8]) -> Option<Vec<u8>> {
        for wanted in &self.key {
            let (value, rest) = field(line);
            if !line.starts_with(b"*:") && value != wanted.as_bytes() {
                return None;
            }
            line = rest?;
        }
        Some(field(line).0)
    }
}

/// The first field without its escapes, and what follows its colon if it has one.
fn field(line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let (mut bytes, mut value) = (line.iter(), Vec::new());
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => return (value, Some(bytes.as_slice())),
            b'\\' => value.push(*bytes.next().unwrap_or(byte)),
            _ => value.push(*byte),
        }
    }
    (value, None)
}
