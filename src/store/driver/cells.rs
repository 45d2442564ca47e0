//! Reads a row's cells from left to right.
//!
//! SQLite lets any cell hold any type, and a row that cannot be read must hurt only itself. So
//! nothing here fails: the first odd cell is noted as the row's flaw, and a default stands in.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use crate::model::Key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'r> {
    Null,
    Integer(i64),
    Real(f64),
    /// Bytes that should be UTF-8.
    Text(&'r [u8]),
}

/// A driver's row.
pub(super) trait Source {
    fn cell(&self, index: usize) -> Cell<'_>;
    fn column(&self, index: usize) -> &str;
}

pub(crate) struct Cells<'r> {
    row: &'r dyn Source,
    index: usize,
    rest_is_null: bool,
    flaw: Option<String>,
}

impl<'r> Cells<'r> {
    pub(super) fn new(row: &'r dyn Source) -> Self {
        Self { row, index: 0, rest_is_null: false, flaw: None }
    }

    pub(super) fn flaw(&mut self) -> Option<String> {
        self.flaw.take()
    }

    pub(super) fn take_rest_as_null(&mut self) {
        self.rest_is_null = true;
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Cell<'r> {
        if self.rest_is_null {
            return Cell::Null;
        }
        self.index += 1;
        self.row.cell(self.index - 1)
    }

    #[cold]
    fn note(&mut self, problem: impl Display) {
        let column = self.row.column(self.index - 1);
        self.flaw.get_or_insert_with(|| format!("{column} {problem}"));
    }

    /// An empty string counts as `NULL`.
    #[inline]
    pub(super) fn optional_text(&mut self) -> Option<Cow<'r, str>> {
        match self.take() {
            Cell::Null => None,
            value => self.decode(value),
        }
    }

    fn decode(&mut self, value: Cell<'r>) -> Option<Cow<'r, str>> {
        match value {
            Cell::Null | Cell::Text([]) => None,
            Cell::Text(bytes) => Some(match str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => {
                    self.note("is not valid UTF-8");
                    String::from_utf8_lossy(bytes)
                }
            }),
            Cell::Integer(number) => Some(number.to_string().into()),
            Cell::Real(number) => Some(number.to_string().into()),
        }
    }

    pub(crate) fn text(&mut self) -> Cow<'r, str> {
        self.optional_text().unwrap_or_default()
    }

    pub(super) fn string(&mut self) -> String {
        self.text().into_owned()
    }

    pub(super) fn optional_string(&mut self) -> Option<String> {
        self.optional_text().map(Cow::into_owned)
    }

    /// Text that shares `last` if it is the same, and else takes its place.
    pub(super) fn shared(&mut self, last: &mut Arc<str>) -> Arc<str> {
        let value = self.take();
        if value != Cell::Text(last.as_bytes()) {
            *last = self.decode(value).unwrap_or_default().into();
        }
        last.clone()
    }

    /// A group and then a name.
    pub(super) fn key(&mut self) -> Key {
        let group = self.optional_text();
        Key::exact(group.as_deref().unwrap_or(Key::DEFAULT_GROUP), &self.text())
    }

    #[inline]
    pub(super) fn optional_int(&mut self) -> Option<i64> {
        match self.take() {
            Cell::Integer(number) => Some(number),
            Cell::Null | Cell::Text([]) => None,
            Cell::Real(number) => Some(number as i64),
            Cell::Text(_) => {
                self.note("is not a number");
                None
            }
        }
    }

    pub(super) fn int(&mut self) -> i64 {
        self.optional_int().unwrap_or(0)
    }

    pub(super) fn flag(&mut self) -> bool {
        self.int() != 0
    }

    /// A number of a narrower type.
    pub(super) fn optional_number<T: TryFrom<i64>>(&mut self) -> Option<T> {
        let number = self.optional_int()?;
        T::try_from(number).map_err(|_| self.note(format_args!("{number} is out of range"))).ok()
    }

    pub(super) fn number<T: TryFrom<i64> + Default>(&mut self) -> T {
        self.optional_number().unwrap_or_default()
    }

    pub(super) fn keyword<T: FromStr<Err: Display>>(&mut self) -> Option<T> {
        self.optional_text()?
            .parse()
            .map_err(|error| self.note(format_args!("is wrong: {error}")))
            .ok()
    }
}
