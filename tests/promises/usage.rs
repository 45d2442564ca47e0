//! How much of a queue's limits some runs have used.

/// The most that were going at once, given when each began and ended.
pub fn most_at_once(runs: &[(i64, i64)]) -> usize {
    let going_at =
        |time| runs.iter().filter(|&&(began, ended)| began <= time && time < ended).count();
    runs.iter().map(|&(began, _)| going_at(began)).max().unwrap_or(0)
}

/// The most starts in any window of this length.
pub fn most_in_window(starts: &[i64], length: i64) -> usize {
    most_at_once(&Vec::from_iter(starts.iter().map(|&start| (start, start + length))))
}
