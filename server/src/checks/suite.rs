//! Lists the tests of some scripts, each under a hash of all the code that it can reach.
//!
//! A closure's hash is made from those of the closures that it holds, so scripts that many tests share are hashed once.
//! Scripts that link one another in a ring have one closure.

use std::collections::{BTreeSet, HashMap};

use argot_migrations::current::Hash;
use argot_vm::{COMPILER_FINGERPRINT, ScriptPath};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::error::{Error, Result};
use crate::units::Units;
use crate::view::{Script, View};

pub struct Test {
    pub script: ScriptPath,
    pub name: String,
    /// Of the test's name and script, and of that script's closure.
    pub hash: Hash,
}

/// In the order of the keys, which must differ, and then of the source.
pub fn tests_of(units: &Units, view: &View, keys: Vec<String>) -> Result<Vec<Test>> {
    let count = keys.len();
    let graph = link_graph(units, view, keys)?;
    let (closures, mut tests) = (closure_hashes(&graph), Vec::new());
    for ((script, _), closure) in graph.node_weights().zip(closures).take(count) {
        let Some(script) = script else { continue };
        let path = ScriptPath::parse(&script.path.spelled).map_err(|error| Error::Damaged(error.to_string()))?;
        tests.extend(units.interface(script)?.tests().map(|test| Test {
            hash: Hash::of(&[&closure.0, path.key().as_bytes(), b"\0", test.key.as_bytes()].concat()),
            script: path.clone(),
            name: test.name.clone(),
        }));
    }
    Ok(tests)
}

/// Each script, with a hash of its path and code. The first are those that were asked for.
type Graph = DiGraph<(Option<Script>, [u8; 32]), ()>;

fn link_graph(units: &Units, view: &View, mut keys: Vec<String>) -> Result<Graph> {
    let mut positions: HashMap<_, _> = keys.iter().cloned().zip(0u32..).collect();
    let (mut graph, mut edges) = (Graph::new(), Vec::new());
    while let Some(key) = keys.get(graph.node_count()) {
        let script = view.find(&units.store.index, key)?;
        let mut identity = blake3::Hasher::new();
        // This also stands for the scripts of `std/`.
        identity.update(COMPILER_FINGERPRINT.as_bytes());
        let unit = match script.as_ref().map(|script| units.get(script)).transpose() {
            // A test that comes to need this script gets no result.
            Err(Error::Broken(_)) => None,
            unit => unit?,
        };
        if let Some((script, unit)) = script.as_ref().zip(unit) {
            identity.update(&script.source.0).update(&unit.summary.hash.0).update(script.path.spelled.as_bytes());
            for link in &unit.summary.links {
                let target = positions.entry(link.clone()).or_insert_with(|| {
                    keys.push(link.clone());
                    keys.len() as u32 - 1
                });
                edges.push((graph.node_count() as u32, *target));
            }
        }
        graph.add_node((script, identity.finalize().into()));
    }
    graph.extend_with_edges(edges);
    Ok(graph)
}

fn closure_hashes(graph: &Graph) -> Vec<Hash> {
    let mut hashes = vec![Hash([0; 32]); graph.node_count()];
    // A ring comes after all that it links. Its own members still have the hash zero.
    for ring in kosaraju_scc(graph) {
        let linked = |member: &NodeIndex| graph.neighbors(*member).map(|target| hashes[target.index()].0);
        let parts: BTreeSet<_> = ring.iter().flat_map(linked).chain(ring.iter().map(|it| graph[*it].1)).collect();
        let hash = Hash::of(Vec::from_iter(parts).as_flattened());
        ring.iter().for_each(|member| hashes[member.index()] = hash);
    }
    hashes
}
