//! `drain`, `history --job` and the health check, with the real Slurm.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::{Site, assert_has};
use crate::support::{Program, Run, Running, sysfs, wait_until, words};

/// `node01` has a slurmd. The others are known to the controller alone, which has no `node06`.
struct Cluster {
    _daemons: Vec<Running>,
    site: Site,
}

impl Cluster {
    fn start() -> Self {
        let site = Site::new().with_store();
        let (lab, dir) = (&site.0, site.0.dir().to_str().unwrap().to_owned());
        let user = Program::new("id", &["-un"]).run().exits(0).stdout;
        let listeners = [0; 2].map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
        lab.write(
            "slurm.conf",
            format!(
                "ClusterName=lab\nSlurmctldHost=localhost(127.0.0.1)\nSlurmUser={user}SlurmdUser={user}\
                 SlurmctldPort={controller}\nSlurmdPort={node}\n\
                 CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthInfo=socket={dir}/munge.socket\n\
                 StateSaveLocation={dir}/state\nSlurmdSpoolDir={dir}/spool\n\
                 SlurmctldPidFile={dir}/slurmctld.pid\nSlurmdPidFile={dir}/slurmd.pid\n\
                 ProctrackType=proctrack/pgid\nTaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\n\
                 HealthCheckProgram={dir}/health\nHealthCheckInterval=1\n\
                 NodeName=node01 NodeHostname=localhost NodeAddr=127.0.0.1\n\
                 NodeName=node[02-05] State=CLOUD\nPrivateData=cloud\nPartitionName=all Nodes=ALL Default=YES\n\
                 NodeSet=node00 Nodes=node[02-05]\n"
            ),
        );
        let shipped = include_str!("../../../contrib/slurm/ibsweep-health");
        let environment = format!(
            "\nexport SLURM_CONF={dir}/slurm.conf IBSWEEP_SYSCONFDIR={dir}\ntrap 'echo >>{dir}/checks' EXIT\nPATH={dir}:"
        );
        lab.write("health", shipped.replacen("\nPATH=", &environment, 1));
        lab.write("ibsweep.toml", "[check]\nadapters = 8\nrate = 400\nsysfs = 'sys'\nhost = 'node01'\nscan = 'nodes.json.gz'\n");
        lab.write(
            "munge.key",
            Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(128)),
        );
        for file in ["health", "munge.key"] {
            fs::set_permissions(lab.dir().join(file), Permissions::from_mode(0o700)).unwrap();
        }
        site.stored("show --save nodes.json.gz").exits(0);
        let mut cluster = Self { _daemons: Vec::new(), site };
        let files =
            ["key-file=munge.key", "socket=munge.socket", "pid-file=munge.pid", "seed-file=seed"];
        let flags = files.map(|flag| format!("--{}", flag.replace('=', &format!("={dir}/"))));
        let mut munged =
            flags.iter().fold(cluster.slurm("munged --foreground --force"), Program::arg).spawn();
        munged.wait_for("its socket", |_| cluster.site.0.dir().join("munge.socket").exists());
        cluster._daemons = vec![
            munged,
            cluster.slurm("slurmctld -D -c").spawn(),
            cluster.slurm("slurmd -D -N node01").spawn(),
        ];
        cluster.wait_for_checks();
        cluster
    }

    fn slurm(&self, line: &str) -> Program {
        let words = words(line);
        Program::new(words[0], &words[1..]).env("SLURM_CONF", self.site.0.dir().join("slurm.conf"))
    }

    /// Runs a command with the `PATH` that cron gives.
    fn ibsweep(&self, minutes: i64, line: &str) -> Run {
        let dir = self.site.0.dir();
        self.site
            .at(minutes, line)
            .env("SLURM_CONF", dir.join("slurm.conf"))
            .env("PATH", "/usr/bin:/bin")
            .run()
    }

    fn wait_for_checks(&self) {
        let checks = || fs::read(self.site.0.dir().join("checks")).unwrap_or_default().len();
        let before = checks();
        wait_until("two health checks", || checks() > before + 1);
    }

    fn drained(&self) -> String {
        self.slurm("sinfo -h -N -t drain -o %N_%E").run().exits(0).stdout
    }
}

#[test]
fn drain_takes_out_the_unfit_and_brings_back_only_its_own() {
    let cluster = Cluster::start();
    let (site, run) = (&cluster.site, |line| cluster.ibsweep(0, line));
    assert_eq!(run("drain").exits(0).stdout, "");
    cluster.slurm("scontrol update NodeName=node03 State=DRAIN Reason=memory").run().exits(0);
    for (node, port) in [("leaf0", 2), ("leaf0", 3), ("leaf0", 6), ("node00 mlx5_0", 1)] {
        site.0.inject(node, port, "SymbolErrorCounter", 5000);
    }
    run("").exits(1);
    assert_has(
        &run("drain --dry-run").exits(0).stdout,
        &["would drain node02 (ibsweep: link-errors"],
    );
    assert_has(&cluster.ibsweep(180, "drain").exits(3).stderr, &["the scan is 3.0 h old"]);
    assert_eq!(cluster.drained(), "node03_memory\n");

    // Slurm has no host node00, but a set of nodes by that name.
    assert_has(&run("drain").exits(0).stderr, &["not a Slurm node: node00, node06"]);
    let drained = cluster.drained();
    assert!(
        drained.starts_with("node02_ibsweep: link-errors")
            && drained.ends_with("\nnode03_memory\n"),
        "{drained}"
    );

    site.change(&["Unlink \"leaf0\"[4]", "Unlink \"leaf0\"[5]"]);
    run("").exits(1);
    assert_has(&run("drain").exits(3).stderr, &["not drained: node[04-05]", "3 nodes", "allows 2"]);
    assert_eq!(cluster.drained(), drained);
    assert_eq!(run("drain --max-drain 3").exits(0).stdout.lines().count(), 2);

    site.change(&["ReLink \"leaf0\"[4]", "ReLink \"leaf0\"[5]"]);
    site.at(0, "-t 100 --accept leaf0:2 --accept leaf0:3")
        .wire("MUTE", site.0.lid("node05 mlx5_1", 1))
        .run()
        .exits(3);
    let partly = run("drain").exits(3);
    assert_eq!(partly.stdout, "resumed node02\nresumed node04\n");
    assert_has(&partly.stderr, &["node05: the scan could not read every cable"]);
    run("").exits(1);
    assert_eq!(run("drain").exits(0).stdout, "resumed node05\n");
    assert_eq!(cluster.drained(), "node03_memory\n");
}

#[test]
fn the_health_check_drains_its_node_and_resumes_it_and_a_job_has_a_history() {
    let cluster = Cluster::start();
    let (site, run) = (&cluster.site, |line: &str| cluster.ibsweep(0, line));
    let job = || {
        let flags =
            "sbatch --parsable --wait --output=/dev/null --chdir=/ --nodelist=node01 --wrap=true";
        format!("history --job {}", cluster.slurm(flags).run().exits(0).stdout)
    };
    let quiet = job();
    site.0.inject("leaf0", 2, "PortRcvErrors", 110);
    run("");
    assert_has(&run(&quiet).exits(0).stdout, &["QUIET"]);
    let troubled = job();
    site.0.inject("leaf0", 1, "PortRcvErrors", 110);
    run("");
    assert_has(&run(&troubled).exits(1).stdout, &["leaf0 port 1 <-> node01", "PortRcvErrors +110"]);
    assert_has(&run("history --job 999").exits(2).stderr, &["does not know job 999"]);
    run("--accept leaf0:1 --accept leaf0:2");

    let set_rate = |rate| sysfs::set(&site.0.dir().join("sys"), "mlx5_3/ports/1/rate", rate);
    assert_eq!(cluster.drained(), "");
    set_rate("100 Gb/sec (1X NDR)");
    wait_until("the node to be drained", || !cluster.drained().is_empty());
    assert_has(&cluster.drained(), &["node01_InfiniBand: mlx5_3 port 1 runs at 100 Gb/sec"]);
    assert_eq!(run("drain").exits(0).stdout, "");
    set_rate("400 Gb/sec (4X NDR)");
    wait_until("the node to be resumed", || cluster.drained().is_empty());

    cluster.slurm("scontrol update NodeName=node01 State=DRAIN Reason=memory").run().exits(0);
    set_rate("100 Gb/sec (1X NDR)");
    cluster.wait_for_checks();
    assert_eq!(cluster.drained(), "node01_memory\n");
}
