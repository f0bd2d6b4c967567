//! The guide's recipes, tested with the real Slurm.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::{Site, assert_has};
use crate::support::{Program, sysfs, wait_until};

#[test]
fn the_health_check_drains_a_node_and_so_does_the_central_script() {
    let site = Site::new();
    let (lab, dir) = (&site.0, site.0.dir().to_str().unwrap());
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
             NodeName=node[02-06] State=CLOUD\nPrivateData=cloud\nPartitionName=all Nodes=ALL\n"
        ),
    );
    let environment =
        format!("\nexport SLURM_CONF={dir}/slurm.conf\ntrap 'echo >>{dir}/checks' EXIT\n");
    lab.write("health", site.script("ibsweep check", "node01").replacen('\n', &environment, 1));
    lab.write("munge.key", Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(128)));
    for file in ["health", "munge.key"] {
        fs::set_permissions(lab.dir().join(file), Permissions::from_mode(0o700)).unwrap();
    }
    let slurm = |program, args: &[&str]| {
        Program::new(program, args).env("SLURM_CONF", format!("{dir}/slurm.conf"))
    };
    let files =
        ["key-file=munge.key", "socket=munge.socket", "pid-file=munge.pid", "seed-file=seed"];
    let flags = files.map(|flag| format!("--{}", flag.replace('=', &format!("={dir}/"))));
    let mut munged =
        flags.iter().fold(slurm("munged", &["--foreground", "--force"]), Program::arg).spawn();
    munged.wait_for("its socket", |_| lab.dir().join("munge.socket").exists());
    site.cron();
    let _controller = slurm("slurmctld", &["-D", "-c"]).spawn();
    let mut slurmd = slurm("slurmd", &["-D", "-N", "node01"]).spawn();
    let drained = || slurm("sinfo", &["-h", "-t", "drain", "-o", "%N %E"]).run().stdout;

    slurmd.wait_for("two checks", |_| {
        fs::read(lab.dir().join("checks")).is_ok_and(|it| it.len() > 1)
    });
    assert_eq!(drained(), "");
    sysfs::set(&lab.dir().join("sys"), "mlx5_3/ports/1/rate", "100 Gb/sec (1X NDR)");
    wait_until("the node to be drained", || !drained().is_empty());
    assert_has(&drained(), &["node01 InfiniBand: mlx5_3 port 1 runs at 100 Gb/sec (1X NDR)"]);

    site.change(&["Unlink \"leaf0\"[3]", "Unlink \"leaf0\"[4]", "Unlink \"leaf1\"[6]"]);
    site.cron();
    slurm("sh", &["-c", &site.script("--format hosts", "")]).run().exits(0);
    assert_has(&drained(), &["node[03-04,06] InfiniBand: see ibsweep show"]);
}
