//! Draws races as bars, in SVG.

use std::fmt::Write as _;

/// Bars under a title. Less is better.
pub struct Panel {
    /// What the bars measure.
    pub title: String,
    /// The bars, from the top down. There is at least one.
    pub bars: Vec<Bar>,
    /// The value at which a line crosses the bars.
    pub mark: Option<f64>,
}

/// One bar of a [`Panel`].
pub struct Bar {
    /// The text before the bar.
    pub name: String,
    /// What the length of the bar shows.
    pub value: f64,
    /// The text after the bar.
    pub label: String,
    /// Whether the bar has relayout's colour.
    pub is_ours: bool,
}

/// Two panels to a row. A bar is cut, and says so, past four times the median of its panel.
pub fn draw(panels: &[Panel]) -> String {
    const WIDTH: usize = 450;
    let panel_height = 45 + 20 * panels.iter().map(|panel| panel.bars.len()).max().unwrap_or(0);
    let (width, height) = (2 * WIDTH, panels.len().div_ceil(2) * panel_height);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"12\">\n<rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n"
    );
    for (index, panel) in panels.iter().enumerate() {
        let (x, y) = (index % 2 * WIDTH + 10, index / 2 * panel_height + 22);
        let mut values = Vec::from_iter(panel.bars.iter().map(|bar| bar.value));
        values.sort_by(f64::total_cmp);
        let full = values[values.len() - 1].min(4.0 * values[values.len() / 2]).max(panel.mark.unwrap_or(0.0));
        writeln!(svg, "<text x=\"{x}\" y=\"{y}\" font-weight=\"bold\">{}</text>", panel.title).unwrap();
        if let Some(mark) = panel.mark {
            let (x, y, height) = (x as f64 + 145.0 + 190.0 * mark / full, y + 6, 20 * panel.bars.len() + 3);
            writeln!(svg, "<path d=\"M{x:.0} {y}v{height}\" stroke=\"#c3cad2\"/>").unwrap();
        }
        for (row, Bar { name, value, label, is_ours }) in panel.bars.iter().enumerate() {
            let (y, length) = (y + 10 + row * 20, 190.0 * (value / full).min(1.0));
            let colour = if *is_ours { "#d9622b" } else { "#8795a5" };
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
