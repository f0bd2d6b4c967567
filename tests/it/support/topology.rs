//! Fat trees in ibsim's format. The first node of a topology is the local one.

use std::collections::HashMap;
use std::fmt::Write;

/// 38 nodes: `node00000 mlx5_0` and up on ports 1 to 8 of `leaf000` to `leaf003`, whose
/// ports 9 and 10 go to `spine000` and `spine001`.
pub fn small() -> String {
    fat_tree(1, 4, 2, 8, 0)
}

/// 2,144 nodes and 8,192 linked ports.
pub fn medium() -> String {
    fat_tree(1, 64, 32, 32, 0)
}

/// 22,080 nodes and 94,720 linked ports.
pub fn large() -> String {
    fat_tree(20, 32, 32, 32, 10)
}

/// `node01` to `node06`, each with `mlx5_0` on `leaf0` and `mlx5_1` on `leaf1`, at the port of its
/// number. Ports 7 and 8 of each leaf go to `spine0`, and 9 and 10 to `spine1`. The local node,
/// `node00`, is on `spine0`.
pub fn rails() -> String {
    let mut cabling = Cabling::default();
    cabling.add("node00 mlx5_0".into(), "spine0".into());
    for rail in 0..2 {
        (1..=6).for_each(|host| {
            cabling.add(format!("node{host:02} mlx5_{rail}"), format!("leaf{rail}"))
        });
        (0..4).for_each(|link| cabling.add(format!("leaf{rail}"), format!("spine{}", link / 2)));
    }
    cabling.text()
}

/// Per pod, `leaves` switches of `hosts` hosts under `spines` switches with `cores` uplinks each.
/// Every link is 4x HDR.
pub fn fat_tree(pods: usize, leaves: usize, spines: usize, hosts: usize, cores: usize) -> String {
    let mut cabling = Cabling::default();
    for leaf in 0..pods * leaves {
        for host in 0..hosts {
            cabling.add(format!("node{:05} mlx5_0", leaf * hosts + host), format!("leaf{leaf:03}"));
        }
        for spine in 0..spines {
            let spine = leaf / leaves * spines + spine;
            cabling.add(format!("leaf{leaf:03}"), format!("spine{spine:03}"));
        }
    }
    for spine in 0..pods * spines {
        for core in 0..cores {
            let core = spine % spines * cores + core;
            cabling.add(format!("spine{spine:03}"), format!("core{core:03}"));
        }
    }
    cabling.text()
}

#[derive(Default)]
struct Cabling {
    names: Vec<String>,
    /// For each node, the far end of each of its ports.
    peers: HashMap<String, Vec<(String, usize)>>,
}

impl Cabling {
    /// Joins the next free ports of two nodes.
    fn add(&mut self, a: String, b: String) {
        let (port_a, port_b) = (self.ports(&a).len() + 1, self.ports(&b).len() + 1);
        self.ports(&a).push((b.clone(), port_b));
        self.ports(&b).push((a, port_a));
    }

    fn ports(&mut self, name: &str) -> &mut Vec<(String, usize)> {
        self.peers.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            Vec::new()
        })
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for name in &self.names {
            let kind = if name.starts_with("node") { "Hca" } else { "Switch" };
            writeln!(text, "vendid=0x2c9\n{kind} {} \"{name}\"", self.peers[name].len()).unwrap();
            for (port, (peer, peer_port)) in (1..).zip(&self.peers[name]) {
                writeln!(text, "[{port}] \"{peer}\"[{peer_port}] w=2 s=4 e=4").unwrap();
            }
            text.push('\n');
        }
        text
    }
}
