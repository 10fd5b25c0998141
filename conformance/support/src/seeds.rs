//! The seeds of the random tests, in any crate.

use std::env;
use std::ops::Range;

/// The `usual` seeds, or those of `OCHRE_TEST_SEEDS`, which is `END` or `FIRST..END`.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    env::var("OCHRE_TEST_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").unwrap_or(("0", &text));
        let [first, end] = [first, end].map(|seed| seed.parse().expect("END or FIRST..END"));
        first..end
    })
}
