//! Draws Argot's speed against its peers as an SVG chart. The scale is logarithmic, so a loss looks as large as a win.

const WIDTH: f64 = 760.0;
const PLOT_LEFT: f64 = 150.0;
const PLOT_RIGHT: f64 = 700.0;
const PLOT_TOP: f64 = 70.0;
const ROW_HEIGHT: f64 = 28.0;
const BAR_HEIGHT: f64 = 10.0;
const COLOURS: [&str; 2] = ["#2a6fb0", "#e08a1e"];

/// Each row is a program's name, and Argot's speed as a multiple of each peer's.
pub fn draw(peers: [&str; 2], rows: &[(&str, [f64; 2])]) -> String {
    let doublings = || rows.iter().flat_map(|row| row.1).map(f64::log2);
    let (low, high) = (doublings().fold(-0.5, f64::min).floor(), doublings().fold(1.0, f64::max).ceil());
    let x_of = |ratio: f64| PLOT_LEFT + (ratio.log2() - low) / (high - low) * (PLOT_RIGHT - PLOT_LEFT);
    let bottom = PLOT_TOP + ROW_HEIGHT * rows.len() as f64;
    let mut shapes = vec![rectangle(0.0, 0.0, WIDTH, bottom + 30.0, "white")];
    shapes.push(text(PLOT_LEFT, 24.0, "start", 15, "Argot's speed as a multiple of each peer's (above 1× is faster)"));
    for (index, (peer, colour)) in peers.into_iter().zip(COLOURS).enumerate() {
        let x = PLOT_LEFT + 220.0 * index as f64;
        shapes.extend([rectangle(x, 40.0, BAR_HEIGHT, BAR_HEIGHT, colour), text(x + 16.0, 49.0, "start", 12, peer)]);
    }
    for ratio in (low as i32..=high as i32).map(|doubling| 2_f64.powi(doubling)) {
        let colour = if ratio == 1.0 { "#333" } else { "#ddd" };
        shapes.push(rectangle(x_of(ratio) - 0.5, PLOT_TOP - 6.0, 1.0, bottom - PLOT_TOP + 6.0, colour));
        shapes.push(text(x_of(ratio), bottom + 16.0, "middle", 12, &format!("{ratio}×")));
    }
    for (index, (name, ratios)) in rows.iter().enumerate() {
        let top = PLOT_TOP + ROW_HEIGHT * index as f64;
        shapes.push(text(PLOT_LEFT - 12.0, top + 14.0, "end", 11, name));
        for ((ratio, colour), y) in ratios.iter().zip(COLOURS).zip([top, top + BAR_HEIGHT + 1.0]) {
            let (left, right) = (x_of(ratio.min(1.0)), x_of(ratio.max(1.0)));
            shapes.push(rectangle(left, y, right - left, BAR_HEIGHT, colour));
            shapes.push(text(right + 4.0, y + 9.0, "start", 10, &format!("{ratio:.2}")));
        }
    }
    let size = format!(r#"width="{WIDTH}" height="{0}" viewBox="0 0 {WIDTH} {0}""#, bottom + 30.0);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"sans-serif\">\n{}\n</svg>\n",
        shapes.join("\n")
    )
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#)
}

fn text(x: f64, y: f64, anchor: &str, size: u32, words: &str) -> String {
    format!(r##"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" font-size="{size}" fill="#222">{words}</text>"##)
}
