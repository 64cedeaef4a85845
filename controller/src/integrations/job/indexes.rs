//! The index lists of an Indexed Job, such as `1,3-5,7`. Ranges are never expanded.

/// Counts the distinct indexes below `limit` in the lists. Malformed items are ignored.
pub fn count_below(lists: &[&str], limit: i32) -> i32 {
    let items = lists.iter().flat_map(|list| list.split(','));
    let mut ranges: Vec<(i64, i64)> = items
        .filter_map(|item| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some((
                first.parse::<u32>().ok()?.into(),
                i64::from(last.parse::<u32>().ok()?) + 1,
            ))
        })
        .collect();
    ranges.sort_unstable();
    let (mut count, mut covered) = (0, 0);
    for (start, end) in ranges {
        let (start, end) = (start.max(covered), end.min(limit.into()));
        if start < end {
            count += end - start;
            covered = end;
        }
    }
    count as i32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(&["", ""], 5, 0)]
    #[case(&["1,3-5,7", "0,2"], 10, 7)]
    #[case(&["0-1"], 10, 2)]
    #[case(&["1,3-5,7"], 4, 2)]
    #[case(&["0-999999999"], 1_000_000_000, 1_000_000_000)]
    #[case(&["0-4294967295"], i32::MAX, i32::MAX)]
    #[case(&["x,5-3,-1,2"], 10, 1)]
    fn counts(#[case] lists: &[&str], #[case] limit: i32, #[case] count: i32) {
        assert_eq!(count_below(lists, limit), count);
    }

    proptest! {
        #[test]
        fn agrees_with_expanding_the_ranges(ranges in prop::collection::vec((0..40, 0..40), 0..6), limit in 0..50) {
            let list: Vec<_> = ranges.iter().map(|(first, last)| format!("{first}-{last}")).collect();
            let expanded = (0..limit).filter(|index| ranges.iter().any(|(first, last)| (first..=last).contains(&index)));
            prop_assert_eq!(count_below(&[&list.join(",")], limit) as usize, expanded.count());
        }
    }
}
