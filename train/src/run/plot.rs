//! Plots the losses of a run.

use plotters::prelude::*;

use super::history::{MetricHistory, TRAINING_LOSS, VALIDATION_LOSS};

const SERIES: [(&str, RGBColor); 2] = [(TRAINING_LOSS, BLUE), (VALIDATION_LOSS, RED)];

/// Appends an SVG plot of the training and validation losses to `svg`.
pub fn draw_loss_plot(svg: &mut String, history: &MetricHistory) -> anyhow::Result<()> {
    let get_points = |name: &'static str| {
        let points = history.points.iter().filter(move |point| point.series == name);
        points.map(|point| (point.step, point.value))
    };
    let all_points = SERIES.into_iter().flat_map(|(name, _)| get_points(name));
    let max_step = all_points.clone().fold(1, |max, (step, _)| max.max(step));
    let max_loss = all_points.fold(0.1_f32, |max, (_, loss)| max.max(loss));

    let area = SVGBackend::with_string(svg, (800, 480)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .set_left_and_bottom_label_area_size(48)
        .build_cartesian_2d(0..max_step, 0.0..max_loss * 1.05)?;
    let mut mesh = chart.configure_mesh();
    mesh.light_line_style(TRANSPARENT).x_desc("step").y_desc("loss for each token").draw()?;
    for (name, color) in SERIES {
        let draw_legend = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], color);
        let series = chart.draw_series(LineSeries::new(get_points(name), color))?;
        series.label(name).legend(draw_legend);
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).draw()?;
    Ok(area.present()?)
}
