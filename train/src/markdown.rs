//! Markdown tables.

pub fn format_markdown(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let header_lines = [header.join(" | "), vec!["---"; header.len()].join(" | ")];
    let lines = header_lines.into_iter().chain(rows.map(|cells| cells.join(" | ")));
    lines.map(|line| format!("| {line} |\n")).collect()
}
