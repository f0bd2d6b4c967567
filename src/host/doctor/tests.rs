use std::fs;

use super::*;

/// Ports written as `device:port:traits`. All ports of devices with the trait `planes` share a GUID.
fn machine(text: &str) -> (Vec<Entry>, Vec<LocalPort>) {
    let sysfs = tempfile::tempdir().unwrap();
    for port in text.split_whitespace() {
        let [device, number, traits] = port.split(':').collect::<Vec<_>>()[..] else { panic!() };
        let pick = |word, yes, no| if traits.contains(word) { yes } else { no };
        let device = sysfs.path().join("class/infiniband").join(device);
        let dir = device.join("ports").join(number);
        fs::create_dir_all(&dir).unwrap();
        for (file, text) in [
            ("state", pick("down", "1: DOWN", pick("init", "2: INIT", "4: ACTIVE"))),
            ("phys_state", pick("down", "2: Polling", "5: LinkUp")),
            ("link_layer", pick("eth", "Ethernet", "InfiniBand")),
            ("cap_mask", pick("nosmi", "0x2651ec48", "0x2651e848")),
            ("lid", "0x1a"),
            ("sm_lid", "0x1"),
            ("rate", "2.5 Gb/sec (1X SDR)"),
            ("../../fw_ver", "28.41\x1b[2J"),
        ] {
            fs::write(dir.join(file), format!("{text}\n")).unwrap();
        }
    }
    let entries = inventory::merge(sysfs.path(), Vec::new(), &[]);
    let guid = crate::model::Guid(u64::from(text.contains("planes")));
    let ports = entries.iter().map(|entry| LocalPort { guid, ..entry.port.clone() }).collect();
    (entries, ports)
}

fn report(
    ports: &str,
    try_port: impl FnMut(Pair<'_>, bool) -> Result<Vec<Obstacle>, Obstacle>,
) -> String {
    let (entries, reachable) = machine(ports);
    let examination = Examination::new(entries, &reachable, &Choice::default(), try_port);
    let mut out = Vec::new();
    render(&examination, &mut out).unwrap();
    let text = String::from_utf8(out).unwrap();
    assert_eq!(examination.can_scan(), text.contains("A scan would use"), "{text}");
    text
}

#[test]
fn a_mixed_machine_lists_every_port_and_names_the_fit_one() {
    let mut probed = Vec::new();
    let text = report("a:1:eth b:1:eth c:1:down c:2:init d:1: e:1:", |pair, is_chosen| {
        probed.extend(is_chosen.then(|| pair.gsi.name.to_string()));
        Ok(vec![])
    });
    assert_eq!(probed, ["d port 1"]);
    insta::assert_snapshot!(text);
}

#[test]
fn every_obstacle_is_named_once_and_stops_the_scan() {
    type Trial = fn(PortName) -> Result<Vec<Obstacle>, Obstacle>;
    let cases: [(&str, Trial, &[&str]); 6] = [
        ("", |_| Ok(vec![]), &["no InfiniBand adapter"]),
        ("a:1: b:1:", |_| Err(PortError::NoModule.into()), &["modprobe ib_umad"]),
        ("a:1:init", |_| Ok(vec![]), &["no subnet manager", "opensm"]),
        (
            "a:1:down",
            |port| Err(PortError::Permission { port, file: None }.into()),
            &["is down", "denied"],
        ),
        ("a:1:nosmi", |port| Err(PortError::NoSmi { port }.into()), &["type SMI parent a"]),
        (
            "a:1:",
            |_| Err(Obstacle::from_text("it is mute\nGive the M_Key.")),
            &["- it is mute\n  Give the M_Key.\n"],
        ),
    ];
    for (ports, trial, phrases) in cases {
        let text = report(ports, |pair, _| trial(pair.smi.name.clone()));
        assert!(text.ends_with("No port can be used for a scan.\n"), "{text}");
        for phrase in phrases {
            assert_eq!(text.matches(phrase).count(), 1, "{phrase} in {text}");
        }
    }
}

#[test]
fn a_silent_manager_is_named_but_stops_nothing() {
    let text = report("a:1:", |_, _| Ok(vec![Obstacle::from_text("no path records")]));
    assert!(text.contains("- no path records\n\n"), "{text}");
    assert!(text.ends_with("A scan would use a port 1.\n"), "{text}");
}

#[test]
fn a_multi_plane_adapter_is_named_with_both_devices() {
    let text = report("smi0:1:planes smi0:2: x:1:nosmi", |_, _| Ok(vec![]));
    assert!(
        text.ends_with(
            "A scan would use x port 1, and each plane of smi0. Multi-plane support is untried.\n"
        ),
        "{text}"
    );
}
