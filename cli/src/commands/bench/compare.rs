//! `bench --compare`: a table of saved reports, with one column per file and environment.

use std::fs::File;
use std::io::Read;
use std::iter::{once, zip};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use sidetalk::internal::benchmark::Workload;
use sidetalk_documents::decode_text;

use crate::output::{print_line, strip_control_characters};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_COLUMN_COUNT: usize = 64;

/// The compared fields of a report. Earlier releases wrote no `version`, `cpu` or `cores`.
#[derive(Deserialize)]
struct SavedReport {
    version: Option<String>,
    device: Option<Named>,
    cpu: Option<String>,
    cores: Option<usize>,
    kernels: String,
    threads: usize,
    gpu: Option<Named>,
    placement: Option<String>,
    model: String,
    precision: String,
    load_ms: Option<f64>,
    workloads: Vec<SavedTiming>,
    sustained: Option<SavedSustainedTiming>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct SavedTiming {
    workload: Workload,
    median_ms: f64,
}

#[derive(Deserialize)]
struct SavedSustainedTiming {
    slowdown: f64,
}

type Row = (String, Option<String>);

impl SavedReport {
    fn list_environment(&self) -> [Row; 10] {
        let get_name = |named: &Option<Named>| named.as_ref().map(|named| named.name.clone());
        [
            ("device", get_name(&self.device)),
            ("CPU", self.cpu.clone()),
            ("cores", self.cores.map(|cores| cores.to_string())),
            ("kernels", Some(self.kernels.clone())),
            ("threads", Some(self.threads.to_string())),
            ("GPU", get_name(&self.gpu)),
            ("placement", self.placement.clone()),
            ("version", self.version.clone()),
            ("model", Some(self.model.clone())),
            ("precision", Some(self.precision.clone())),
        ]
        .map(|(label, value)| (label.to_owned(), value))
    }

    /// Lists the measurements, with each speedup over the first column's `baseline`, if any.
    fn list_measurements(&self, baseline: Option<&Self>) -> Vec<Row> {
        let latencies = Workload::ALL.map(|workload| {
            let cell = self.find_median(workload).map(|median| {
                match baseline.and_then(|baseline| baseline.find_median(workload)) {
                    Some(base) => format!("{median:.1} ({:.2}x)", base / median),
                    None => format!("{median:.1}"),
                }
            });
            (format!("{} ms", workload.name()), cell)
        });
        let load = ("load ms".to_owned(), self.load_ms.map(|load_ms| format!("{load_ms:.1}")));
        let slowdown = self.sustained.as_ref().map(|timing| format!("{:.2}", timing.slowdown));
        once(load).chain(latencies).chain([("slowdown".to_owned(), slowdown)]).collect()
    }

    fn find_median(&self, workload: Workload) -> Option<f64> {
        Some(self.workloads.iter().rfind(|timing| timing.workload == workload)?.median_ms)
    }
}

pub fn print_comparison(paths: &[PathBuf]) -> Result<()> {
    let mut reports = Vec::new();
    for path in paths {
        let file_reports = read_reports(path)
            .with_context(|| format!("cannot read {} as a benchmark report", path.display()))?;
        reports.extend(file_reports.into_iter().map(|report| (path, report)));
    }
    let columns = reports.iter().enumerate().map(|(index, (path, report))| {
        let heading = ("file".to_owned(), Some(path.display().to_string()));
        let measurements = report.list_measurements((index > 0).then_some(&reports[0].1));
        once(heading).chain(report.list_environment()).chain(measurements).collect()
    });
    print_table(&Vec::from_iter(columns))?;
    print_line("\nTimes are medians. In parentheses: the speedup over the first column.")?;
    let is_measured = |workload: &Workload| {
        reports.iter().any(|(_, report)| report.find_median(*workload).is_some())
    };
    print_descriptions(Workload::ALL.into_iter().filter(is_measured))
}

pub fn print_descriptions(workloads: impl IntoIterator<Item = Workload>) -> Result<()> {
    let mut workloads = workloads.into_iter();
    workloads.try_for_each(|it| print_line(format!("{}: {}", it.name(), it.describe())))
}

/// Reads a sequence of JSON reports, and merges those that have the same environment, because the
/// packages write one for each workload. A later measurement replaces an earlier one.
fn read_reports(path: &Path) -> Result<Vec<SavedReport>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the size exceeds {MAX_FILE_BYTES} bytes");
    let text = decode_text(&bytes, None)?;
    let mut reports = Vec::<SavedReport>::new();
    for report in serde_json::Deserializer::from_str(&text).into_iter() {
        let report: SavedReport = report?;
        let is_valid = report.workloads.iter().all(|timing| timing.median_ms > 0.0);
        ensure!(is_valid, "median_ms must be positive");
        let environment = report.list_environment();
        match reports.iter_mut().find(|previous| previous.list_environment() == environment) {
            Some(previous) => previous.workloads.extend(report.workloads),
            None => reports.push(report),
        }
        ensure!(reports.len() <= MAX_COLUMN_COUNT, "it has over {MAX_COLUMN_COUNT} environments");
    }
    ensure!(!reports.is_empty(), "the file is empty; `sidetalk bench --json` prints a report");
    Ok(reports)
}

/// Prints the rows that have a value in any of `columns`, which all have the same labels.
fn print_table(columns: &[Vec<Row>]) -> Result<()> {
    let mut rows = Vec::new();
    for (index, (label, _)) in columns[0].iter().enumerate() {
        let cells = columns.iter().map(|column| column[index].1.as_deref());
        if cells.clone().any(|cell| cell.is_some()) {
            let cells = cells.map(|cell| strip_control_characters(cell.unwrap_or("-")));
            rows.push(Vec::from_iter(once(label.clone()).chain(cells)));
        }
    }
    let measure_width = |index: usize| rows.iter().map(|row| row[index].chars().count()).max();
    let widths = Vec::from_iter((0..=columns.len()).filter_map(measure_width));
    rows.iter().try_for_each(|row| {
        let cells = zip(row, &widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 3 - cell.chars().count())));
        print_line(String::from_iter(cells).trim_end())
    })
}
