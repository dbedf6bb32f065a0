use super::{Sandbox, parse_json_lines};

#[test]
fn sustained_run_is_reported_in_periods() {
    let sandbox = Sandbox::new();
    let arguments = "bench --workload message --runs 1 --threads 1";
    let report =
        parse_json_lines(sandbox.expect_output(&format!("{arguments} --json --sustained 1")));
    assert_eq!(report[0]["workloads"][0]["workload"], "message");
    let sustained = &report[0]["sustained"];
    let get_metric = |period: usize, name| sustained["periods"][period][name].as_f64().unwrap();
    assert!((0..10).all(|period| get_metric(period, "end_seconds") >= (period + 1) as f64 / 10.0));
    let slowdown = get_metric(9, "median_ms") / get_metric(0, "median_ms");
    assert!((sustained["slowdown"].as_f64().unwrap() - slowdown).abs() < 1e-9);
    assert!(sandbox.expect_output(&format!("{arguments} --sustained 0")).contains("times as long"));
}

#[test]
fn report_names_its_environment_and_can_be_compared() {
    let sandbox = Sandbox::new();
    let output = sandbox.expect_output("bench --workload message --runs 1 --threads 1 --json");
    let report = &parse_json_lines(&output)[0];
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert!(report["cores"].as_u64().unwrap() > 0);
    assert!(report["workloads"][0]["description"].as_str().unwrap().contains("16 source"));
    sandbox.write_file("a.json", &output);
    let table = sandbox.expect_output("bench --compare a.json a.json");
    assert!(
        table.contains(report["cpu"].as_str().unwrap()) && table.contains("(1.00x)"),
        "{table}"
    );
}

#[test]
fn comparison_merges_workloads_and_rejects_other_files() {
    let sandbox = Sandbox::new();
    let format_report = |threads, workload, median_ms| {
        let workloads = [serde_json::json!({"workload": workload, "median_ms": median_ms})];
        let report = serde_json::json!({
            "model": "m", "precision": "q8", "kernels": "neon", "threads": threads, "workloads": workloads
        });
        format!("{report:#}\r\n")
    };
    sandbox.write_file("a.json", format!("\u{feff}{}", format_report(1, "message", 30)));
    sandbox.write_file("b.json", format_report(2, "message", 12) + &format_report(2, "bulk", 90));
    let table = sandbox.expect_output("bench --compare a.json b.json");
    let rows =
        Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    for expected in ["threads 1 2", "message ms 30.0 12.0 (2.50x)", "bulk ms - 90.0"] {
        assert!(rows.iter().any(|row| row == expected), "{table}");
    }
    for (content, cause) in
        [("", "is empty"), ("{}", "missing field"), (&format_report(1, "bulk", 0), "positive")]
    {
        sandbox.write_file("c.json", content);
        sandbox.expect_error("bench --compare a.json c.json", cause);
    }
}
