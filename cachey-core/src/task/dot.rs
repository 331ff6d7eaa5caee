//! The graph in Graphviz's language.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::node::Node;

/// Nodes are numbered as they are met, so a graph always gives the same text.
pub(super) fn draw(last: &Node) -> String {
    let (mut text, mut edges) = (String::from("digraph {\n"), String::new());
    let mut nodes = vec![last];
    let mut numbers = HashMap::from([(last.fingerprint, 0)]);
    let mut number = 0;
    while let Some(&node) = nodes.get(number) {
        let (state, looks) = match node.stage() {
            None => ("source", "shape=ellipse"),
            Some(stage) if stage.is_cached() => ("cached", "shape=box, style=filled"),
            Some(_) => ("not cached", "shape=box"),
        };
        let name = escape(node.name());
        let _ = writeln!(text, "    n{number} [label=\"{name}\\n{state}\", {looks}];");
        let mut drawn = HashSet::new();
        for input in node.inputs() {
            let from = *numbers.entry(input.fingerprint).or_insert_with(|| {
                nodes.push(input);
                nodes.len() - 1
            });
            if drawn.insert(from) {
                let _ = writeln!(edges, "    n{from} -> n{number};");
            }
        }
        number += 1;
    }
    text + &edges + "}\n"
}

/// In a quoted label, Graphviz acts on backslashes and on HTML's entities.
fn escape(name: &str) -> String {
    let mut label = String::with_capacity(name.len());
    for character in name.chars() {
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label.push_str("&amp;"),
            _ => label.push(character),
        }
    }
    label
}
