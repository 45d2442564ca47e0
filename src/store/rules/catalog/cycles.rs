//! Finds the jobs whose chain leads back to them.
//!
//! Following a long chain for each of its firings would cost the square of its length. So a scheduler
//! checks all the chains once after they have changed, and notes on each job that it is in no cycle.

use std::collections::HashMap;

use super::lookup;
use crate::Result;
use crate::model::Key;
use crate::store::driver::chains::Chain;
use crate::store::driver::follow_ups::{FollowUp, FollowUpKind};
use crate::store::rules::budget::IDS_PER_STEP;
use crate::store::rules::txn::Txn;

/// Notes the verdict on every job that has a chain. Returns those that are newly found to be in a cycle.
pub(crate) fn save_verdicts(txn: &mut Txn<'_>) -> Result<Vec<Key>> {
    txn.forget();
    let chains = txn.tx.chains(None)?;
    let cyclic = in_cycles(&edges(txn, &chains)?);
    let mut newly_cyclic = Vec::new();
    let mut changed =
        chains.into_iter().zip(cyclic).filter(|(chain, is_cyclic)| chain.is_acyclic == *is_cyclic);
    for (chain, is_cyclic) in changed.by_ref().take(IDS_PER_STEP) {
        txn.tx.save_verdict(&chain, !is_cyclic)?;
        newly_cyclic.extend(is_cyclic.then_some(chain.job));
    }
    if changed.next().is_some() {
        txn.tx.insert_follow_up(&FollowUp::new(FollowUpKind::Chains, txn.now))?;
    }
    txn.forget();
    Ok(newly_cyclic)
}

/// For each job, the places in `chains` of the jobs that it chains to. One with no chain leads nowhere.
fn edges(txn: &mut Txn<'_>, chains: &[Chain]) -> Result<Vec<Vec<usize>>> {
    let places: HashMap<&Key, usize> = chains.iter().map(|chain| &chain.job).zip(0..).collect();
    let mut edges = vec![Vec::new(); chains.len()];
    for (chain, targets) in chains.iter().zip(&mut edges) {
        for named in &chain.targets {
            match places.get(named) {
                Some(&place) => targets.push(place),
                None => targets.extend(places.get(&lookup::chained_job(txn, named, &chain.job)?)),
            }
        }
    }
    Ok(edges)
}

/// Whether each node of a graph is on a cycle. This is Kosaraju's search for the sets of nodes that all
/// lead to each other, which takes each edge twice.
fn in_cycles(edges: &[Vec<usize>]) -> Vec<bool> {
    let mut sources = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| sources[to].push(from));
    }
    let mut set_of = vec![None; edges.len()];
    for root in in_order_of_finishing(edges).into_iter().rev() {
        let mut open = vec![root];
        while let Some(node) = open.pop() {
            if set_of[node].is_none() {
                set_of[node] = Some(root);
                open.extend(&sources[node]);
            }
        }
    }
    let stays_in_its_set = |node: usize| edges[node].iter().any(|&to| set_of[to] == set_of[node]);
    (0..edges.len()).map(stays_in_its_set).collect()
}

/// The nodes in the order that a depth-first search leaves them.
fn in_order_of_finishing(edges: &[Vec<usize>]) -> Vec<usize> {
    let (mut is_seen, mut order) = (vec![false; edges.len()], Vec::new());
    let mut is_new = |node: usize| !std::mem::replace(&mut is_seen[node], true);
    for root in 0..edges.len() {
        let mut path = Vec::from_iter(is_new(root).then(|| (root, edges[root].iter())));
        while let Some((node, targets)) = path.last_mut() {
            match targets.find(|&&to| is_new(to)) {
                Some(&to) => path.push((to, edges[to].iter())),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::in_cycles;

    #[test]
    fn only_the_nodes_on_a_cycle_are_in_it() {
        let edges = [vec![1], vec![2], vec![1, 3], vec![], vec![4]];
        assert_eq!(in_cycles(&edges), [false, true, true, false, true]);
        let between_two_cycles = [vec![0, 1], vec![2], vec![3], vec![2]];
        assert_eq!(in_cycles(&between_two_cycles), [true, false, true, true]);
    }

    #[test]
    fn a_very_long_cycle_is_followed_only_once() {
        let edges: Vec<_> = (1..=200_000).map(|next| vec![next % 200_000]).collect();
        assert!(in_cycles(&edges).into_iter().all(|is_in_cycle| is_in_cycle));
    }
}
