//! Listings: a table that fits the terminal, or a JSON array, written a page at a time.

use anstyle::Style;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{BOLD, Out, PLAIN, harmless, to_json};
use crate::failure::Result;

/// The number of spaces between two columns.
const GAP: usize = 2;
/// No column is cut to less than this.
const NARROWEST: usize = 16;
/// Columns that may be left out go before another column is cut to less than this.
const READABLE: usize = NARROWEST + 8;
/// How many rows are in memory at once.
const PAGE: usize = 1000;

/// What a column does on a terminal that is too narrow.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Keep,
    Cut,
    /// It is left out, the rightmost first, if cutting the others is not enough.
    Drop,
}

pub type Column = (&'static str, Fit);

pub struct Cell(String, Style);

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        Self::styled(text, PLAIN)
    }

    pub fn styled(text: impl ToString, style: Style) -> Self {
        Self(harmless(&text.to_string()), style)
    }

    pub fn optional(text: Option<impl ToString>) -> Self {
        text.map_or_else(|| Self::new("-"), Self::new)
    }
}

/// Prints rows under a heading. The first rows decide the widths.
pub struct Table {
    columns: &'static [Column],
    /// The width of each column, which is zero for a column that is left out.
    widths: Vec<usize>,
}

impl Table {
    pub fn new(columns: &'static [Column]) -> Self {
        Self { columns, widths: Vec::new() }
    }

    pub fn print(&mut self, out: &mut Out, rows: &[Vec<Cell>]) -> Result {
        if self.widths.is_empty() && !rows.is_empty() {
            let widest = |(at, (title, _)): (usize, &Column)| {
                let widest =
                    rows.iter().filter_map(|row| row.get(at)).map(|cell| cell.0.width()).max();
                widest.filter(|&width| width > 0).map_or(0, |width| width.max(title.len()))
            };
            self.widths = self.columns.iter().enumerate().map(widest).collect();
            if let Some(room) = out.width {
                self.fit(room);
            }
            let titles: Vec<_> = (self.columns.iter().zip(&self.widths))
                .map(|((title, _), &width)| Cell::styled(if width > 0 { title } else { "" }, BOLD))
                .collect();
            self.print_row(out, &titles)?;
        }
        rows.iter().try_for_each(|row| self.print_row(out, row))
    }

    fn fit(&mut self, room: usize) {
        let total = |widths: &[usize]| -> usize {
            widths.iter().filter(|&&width| width > 0).map(|width| width + GAP).sum()
        };
        let columns = self.columns;
        let with = move |fit| (0..columns.len()).filter(move |&at| columns[at].1 == fit);
        for at in with(Fit::Drop).rev() {
            let mut least = self.widths.clone();
            with(Fit::Cut).for_each(|at| least[at] = least[at].min(READABLE));
            if total(&least) > room + GAP {
                self.widths[at] = 0;
            }
        }
        while total(&self.widths) > room + GAP
            && let Some(at) = with(Fit::Cut).max_by_key(|&at| self.widths[at])
            && self.widths[at] > NARROWEST
        {
            self.widths[at] -= 1;
        }
        // A last column with no room left would wrap every line.
        if total(&self.widths) > room + GAP
            && let Some(last) = self.widths.last_mut()
        {
            *last = 0;
        }
    }

    fn print_row(&self, out: &mut Out, row: &[Cell]) -> Result {
        let (mut line, mut padding) = (String::new(), 0);
        for ((Cell(text, style), &width), (_, fit)) in
            row.iter().zip(&self.widths).zip(self.columns)
        {
            if width == 0 && (out.width.is_some() || text.is_empty()) {
                continue;
            }
            let cut = (out.width.is_some() && *fit == Fit::Cut).then(|| cut(text, width));
            let text = cut.as_ref().unwrap_or(text);
            if !text.is_empty() {
                line += &format!("{:padding$}{style}{text}{style:#}", "");
                padding = 0;
            }
            padding = (padding + width.saturating_sub(text.width()) + GAP).min(u16::MAX.into());
        }
        line.push('\n');
        out.raw(line.as_bytes())
    }
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// How many items a listing may print.
#[derive(Clone, Copy)]
pub enum Limit {
    All,
    AtMost(usize),
}

impl Limit {
    /// Reads the value of `--limit`, where 0 asks for everything.
    pub fn from_option(count: usize) -> Self {
        if count == 0 { Self::All } else { Self::AtMost(count) }
    }
}

/// How a listing ended.
pub enum Listed<T> {
    Nothing,
    Everything,
    /// The limit was reached at this item, and more follow.
    UpTo(T),
}

impl<T> Listed<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Listed<U> {
        match self {
            Self::Nothing => Listed::Nothing,
            Self::Everything => Listed::Everything,
            Self::UpTo(last) => Listed::UpTo(convert(last)),
        }
    }
}

/// Prints up to `limit` items. `fetch` is given the last item so far and how
/// many to get; `print` shows a page as text.
pub fn list<T: Serialize>(
    out: &mut Out,
    limit: Limit,
    mut fetch: impl FnMut(Option<&T>, usize) -> quartzite::Result<Vec<T>>,
    mut print: impl FnMut(&mut Out, &[T]) -> Result,
) -> Result<Listed<T>> {
    let mut left = match limit {
        Limit::All => usize::MAX,
        Limit::AtMost(count) => count,
    };
    let mut last = None;
    let mut opening = "[";
    let has_more = loop {
        let wanted = left.min(PAGE);
        let mut page = fetch(last.as_ref(), wanted + 1)?;
        let has_more = page.len() > wanted;
        page.truncate(wanted);
        if out.is_json() {
            for item in &page {
                out.raw(format!("{opening}\n{}", to_json(item)?).as_bytes())?;
                opening = ",";
            }
        } else {
            print(out, &page)?;
        }
        left -= page.len();
        last = page.pop().or(last);
        if !has_more || left == 0 {
            break has_more;
        }
    };
    if out.is_json() {
        out.raw(if last.is_some() { b"\n]\n" } else { b"[]\n" })?;
    }
    Ok(match last {
        None => Listed::Nothing,
        Some(last) if has_more => Listed::UpTo(last),
        Some(_) => Listed::Everything,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_terminal_loses_optional_columns_and_then_long_text() {
        let fitted = |room| {
            let columns = &[("A", Fit::Cut), ("B", Fit::Keep), ("C", Fit::Drop), ("D", Fit::Cut)];
            let mut table = Table { columns, widths: vec![20, 10, 10, 50] };
            table.fit(room);
            table.widths
        };
        assert_eq!(fitted(96), [20, 10, 10, 50]);
        assert_eq!(fitted(80), [20, 10, 10, 34]);
        assert_eq!(fitted(60), [20, 10, 0, 26]);
        assert_eq!(fitted(30), [16, 10, 0, 0]);
        assert_eq!(cut("日本語の名前", 8), "日本語…");
    }
}
