//! Graphs of stages that do next to nothing, run by cachey and by Dask.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use cachey::{Cache, Task, memoize};

use crate::measure::nanos_per;

static CACHE: Cache = Cache::new(1 << 30);

#[memoize(lazy, cache = CACHE)]
fn stage(position: u32, inputs: Vec<Task<u32>>) -> u32 {
    let values = inputs.iter().map(|input| *input.get());
    values.fold(position, u32::wrapping_add)
}

/// In nanoseconds.
pub struct PerStage {
    pub get: f64,
    /// With building, which makes the fingerprints, and dropping.
    pub whole: f64,
}

/// For each stage, the positions of its inputs. The last stage needs all the others.
pub struct Graph(Vec<Vec<usize>>);

impl Graph {
    pub fn chain(stages: usize) -> Self {
        let before = |position: usize| position.checked_sub(1).into_iter().collect();
        Self((0..stages).map(before).collect())
    }

    /// Leaves, merged two at a time.
    pub fn tree(leaves: usize) -> Self {
        let merges = (0..leaves - 1).map(|merge| vec![2 * merge, 2 * merge + 1]);
        Self((0..leaves).map(|_| Vec::new()).chain(merges).collect())
    }

    pub fn diamonds(count: usize) -> Self {
        let diamond = |base: usize| [vec![base], vec![base], vec![base + 1, base + 2]];
        let stacked = (0..count).flat_map(|index| diamond(3 * index));
        Self([Vec::new()].into_iter().chain(stacked).collect())
    }

    pub fn stages(&self) -> usize {
        self.0.len()
    }

    fn expected(&self) -> u32 {
        let mut values = Vec::new();
        for (position, inputs) in (0..).zip(&self.0) {
            let inputs = inputs.iter().map(|&at| values[at]);
            values.push(inputs.fold(position, u32::wrapping_add));
        }
        values[values.len() - 1]
    }

    /// Builds the graph, runs it with an empty cache, and drops it.
    pub fn run(&self) -> Result<PerStage> {
        CACHE.clear();
        let (mut value, mut get) = (0, 0.0);
        let whole = nanos_per(self.stages(), || {
            let mut tasks: Vec<Task<u32>> = Vec::with_capacity(self.stages());
            for (position, inputs) in (0..).zip(&self.0) {
                let inputs = inputs.iter().map(|&at| tasks[at].clone()).collect();
                tasks.push(stage(position, inputs));
            }
            get = nanos_per(self.stages(), || value = *tasks[tasks.len() - 1].get());
        });
        ensure!(value == self.expected(), "the result is wrong");
        let kept = CACHE.stats().entries;
        ensure!(kept == self.stages() as u64, "the cache kept {kept} stages");
        Ok(PerStage { get, whole })
    }
}

/// One Python for all rounds, so that its imports and thread pool are not timed.
pub struct Dask {
    python: Child,
    answers: BufReader<ChildStdout>,
    pub name: String,
}

impl Dask {
    pub fn start(python: &Path) -> Result<Self> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/pipeline/dask_threaded.py");
        let mut child = Command::new(python)
            .arg(script)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {python:?}"))?;
        let answers = BufReader::new(child.stdout.take().context("Python has no output")?);
        let mut dask = Self {
            python: child,
            answers,
            name: String::new(),
        };
        dask.run(&Graph::tree(64))
            .context("the Dask script failed: run `pip install dask cachey`, or pass --python")?;
        Ok(dask)
    }

    /// Nanoseconds for each stage to run the graph with an empty cache. Building it is not timed.
    pub fn run(&mut self, graph: &Graph) -> Result<f64> {
        let words = |inputs: &Vec<usize>| inputs.iter().map(|at| format!("{at} ")).collect();
        let stages: Vec<String> = graph.0.iter().map(words).collect();
        let requests = self.python.stdin.as_mut().context("Python has no input")?;
        requests.write_all((stages.join(";") + "\n").as_bytes())?;

        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        let [nanos, value, version] = answer.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("Python gave no answer");
        };
        ensure!(
            value.parse() == Ok(graph.expected()),
            "Dask's result is wrong"
        );
        self.name = format!("Dask {version}, threaded, with its cache");
        Ok(nanos.parse::<f64>()? / graph.stages() as f64)
    }
}

impl Drop for Dask {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.python.wait();
    }
}
