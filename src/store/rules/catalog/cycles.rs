//! Finds the jobs whose chain leads back to them.
//!
//! Following a long chain for each of its firings would cost the square of its length. So a scheduler
//! checks all the chains once after they have changed, and notes on each job that it is in no cycle.

use std::collections::{HashMap, HashSet};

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

/// Whether each node of a graph is on a cycle.
fn in_cycles(edges: &[Vec<usize>]) -> Vec<bool> {
    // A node that nothing leads to is on no cycle, and once it is taken out others may be so too.
    let mut incoming = vec![0_usize; edges.len()];
    edges.iter().flatten().for_each(|&to| incoming[to] += 1);
    let mut free: Vec<usize> = (0..edges.len()).filter(|&node| incoming[node] == 0).collect();
    while let Some(node) = free.pop() {
        for &to in &edges[node] {
            incoming[to] -= 1;
            free.extend((incoming[to] == 0).then_some(to));
        }
    }
    // What is left is on a cycle or after one.
    let returns_to = |start: usize| {
        let (mut seen, mut open) = (HashSet::new(), edges[start].clone());
        while let Some(node) = open.pop() {
            if node == start {
                return true;
            }
            open.extend(seen.insert(node).then(|| &edges[node]).into_iter().flatten());
        }
        false
    };
    (0..edges.len()).map(|node| incoming[node] > 0 && returns_to(node)).collect()
}

#[cfg(test)]
mod tests {
    use super::in_cycles;

    #[test]
    fn only_the_nodes_on_a_cycle_are_in_it() {
        let edges = [vec![1], vec![2], vec![1, 3], vec![], vec![4]];
        assert_eq!(in_cycles(&edges), [false, true, true, false, true]);
    }
}
