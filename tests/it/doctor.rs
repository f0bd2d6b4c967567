//! `ibsweep doctor` on the lab's adapter, and on made-up machines that the real libibumad reads.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use crate::support::{BINARY, Lab, Program, Request, Run, Setup, topology};

const NO_PORT: &str = "No port can be used for a scan.\n";

#[track_caller]
fn assert_refuses(run: Run, phrases: &[&str]) {
    let run = run.exits(2);
    assert!(run.stdout.ends_with(NO_PORT), "{run}");
    for phrase in phrases {
        assert!(run.stdout.contains(phrase), "no {phrase:?}: {run}");
    }
}

/// The cells of the table's row for a device.
fn row<'a>(run: &'a Run, device: &str) -> Vec<&'a str> {
    let line = run.stdout.lines().find(|line| line.starts_with(device));
    line.unwrap_or_else(|| panic!("no row for {device}: {run}")).split_whitespace().collect()
}

#[test]
fn a_fit_port_is_listed_tried_and_chosen() {
    let mut lab = Lab::narrow(&topology::small());
    let run = lab.ibsweep(&["doctor", "-C", "ibsim0", "-t", "10000"]).run().exits(0);
    let (row, lid) = (row(&run, "ibsim0"), lab.lid("node00000 mlx5_0", 1).to_string());
    assert_eq!(row[..4], ["ibsim0", "1", "InfiniBand", "active"], "{run}");
    assert_eq!(row[6..8], [&lid, &lid], "{run}");
    assert!(run.stdout.ends_with("\n\nA scan would use ibsim0 port 1.\n"), "{run}");
    assert!(!run.stdout.contains("\n- ") && run.stderr.is_empty(), "{run}");
    assert!(run.requests.len() >= 3 && !run.requests.iter().any(Request::is_set), "{run}");

    assert_refuses(lab.ibsweep(&["doctor", "-C", "nope"]).run(), &["no device nope", "ibsim0"]);
    lab.write("other.conf", "CA=other\n");
    assert_refuses(lab.ibsweep(&["doctor", "-z", "other.conf"]).run(), &["no device other"]);
    let mute = lab.ibsweep(&["doctor", "-t", "10"]).wire("LOSS_PCT", 100).run();
    assert_refuses(mute, &["does not answer subnet management packets", "-y"]);

    lab.kill_subnet_manager();
    let run = lab.ibsweep(&["doctor", "-t", "1000"]).run().exits(0);
    assert!(run.stdout.contains("the subnet manager does not answer"), "{run}");
}

#[test]
fn a_subnet_without_a_manager_is_explained() {
    let lab = Lab::start(&topology::small(), Setup { unmanaged: true, ..Setup::default() });
    assert_refuses(lab.ibsweep(&["doctor"]).run(), &["no subnet manager", "opensm"]);
}

/// Stands in for `/sys/class` and `/dev`, in a mount namespace of its own.
struct Machine(TempDir);

impl Machine {
    fn bare() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        machine.write("class/empty", "").write("dev/empty", "");
        machine
    }

    /// One active InfiniBand port, and no `ib_umad`.
    fn with_adapter() -> Self {
        let machine = Self::bare();
        machine.add_adapter("test_0", "01:00.0");
        machine
    }

    fn add_adapter(&self, device: &str, function: &str) {
        let (home, function) =
            (format!("class/infiniband/{device}"), format!("pci/0000:{function}"));
        self.write(&format!("class/{function}/vpd"), "").write(&format!("{home}/board_id"), "");
        symlink(format!("../../{function}"), self.0.path().join(&home).join("device")).unwrap();
        let files = "node_type=1: CA|fw_ver=28.41.1000|hw_rev=0x0|hca_type=MT4129|\
            node_guid=0a7f:bc12:45ef:d23b|sys_image_guid=0a7f:bc12:45ef:d23b|device/net/ib0/dev_port=0";
        let port_files = "state=4: ACTIVE|phys_state=5: LinkUp|link_layer=InfiniBand|lid=0x1a|\
            sm_lid=0x3|sm_sl=0|lid_mask_count=0|rate=400 Gb/sec (4X NDR)|cap_mask=0x2651e848|\
            gids/0=fe80:0000:0000:0000:0a7f:bc12:45ef:d23b|pkeys/0=0xffff";
        let guid_part = function[9..].replace([':', '.'], "")[1..].to_owned();
        for (dir, files) in [("", files), ("ports/1/", port_files)] {
            for (file, text) in files.split('|').filter_map(|entry| entry.split_once('=')) {
                self.write(&format!("{home}/{dir}{file}"), &text.replace("45ef", &guid_part));
            }
        }
    }

    fn load_module(&self) -> &Self {
        self.write("class/infiniband_mad/abi_version", "5")
            .write("class/infiniband_mad/umad0/ibdev", "test_0")
            .write("class/infiniband_mad/umad0/port", "1")
    }

    fn set(&self, file: &str, text: &str) -> &Self {
        self.write(&format!("class/infiniband/test_0/{file}"), text)
    }

    fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    /// The inner `unshare` gives up the right to ignore file modes.
    fn run(&self, args: &[&str]) -> Run {
        let script =
            r#"mount --bind class /sys/class && mount --bind dev /dev && exec unshare -U "$@""#;
        let command = [&["-Urmn", "sh", "-c", script, "sh", BINARY], args].concat();
        Program::new("unshare", &command).dir(self.0.path()).run()
    }

    /// Both the doctor and a scan name the cause and the remedy.
    #[track_caller]
    fn assert_both_say(&self, phrases: &[&str]) {
        assert_refuses(self.run(&["doctor"]), phrases);
        let scan = self.run(&[]).exits(2);
        assert!(phrases.iter().all(|phrase| scan.stderr.contains(phrase)), "{scan}");
    }
}

#[test]
fn each_step_towards_an_open_port_has_its_own_remedy() {
    Machine::bare().assert_both_say(&["no InfiniBand adapter found", "modprobe mlx5_ib"]);

    let machine = Machine::with_adapter();
    machine.assert_both_say(&["ib_umad kernel module is not loaded", "modprobe ib_umad"]);
    machine.load_module().assert_both_say(&["/dev/infiniband/umad0 is missing", "container"]);
    machine.write("dev/infiniband/umad0", "");
    let read_only = fs::Permissions::from_mode(0o400);
    fs::set_permissions(machine.0.path().join("dev/infiniband/umad0"), read_only).unwrap();
    machine.assert_both_say(&["permission denied", "read and write /dev/infiniband/umad0"]);

    let run = machine.run(&["doctor"]);
    let cells = "test_0 1 InfiniBand active 400 Gb/s 26 3 28.41.1000 ib0 umad0";
    assert_eq!(row(&run, "test_0").join(" "), cells);
}

#[test]
fn a_port_that_cannot_carry_a_scan_is_explained() {
    let machine = Machine::with_adapter();
    machine.load_module().set("ports/1/state", "1: DOWN").set("ports/1/phys_state", "2: Polling");
    machine.assert_both_say(&["test_0 port 1 is down (polling)", "cable"]);
    machine.set("ports/1/phys_state", "3: Disabled").assert_both_say(&["ibportstate"]);

    let machine = Machine::with_adapter();
    let driver = machine.0.path().join("class/infiniband/test_0/device/driver");
    symlink("../../bus/pci/drivers/hfi1", &driver).unwrap();
    machine.assert_both_say(&["its link layer is Omni-Path", "ibsweep host"]);
    fs::remove_file(driver).unwrap();
    machine.set("ports/1/link_layer", "Ethernet");
    machine.assert_both_say(&["its link layer is Ethernet", "ibsweep host"]);
}

#[test]
fn bridges_to_nvswitches_are_passed_over_unless_one_is_named() {
    let machine = Machine::bare();
    for (device, function) in [("a_0", "05:00.0"), ("a_1", "05:00.1"), ("b_0", "18:00.0")] {
        machine.add_adapter(device, function);
    }
    // Only one function of the card has the mark.
    machine.write("class/pci/0000:05:00.1/vpd", "V1 MLX:MN=MLNX:SMDL=SW_MNG:CSKU=V2");
    machine.write("class/infiniband_mad/abi_version", "5");
    machine.assert_both_say(&["cannot open b_0 port 1"]);
    assert_eq!(row(&machine.run(&["doctor"]), "a_0")[2..4], ["NVSwitch", "bridge"]);
    for (args, device) in [(&["--all-ports"][..], "b_0"), (&["-C", "a_0"], "a_0")] {
        let run = machine.run(args).exits(2);
        assert!(run.stderr.contains(&format!("cannot open {device} port 1")), "{run}");
    }
    fs::remove_dir_all(machine.0.path().join("class/infiniband/b_0")).unwrap();
    machine.assert_both_say(&["a_0 port 1 is a bridge", "use -C a_0"]);
}

#[test]
fn a_device_that_libibumad_passes_over_is_still_listed() {
    let machine = Machine::with_adapter();
    machine.set("node_type", "7: unspecified").set("ports/1/link_layer", "Unknown");
    assert_refuses(machine.run(&["doctor"]), &["test_0 port 1 is not an InfiniBand port"]);
}
