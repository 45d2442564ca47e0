//! A set of numbers, kept as ranges.

/// Inclusive ranges. They are sorted, and no two overlap or touch.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranges(Vec<(i64, i64)>);

impl Ranges {
    pub fn merged(mut ranges: Vec<(i64, i64)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1 + 1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
        Self(ranges)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The ranges that end at `value` or later.
    pub fn reaching(&self, value: i64) -> &[(i64, i64)] {
        &self.0[self.0.partition_point(|(_, last)| *last < value)..]
    }

    /// The end of the range that holds `value`.
    pub fn end_of(&self, value: i64) -> Option<i64> {
        let (first, last) = self.reaching(value).first()?;
        (*first <= value).then_some(*last)
    }

    pub fn contains(&self, value: i64) -> bool {
        self.end_of(value).is_some()
    }
}
