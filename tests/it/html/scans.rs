//! Saved scans to report on.

use crate::support::{ERROR_COUNTERS, Run, ibsweep};
use serde_json::{Value, json};
use std::fs;

/// Builds the JSON of a saved scan.
#[derive(Default)]
pub struct Fabric {
    nodes: Vec<Value>,
    problems: Vec<Value>,
}

fn guid(node: usize) -> String {
    format!("{:#018x}", 0x1000 + node)
}

impl Fabric {
    /// Hosts `node0` and up, on the first ports of `leaf0` and up, each leaf cabled to every spine.
    pub fn tree(spines: usize, leaves: usize, hosts_per_leaf: usize) -> Self {
        let mut fabric = Self::default();
        let spines: Vec<_> =
            (0..spines).map(|it| fabric.add("switch", &format!("spine{it}"))).collect();
        for number in 0..leaves {
            let leaf = fabric.add("switch", &format!("leaf{number}"));
            for host in number * hosts_per_leaf..(number + 1) * hosts_per_leaf {
                let host = fabric.add("ca", &format!("node{host}"));
                fabric.cable(leaf, host);
            }
            spines.iter().for_each(|&spine| fabric.cable(leaf, spine));
        }
        fabric
    }

    fn add(&mut self, kind: &str, name: &str) -> usize {
        let guid = guid(self.nodes.len());
        self.nodes.push(
            json!({"guid": guid, "type": kind, "name": name, "description": name, "ports": []}),
        );
        self.nodes.len() - 1
    }

    pub fn cable(&mut self, one: usize, other: usize) {
        let end = |node: usize| (node, self.nodes[node]["ports"].as_array().unwrap().len() + 1);
        let ends = [end(one), end(other)];
        for [(node, port), (far, far_port)] in [ends, [ends[1], ends[0]]] {
            let mut counters: Value = ERROR_COUNTERS.iter().map(|&name| (name, 0)).collect();
            for name in ["PortXmitData", "PortRcvData", "PortXmitPkts", "PortRcvPkts"] {
                counters[name] = 987_654_321_098_765_u64.into();
            }
            self.nodes[node]["ports"].as_array_mut().unwrap().push(json!({
                "port": port, "guid": guid(node), "lid": node + 1, "state": "active", "width": "4x",
                "speed": "HDR", "peer": {"guid": guid(far), "port": far_port}, "read": "ok",
                "counters": counters,
            }));
        }
    }

    pub fn node(&mut self, name: &str) -> &mut Value {
        self.nodes.iter_mut().find(|node| node["name"] == name).unwrap()
    }

    pub fn port(&mut self, name: &str, number: usize) -> &mut Value {
        &mut self.node(name)["ports"][number - 1]
    }

    pub fn ports(&mut self) -> impl Iterator<Item = &mut Value> {
        self.nodes.iter_mut().flat_map(|node| node["ports"].as_array_mut().unwrap())
    }

    pub fn remove(&mut self, name: &str) {
        self.nodes.retain(|node| node["name"] != name);
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        let node = self.node(old);
        (node["name"], node["description"]) = (new.into(), new.into());
    }

    pub fn fail(&mut self, name: &str, number: usize, message: &str) {
        let port = self.port(name, number);
        port["read"] = "failed".into();
        port.as_object_mut().unwrap().remove("counters");
        let guid = port["guid"].clone();
        self.problems.push(json!({"guid": guid, "port": number, "message": message}));
    }

    /// `ibsweep show` on it.
    pub fn show(&self, format: &str) -> Run {
        self.run(&["show", "--format", format])
    }

    /// A command that takes its file as the last argument.
    pub fn run(&self, args: &[&str]) -> Run {
        let scan = json!({
            "format": "ibsweep", "version": 1, "started": "2026-01-31T08:00:00Z", "seconds": 0.2,
            "nodes": self.nodes, "problems": self.problems,
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, scan.to_string()).unwrap();
        ibsweep(args).arg(file.path()).run()
    }
}
