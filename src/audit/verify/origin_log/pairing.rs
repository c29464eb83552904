//! Pairs lines with sends that are alike but for their times.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Send(usize),
    Line(usize),
}

/// For each line, the position of its send. The nearest pair is taken first, and so on until one
/// side runs out. That pair is always two neighbours in time, so only neighbours are compared.
pub(super) fn nearest(lines: &[i64], sends: &[i64]) -> Vec<Option<usize>> {
    let mut free = BTreeSet::new();
    free.extend((0..lines.len()).map(|at| (lines[at], Side::Line(at))));
    free.extend((0..sends.len()).map(|at| (sends[at], Side::Send(at))));
    let gap = |a: &(i64, Side), b: &(i64, Side)| Reverse((a.0.abs_diff(b.0), *a, *b));
    let neighbours = free.iter().zip(free.iter().skip(1));
    let mut gaps: BinaryHeap<_> = neighbours.map(|(a, b)| gap(a, b)).collect();
    let mut paired = vec![None; lines.len()];
    while let Some(Reverse((_, a, b))) = gaps.pop() {
        if let (Side::Line(line), Side::Send(send)) | (Side::Send(send), Side::Line(line)) =
            (a.1, b.1)
            && free.contains(&a)
            && free.contains(&b)
        {
            paired[line] = Some(send);
            free.remove(&a);
            free.remove(&b);
            let around = free.range(..a).next_back().zip(free.range(b..).next());
            gaps.extend(around.map(|(before, after)| gap(before, after)));
        }
    }
    paired
}
