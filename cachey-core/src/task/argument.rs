//! What a call learns of the tasks in its key.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::terms::{Outline, StageOutline};

use super::cutoff::{Replacements, fingerprint_with};
use super::link::Link;
use super::node::{Node, tasks_in};
use crate::key::{Fingerprint, Key, TaskArgument, TaskId};

/// How far back an outline looks.
const MAX_NODES: usize = 512;

impl TaskArgument for Link<Node> {
    fn add_readable(&self, tasks: &mut Vec<TaskId>) {
        if self.stage().is_some() {
            return tasks.push(self.id());
        }
        let (mut seen, mut pending) = (HashSet::new(), vec![&**self]);
        while let Some(node) = pending.pop() {
            if node.has_inputs() && seen.insert(node.id()) {
                tasks.push(node.id());
                pending.extend(
                    node.stage()
                        .is_none()
                        .then(|| node.inputs())
                        .into_iter()
                        .flatten(),
                );
            }
        }
    }

    fn outline_stages(&self, key: &Key, outline: &mut Outline) {
        add_stages(key, outline);
    }

    fn earlier_fingerprint(&self, key: &Key) -> Option<Fingerprint> {
        let mut earlier = Replacements::default();
        for node in tasks_in(key) {
            if let Some(stage) = node.stage() {
                earlier.insert(node.fingerprint.0, stage.earlier_fingerprint?);
            }
        }
        match earlier.is_empty() {
            true => Some(key.fingerprint()),
            false => fingerprint_with(key, &earlier),
        }
    }
}

/// Adds the stages behind `key`, nearest first, and their files.
fn add_stages(key: &Key, outline: &mut Outline) {
    let (mut seen, mut places) = (HashSet::new(), HashMap::new());
    // Each with the place of the stage that reads it.
    let mut pending: VecDeque<(&Node, Option<usize>)> =
        tasks_in(key).map(|node| (node, None)).collect();
    while let Some((node, reader)) = pending.pop_front().filter(|_| seen.len() < MAX_NODES) {
        let is_new = seen.insert(node.fingerprint);
        let place = node.stage().map(|stage| {
            let place = *places.entry(node.name()).or_insert(outline.stages.len());
            if place == outline.stages.len() {
                outline.stages.push(StageOutline {
                    name: node.name().to_owned(),
                    code: u64::from_le_bytes(stage.function.version().prefix()),
                    calls: 0,
                    inputs: Vec::new(),
                });
            }
            if is_new {
                let calls = &mut outline.stages[place].calls;
                *calls = calls.wrapping_add(u64::from_le_bytes(node.fingerprint.prefix()));
            }
            let inputs = reader.map(|reader| &mut outline.stages[reader].inputs);
            if let Some(inputs) = inputs.filter(|inputs| !inputs.contains(&place)) {
                inputs.push(place);
            }
            place
        });
        if is_new {
            node.key().inspect(|key| key.outline_files(outline));
            pending.extend(node.inputs().map(|input| (input, place.or(reader))));
        }
    }
}
