//! Guesses which kernels a program will create next, so that spare cores can compile them ahead.
//!
//! A small program that begins with its first kernel, or has created two, usually goes on to all of them in some order. A
//! large one may be a library, of which few kernels run. There only a series in the order of the source is continued.

/// The most kernels of a small program.
const SMALL_PROGRAM: usize = 8;

/// The most kernels of a large program that are compiled ahead at a time.
const MAX_AHEAD: usize = 8;

/// The kernels to compile ahead, now that the one with this `index` among `count` has been created.
pub(super) fn next_kernels(
    count: usize,
    index: usize,
    spare_cores: usize,
    is_created: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let later = index + 1..count;
    if spare_cores == 0 {
        Vec::new()
    } else if count <= SMALL_PROGRAM {
        let others = (0..count).filter(|&kernel| kernel != index && is_created(kernel)).count();
        let ahead = if index == 0 || others > 0 { others.max(spare_cores) } else { 0 };
        later.chain(0..index).filter(|&kernel| !is_created(kernel)).take(ahead).collect()
    } else {
        let series = (0..index).rev().take(MAX_AHEAD).take_while(|&kernel| is_created(kernel)).count();
        later.take(series).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(count: usize, created: &[usize]) -> Vec<usize> {
        next_kernels(count, created[created.len() - 1], 1, |kernel| created.contains(&kernel))
    }

    #[test]
    fn a_small_program_gets_kernels_ahead_once_it_has_created_its_first_or_any_two() {
        assert_eq!(after(1, &[0]), []);
        assert_eq!(after(5, &[0]), [1]);
        assert_eq!(after(5, &[2]), []);
        assert_eq!(after(5, &[2, 0, 3]), [4, 1]);
    }

    #[test]
    fn a_small_program_gets_a_kernel_ahead_for_each_spare_core() {
        let first_of = |count, spare_cores| next_kernels(count, 0, spare_cores, |kernel| kernel == 0);
        assert_eq!(first_of(5, 0), []);
        assert_eq!(first_of(5, 3), [1, 2, 3]);
        assert_eq!(first_of(5, 8), [1, 2, 3, 4]);
        assert_eq!(first_of(40, 8), []);
    }

    #[test]
    fn a_library_gets_kernels_ahead_only_while_they_are_created_in_order() {
        assert_eq!(after(40, &[0]), []);
        assert_eq!(after(40, &[7, 3, 20]), []);
        assert_eq!(after(40, &[5, 6, 7]), [8, 9]);
        assert_eq!(after(40, &Vec::from_iter(0..20)), Vec::from_iter(20..20 + MAX_AHEAD));
    }
}
