//! Draws races as bars, in SVG.

use std::fmt::Write as _;

use relayout_bench::Results;

use crate::contenders::{CHECKED, PEERS, UNCHECKED};

/// A title, and a value with its label for each contender. Less is better.
pub struct Panel {
    pub title: String,
    pub bars: Vec<(String, f64, String)>,
}

impl Panel {
    pub fn of_times(results: &Results) -> Panel {
        let is_shown =
            |name: &str| [CHECKED, UNCHECKED].contains(&name) || PEERS.iter().any(|peer| name.starts_with(peer));
        let rows = results.rows.iter().filter(|(name, ..)| is_shown(name));
        let bars = rows.map(|(name, seconds, _)| (name.clone(), *seconds, format!("{:.1} ms", seconds * 1e3)));
        Panel { title: results.title.replace('`', ""), bars: bars.collect() }
    }
}

/// Two panels to a row. A bar is cut, and says so, past four times the median of its panel.
pub fn draw(panels: &[Panel]) -> String {
    const WIDTH: usize = 450;
    const HEIGHT: usize = 165;
    let (width, height) = (2 * WIDTH, panels.len().div_ceil(2) * HEIGHT);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"12\">\n<rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n"
    );
    for (index, panel) in panels.iter().enumerate() {
        let (x, y) = (index % 2 * WIDTH + 10, index / 2 * HEIGHT + 22);
        let mut values = Vec::from_iter(panel.bars.iter().map(|bar| bar.1));
        values.sort_by(f64::total_cmp);
        let full = values[values.len() - 1].min(4.0 * values[values.len() / 2]);
        writeln!(svg, "<text x=\"{x}\" y=\"{y}\" font-weight=\"bold\">{}</text>", panel.title).unwrap();
        for (row, (name, value, label)) in panel.bars.iter().enumerate() {
            let (y, length) = (y + 10 + row * 20, 190.0 * (value / full).min(1.0));
            let colour = if name.starts_with(CHECKED) { "#d9622b" } else { "#8795a5" };
            let cut = if *value > full { " (cut)" } else { "" };
            writeln!(
                svg,
                "<text x=\"{x}\" y=\"{0}\">{name}</text><rect x=\"{1}\" y=\"{y}\" width=\"{length:.0}\" height=\"15\" \
                 fill=\"{colour}\"/><text x=\"{2:.0}\" y=\"{0}\">{label}{cut}</text>",
                y + 12,
                x + 145,
                x as f64 + 150.0 + length
            )
            .unwrap();
        }
    }
    svg + "</svg>\n"
}
