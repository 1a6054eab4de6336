//! The order in which `toYaml` writes keys: `_x`, `B`, `a2`, `a10`.

/// Sorts entries by key. The order has cycles (`a1b`, `a2`, `a10`), on which the standard sort may panic, so this is an
/// insertion sort. Sorting by bytes first makes the result repeatable and leaves little to move.
pub(super) fn sort<V>(entries: &mut [(&str, V)]) {
    entries.sort_unstable_by_key(|entry| entry.0);
    for next in 1..entries.len() {
        let key = entries[next].0;
        if precedes(key, entries[next - 1].0) {
            let place = entries[..next].partition_point(|entry| !precedes(key, entry.0));
            entries[place..=next].rotate_right(1);
        }
    }
}

fn precedes(left: &str, right: &str) -> bool {
    let Some(((at, a), b)) = left.char_indices().zip(right.chars()).find(|((_, a), b)| a != b) else {
        return left.len() < right.len();
    };
    match (a.is_alphabetic(), b.is_alphabetic()) {
        (true, true) => a < b,
        (false, false) => {
            let start = left[..at].trim_end_matches(|c: char| c.is_ascii_digit()).len();
            (number_rank(&left[start..]), a) < (number_rank(&right[start..]), b)
        }
        (_, right_is_letter) => right_is_letter,
    }
}

/// Orders the digits at the start by value, and then by how many they are.
fn number_rank(text: &str) -> (usize, &str, usize) {
    let digits = &text[..text.bytes().take_while(u8::is_ascii_digit).count()];
    let significant = digits.trim_start_matches('0');
    (significant.len(), significant, digits.len())
}
