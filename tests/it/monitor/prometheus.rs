//! The metrics, the alert rules and the dashboard, tested with the real Prometheus.

use std::fs::{self, File};
use std::net::SocketAddr;

use serde_json::Value;

use super::http::{Server, announced, get};
use crate::support::{Lab, Program, ibsweep, items, topology, wait_until};

const CONTRIB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/contrib");

fn assert_promtool_accepts(metrics: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, metrics).unwrap();
    let check = Program::new("promtool", &["check", "metrics"]).stdin(File::open(&file).unwrap());
    let run = check.run().exits(0);
    assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
}

#[test]
fn the_alert_rules_pass_their_tests() {
    let test = Program::new("promtool", &["test", "rules", "alerts.test.yml"]);
    test.dir(format!("{CONTRIB}/prometheus")).run().exits(0);
}

#[test]
fn every_metric_is_accepted_by_promtool_and_is_in_the_manual() {
    let flags = ["serve", "--demo", "--details", "--fec", "--phy", "--interval", "0.2"];
    let metrics = Server::start(ibsweep(&flags)).wait_for_scans(2).0;
    assert_promtool_accepts(&metrics);
    let manual = include_str!("../../../docs/monitoring.md");
    let names = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ibsweep_"));
    assert!(names.clone().count() > 40, "{metrics}");
    for name in names.map(|line| line.split(' ').next().unwrap()) {
        let stem = name.strip_prefix("port_").and_then(|name| name.strip_suffix("_total"));
        let listed = stem.map_or(format!("`ibsweep_{name}`"), |stem| format!("`{stem}`"));
        let is_physical =
            include_str!("../../../docs/physical.md").contains(&format!("`ibsweep_{name}`"));
        assert!(manual.contains(&listed) || is_physical, "{name} is not in the manual");
    }
}

#[test]
fn hostile_names_stay_label_values_in_a_textfile() {
    let names = [
        ("</script><img src=x onerror=alert(1)>", "</script><img src=x onerror=alert(1)>"),
        ("=cmd|' /C calc'!A0", "=cmd|' /C calc'!A0"),
        (r#"a"b\c"#, r#"a\"b\\c"#),
        ("x\"} 1\nforged 1\r", r#"x\"} 1\\nforged 1\\r"#),
        ("\u{1b}[2J", r"\\u{1b}[2J"),
    ];
    let mut scan = ibsweep(&["--demo", "--format", "json"]).run().json();
    for (index, (name, _)) in names.iter().enumerate() {
        scan["nodes"][index]["name"] = (*name).into();
    }
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("scan.json"), scan.to_string()).unwrap();
    ibsweep(&["show", "scan.json", "--format=prometheus", "--output=ib.prom"]).dir(&dir).run();
    let metrics = fs::read_to_string(dir.path().join("ib.prom")).unwrap();
    assert_promtool_accepts(&metrics);
    assert!(metrics.lines().all(|line| line.starts_with("# ") || line.starts_with("ibsweep_")));
    for (_, escaped) in names {
        for label in ["node", "peer"] {
            assert!(metrics.contains(&format!(r#",{label}="{escaped}""#)), "{label} {escaped}");
        }
    }
}

/// The series that a query returns. None while Prometheus is starting.
fn query(prometheus: SocketAddr, expression: &str) -> Vec<Value> {
    let encoded: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let reply = get(prometheus, &format!("/api/v1/query?query={encoded}"));
    if reply.status == 503 {
        return Vec::new();
    }
    let answer: Value = serde_json::from_slice(&reply.body).unwrap();
    assert_eq!(answer["status"], "success", "{expression}: {answer}");
    items(&answer["data"]["result"]).to_vec()
}

/// The queries of the panels and of the variables, as Grafana would send them.
fn dashboard_queries(node: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{CONTRIB}/grafana/dashboard.json")).unwrap();
    let text = (text.replace("$instance", ".*").replace("$node", node))
        .replace("$__rate_interval", "10m")
        .replace("$__range", "1h");
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let variables = items(&dashboard["templating"]["list"]).iter().filter_map(|variable| {
        let inside =
            variable["query"].as_str()?.strip_prefix("label_values(")?.strip_suffix(')')?;
        let (series, label) = inside.rsplit_once(", ")?;
        Some(format!(
            r#"label_replace({series}, "it", "$1", "{label}", "(.+)") unless on (it) vector(0)"#
        ))
    });
    targets.map(|target| target["expr"].as_str().unwrap().to_owned()).chain(variables).collect()
}

#[test]
fn the_alerts_and_the_dashboard_work_with_all_metrics() {
    prometheus_returns_an_injected_error_and_every_dashboard_query_has_data("--metrics=full");
}

#[test]
fn the_alerts_and_the_dashboard_work_with_lean_metrics() {
    prometheus_returns_an_injected_error_and_every_dashboard_query_has_data("--metrics=lean");
}

#[test]
fn lean_metrics_have_five_series_for_a_healthy_port_and_keep_a_counter_that_was_cleared() {
    let lab = Lab::wide(&topology::small());
    lab.make_busy();
    let flags = ["--since=last", "--save=last", "--format=prometheus", "--metrics=lean"];
    let series = |more: &[&str]| {
        let text = lab.ibsweep(&[&flags, more].concat()).run().stdout;
        assert_promtool_accepts(&text);
        Vec::from_iter(text.lines().filter(|it| it.starts_with("ibsweep_port_")).map(str::to_owned))
    };
    assert_eq!(series(&[]).len(), 5 * 80);
    lab.inject("leaf001", 3, "SymbolErrorCounter", 7);
    for (flags, value) in [(&["-k"][..], " 7"), (&[], " 0"), (&[], " 0")] {
        let errors =
            Vec::from_iter(series(flags).into_iter().filter(|it| it.contains("symbol_errors")));
        assert!(errors.len() == 1 && errors[0].ends_with(value), "{errors:?}");
    }
}

fn prometheus_returns_an_injected_error_and_every_dashboard_query_has_data(set: &str) {
    let lab = Lab::narrow(&topology::small());
    lab.inject("leaf003", 2, "LinkErrorRecoveryCounter", 255);
    let silent = lab.lid("node00030 mlx5_0", 1);
    lab.write("known", "leaf002:5");
    let flags = ["serve", "--interval=0.5", "--rediscover=2", "-t200", "--ignore=known", set];
    let server = Server::start(lab.ibsweep(&flags).wire("MUTE", silent));
    let config = format!(
        "global: {{scrape_interval: 250ms, evaluation_interval: 1s}}\n\
         rule_files: ['{CONTRIB}/prometheus/alerts.yml']\n\
         scrape_configs: [{{job_name: ibsweep, static_configs: [{{targets: ['{}']}}]}}]\n",
        server.address
    );
    lab.write("prometheus.yml", config);
    let flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:0",
    ];
    let mut process = Program::new("prometheus", &flags).dir(lab.dir()).spawn();
    let prometheus = announced(&mut process, r#"msg="Listening on" address="#);
    let wait_for = |expression: &str| {
        wait_until(expression, || !query(prometheus, expression).is_empty());
    };

    let errors = r#"ibsweep_port_symbol_errors_total{node="leaf001", port="3"}"#;
    wait_for(r#"ibsweep_port_state{node="leaf001", port="3"}"#);
    assert_eq!(
        query(prometheus, &format!("{errors} == 0")).len(),
        usize::from(set.ends_with("full"))
    );
    for counter in ["SymbolErrorCounter", "PortRcvErrors", "LinkDownedCounter", "PortXmitDiscards"]
    {
        lab.inject("leaf001", 3, counter, 123);
    }
    lab.console(r#"Unlink "leaf002"[4]"#);
    wait_for(&format!("{errors} > 0"));
    let [series] = &query(prometheus, errors)[..] else { panic!("not one series") };
    assert_eq!(series["value"][1], "123");
    assert_eq!(series["metric"]["peer"], "node00010 mlx5_0");

    // Only the switch's end has counted anything, and the host's name must find that too.
    for counter in ["SymbolErrorCounter", "PortRcvErrors", "LinkDownedCounter", "PortXmitDiscards"]
    {
        lab.inject("leaf001", 3, counter, 200);
    }
    lab.inject("leaf001", 3, "PortXmitWait", 2_000_000_000);
    let of_host = dashboard_queries("node00010 mlx5_0");
    let about = |word| of_host.iter().find(|it| it.contains(word)).unwrap();
    ["symbol_errors", "link_findings"].map(about).into_iter().for_each(|it| wait_for(it));
    let queries = dashboard_queries(".*");
    assert!(queries.len() > 15);
    queries.iter().for_each(|expression| wait_for(expression));
    let title = "link-missing on leaf002 port 4 <-> node00019 mlx5_0 port 1";
    wait_for(&format!(r#"ALERTS{{title="{title}", hosts="node00019"}}"#));
    wait_for(r#"count_over_time(ibsweep_link_findings{peer="node00019 mlx5_0"}[1h])"#);

    // A dead switch is one alert, and a known problem none.
    lab.console(r#"Unlink "leaf002"[5]"#);
    lab.console(r#"Unlink "spine001""#);
    wait_for(r#"ALERTS{title="switch spine001 is gone", alertstate="firing"}"#);
    assert_eq!(query(prometheus, r#"ALERTS{title=~".*(spine|node00020).*"}"#).len(), 1);
    let rules = fs::read_to_string(format!("{CONTRIB}/prometheus/alerts.yml")).unwrap();
    let words = rules.split(|it: char| it != '_' && !it.is_ascii_lowercase());
    let metrics = Vec::from_iter(words.filter(|word| word.starts_with("ibsweep_")));
    assert!(metrics.contains(&"ibsweep_up"), "{metrics:?}");
    for metric in metrics {
        wait_for(&format!("count_over_time({metric}[1h])"));
    }
}
