//! A description proves nothing.

use std::fs;

use super::{Site, assert_has};
use crate::support::{Lab, json_node, sysfs, topology};

/// The same hardware, with one adapter described otherwise, and with the memory of `site`.
fn redescribed(site: &Site, old: &str, new: &str) -> Site {
    let text = site.0.program("ibnetdiscover", &[]).run().exits(0).stdout;
    // The manager runs on the first node, and must stay where it was.
    let (local, others): (Vec<_>, _) =
        text.split("\n\n").partition(|it| it.contains("# \"node00 mlx5_0\"\n"));
    let text = [local, others].concat().join("\n\n");
    let later = Site::on(Lab::wide(&text.replace(old, new)));
    for file in ["last.json", "plan.csv"] {
        later.0.write(file, fs::read(site.0.dir().join(file)).unwrap_or_default());
    }
    later
}

const MEMORY: &str = "--save last.json";

#[test]
fn an_adapter_keeps_its_host_until_its_new_name_is_accepted() {
    let site = Site::new();
    site.cron();
    let site = redescribed(&site, "node03 mlx5_0", "node02 mlx5_7");
    site.0.inject("leaf0", 3, "SymbolErrorCounter", 5000);
    site.0.write("known", "node02\n");
    let run = site.ibsweep(&format!("{MEMORY} --ignore known")).exits(1);
    assert_has(
        &run.stdout,
        &["renamed: the adapter", "as 'node02 mlx5_7'", "CRITICAL  leaf0 port 3 <-> node03 mlx5_0"],
    );
    assert_eq!(site.ibsweep(&format!("{MEMORY} --format hosts")).stdout, "node03\n");
    site.ibsweep("check --sysfs sys --host node02 --scan last.json").exits(0);

    site.ibsweep(&format!("{MEMORY} --accept renamed")).exits(1);
    let run = site.ibsweep(MEMORY).exits(1);
    assert!(!run.stdout.contains("renamed") && run.stdout.contains("<-> node02 mlx5_7"), "{run}");
}

#[test]
fn a_host_that_is_being_installed_keeps_its_place_in_the_plan() {
    let site = Site::new();
    site.cron();
    site.ibsweep("--format plan --output plan.csv").exits(0);
    let site = redescribed(&site, "node03 mlx5_0", "MT4129 ConnectX7   Mellanox Technologies");
    site.ibsweep(&format!("{MEMORY} --expect plan.csv")).exits(0);
    site.ibsweep(&format!("{MEMORY} --only node03:1")).exits(0);
}

#[test]
fn without_a_memory_a_description_hides_nothing_and_condemns_nobody() {
    let site = Site::new();
    site.0.write("plan.csv", "");
    for (name, known) in
        [("spine0 mlx5_0", "spine0:1"), ("Mellanox Technologies Aggregation Node", "node01")]
    {
        let site = redescribed(&site, "node03 mlx5_0", name);
        site.0.inject("leaf0", 3, "SymbolErrorCounter", 153_000);
        site.0.write("known", known);
        assert_has(
            &site.ibsweep("--ignore known").exits(1).stdout,
            &["CRITICAL  leaf0 port 3", "A bad cable"],
        );
    }

    let site = Site::on(Lab::wide(&topology::rails().replace("node03 mlx5_0", "node02 mlx5_7")));
    let report = site.ibsweep(&format!("{MEMORY} --format json")).json();
    site.0.inject("leaf0", 3, "SymbolErrorCounter", 5000);
    site.cron();
    for index in 0..2 {
        let guid = json_node(&report, &format!("node02 mlx5_{index}"))["guid"].as_str().unwrap();
        sysfs::set(&site.0.dir().join("sys"), &format!("mlx5_{index}/node_guid"), guid);
    }
    site.ibsweep("check --sysfs sys --host node02 --scan last.json").exits(0);
}
