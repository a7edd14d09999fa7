//! Stable sorting that all types share. The standard library's adds about 6 kB to the binary for each use.

use std::cmp::Ordering;

pub trait Order<T> {
    fn order(&mut self)
    where
        T: Ord;
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);
    /// Each key is worked out once.
    fn order_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> Order<T> for [T] {
    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }

    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (one, other) in swaps(self.len(), &|a, b| compare(&self[a], &self[b])) {
            self.swap(one, other);
        }
    }

    fn order_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        let keys: Vec<K> = self.iter().map(key).collect();
        for (one, other) in swaps(self.len(), &|a, b| keys[a].cmp(&keys[b])) {
            self.swap(one, other);
        }
    }
}

/// `collect` for a BTreeMap or BTreeSet, whose own would bring in the standard sort.
pub fn ordered<Item, Tree: Default + Extend<Item>>(items: impl IntoIterator<Item = Item>) -> Tree {
    let mut tree = Tree::default();
    tree.extend(items);
    tree
}

/// The swaps that put a list in order. `compare` takes the places that the items have now.
#[inline(never)]
fn swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources: Vec<usize> = (0..length).collect();
    sources.sort_by(|a, b| compare(*a, *b));
    let mut swaps = Vec::new();
    for start in 0..length {
        // Each swap settles one place, and passes the item that began at `start` along its cycle.
        let mut place = start;
        while sources[place] != start {
            let source = std::mem::replace(&mut sources[place], place);
            swaps.push((place, source));
            place = source;
        }
        sources[place] = place;
    }
    swaps
}
