//! Draws each policy's avoidable cost as a bar.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::policy::{Case, Policy, mean_ratio};

const WIDTH: i32 = 720;
const MARGIN: i32 = 20;
const TOP: i32 = 76;
const ROW: i32 = 34;
/// Where the bars start, and the length of the longest.
const LEFT: i32 = 200;
const LONGEST: f64 = 450.0;

const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
const OURS: RGBColor = RGBColor(0x09, 0x69, 0xda);
const RIVAL: RGBColor = RGBColor(0xaf, 0xb8, 0xc1);

/// Writes an SVG file. `source` says what was replayed.
pub fn draw(cases: &[Case<'_>], source: &str, path: &Path) -> Result<()> {
    let policies = [
        Policy::Ours,
        Policy::Gdsf,
        Policy::HalfLife,
        Policy::Lru,
        Policy::QuickCache,
        Policy::Moka,
    ];
    let mut bars: Vec<(Policy, f64)> = policies
        .into_iter()
        .filter_map(|policy| Some((policy, mean_ratio(cases, policy, Policy::Lru)?)))
        .collect();
    bars.sort_by(|a, b| a.1.total_cmp(&b.1));
    fs::write(path, svg(&bars, source)?).with_context(|| format!("cannot write the chart {path:?}"))
}

fn svg(bars: &[(Policy, f64)], source: &str) -> Result<String> {
    let text = |size: u32, side| {
        ("sans-serif", size)
            .into_font()
            .color(&INK)
            .pos(Pos::new(side, VPos::Center))
    };
    let largest = bars.iter().map(|bar| bar.1).fold(1.0, f64::max);
    let height = TOP + ROW * bars.len() as i32 + MARGIN;

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let title = "Avoidable recomputation, relative to LRU (lower is better)";
    area.draw_text(title, &text(23, HPos::Left), (MARGIN, 26))?;
    area.draw_text(source, &text(16, HPos::Left), (MARGIN, 52))?;
    for (row, &(policy, ratio)) in (0..).zip(bars) {
        let middle = TOP + ROW * row + ROW / 2;
        let end = LEFT + (LONGEST * ratio / largest) as i32;
        let colour = if policy == Policy::Ours { OURS } else { RIVAL };
        let name = match policy {
            Policy::HalfLife => "cachey, half_life(1000)",
            other => other.name().trim_matches('`'),
        };
        area.draw_text(name, &text(18, HPos::Right), (LEFT - 10, middle))?;
        area.draw(&Rectangle::new(
            [(LEFT, middle - 11), (end, middle + 11)],
            colour.filled(),
        ))?;
        area.draw_text(
            &format!("{ratio:.2}"),
            &text(18, HPos::Left),
            (end + 8, middle),
        )?;
    }
    area.present()?;
    drop(area);
    Ok(svg)
}
