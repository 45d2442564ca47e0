//! Text that has been through a word processor or a chat program.

const DASHES: [char; 7] = ['\u{2010}', '\u{2011}', '\u{2012}', '–', '—', '\u{2015}', '−'];
const QUOTES: [char; 10] = ['"', '\'', '‘', '’', '‚', '“', '”', '„', '«', '»'];

/// The text as a keyboard would have typed it: plain hyphens, single spaces, and no quotes around it.
///
/// # Errors
/// If it has a quote at one end only. A shell splits a value in curly quotes at its spaces, and the
/// first piece alone may be valid and mean something else.
pub(super) fn plain(text: &str) -> Result<String, String> {
    let text = text.trim();
    if text.starts_with(QUOTES) != text.ends_with(QUOTES) {
        return Err("it has a quote at one end only; a shell needs straight quotes".into());
    }
    let words: Vec<&str> = text.trim_matches(QUOTES).split_whitespace().collect();
    Ok(words.join(" ").replace(DASHES, "-"))
}
