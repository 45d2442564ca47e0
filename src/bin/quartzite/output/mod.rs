//! Standard output, as text or JSON. Whatever a row or a program has written is shown as text.

pub mod log;
pub mod pauses;
pub mod runs;
pub mod table;
pub mod waiting;
pub mod words;

use std::fmt::Display;
use std::io::{BufWriter, Stdout, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use quartzite::{Outcome, TriggerState};
use serde::Serialize;

use crate::failure::Result;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const HELD: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

/// The command's standard output. Colours are removed unless it is a terminal.
pub struct Out {
    stream: BufWriter<AutoStream<Stdout>>,
    format: Format,
    /// The terminal's width, if it is one.
    width: Option<usize>,
}

impl Out {
    pub fn new(format: Format) -> Self {
        let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok();
        let width = size.map(|size| usize::from(size.ws_col)).filter(|&width| width > 0);
        Self { stream: BufWriter::new(anstream::stdout()), format, width }
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    pub fn line(&mut self, text: impl Display) -> Result {
        self.styled(PLAIN, text)
    }

    pub fn styled(&mut self, style: Style, text: impl Display) -> Result {
        Ok(writeln!(self.stream, "{style}{}{style:#}", harmless(&text.to_string()))?)
    }

    /// A label and its value, aligned with the other fields.
    pub fn field(&mut self, label: &str, value: impl Display) -> Result {
        self.styled_field(label, PLAIN, value)
    }

    /// Prints those of the fields that have a value.
    pub fn fields<const N: usize>(&mut self, fields: [(&str, Option<String>); N]) -> Result {
        let mut given = fields.into_iter().filter_map(|(label, value)| Some((label, value?)));
        given.try_for_each(|(label, value)| self.field(label, value))
    }

    pub fn styled_field(&mut self, label: &str, style: Style, value: impl Display) -> Result {
        let value = harmless(&value.to_string());
        Ok(writeln!(self.stream, "  {DIM}{label:<12}{DIM:#} {style}{value}{style:#}")?)
    }

    /// Text of many lines. It is indented, so that none of it can pass for the command's own.
    pub fn block(&mut self, text: &str) -> Result {
        text.lines()
            .try_for_each(|line| self.line(format_args!("    {}", line.replace('\t', "    "))))
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result {
        Ok(writeln!(self.stream, "{}", to_json(value)?)?)
    }

    /// The answer of a command that has one sentence to say.
    pub fn report(&mut self, text: impl Display, json: &impl Serialize) -> Result {
        if self.is_json() { self.json(json) } else { self.line(text) }
    }

    /// A remark that is no part of the answer, on standard error, after what has been printed.
    pub fn note(&mut self, text: impl Display) -> Result {
        self.flush()?;
        writeln!(std::io::stderr(), "{}", harmless(&text.to_string())).ok();
        Ok(())
    }

    pub fn raw(&mut self, bytes: &[u8]) -> Result {
        Ok(self.stream.write_all(bytes)?)
    }

    pub fn flush(&mut self) -> Result {
        Ok(self.stream.flush()?)
    }
}

/// Whether a character could steer a terminal, break a line or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with every unsafe character spelt out.
pub fn harmless(text: &str) -> String {
    escape(text, |character| character.escape_default().collect())
}

/// One line of JSON. The characters that JSON allows raw but a terminal obeys are escaped too.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    let json =
        serde_json::to_string(value).map_err(|error| format!("cannot write JSON: {error}"))?;
    Ok(escape(&json, |character| format!("\\u{:04x}", u32::from(character))))
}

fn escape(text: &str, spell: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) { safe.push_str(&spell(character)) } else { safe.push(character) }
    }
    safe
}

pub fn state_style(state: TriggerState) -> Style {
    match state {
        TriggerState::Waiting | TriggerState::Acquired => GOOD,
        TriggerState::Error => BAD,
        TriggerState::Complete => DIM,
        _ => HELD,
    }
}

pub fn outcome_style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Succeeded => GOOD,
        Outcome::Pending | Outcome::Running => BOLD,
        _ if outcome.is_failure() => BAD,
        _ => HELD,
    }
}
