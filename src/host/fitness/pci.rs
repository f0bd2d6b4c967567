//! Faults that show on the PCI bus: a link below what it can do, and a card without an RDMA device.

use std::path::Path;

use crate::host::sysfs::{SysfsPort, attribute, entries};

const MELLANOX: &str = "0x15b3";
const INFINIBAND_CLASS: &str = "0x0207";

/// The first link between a card and the processor that runs below what both its ends can do.
pub fn degraded_link(card: &Path) -> Option<String> {
    let card = card.canonicalize().ok().filter(|card| !card.join("physfn").is_symlink())?;
    // In the sysfs path, the upstream and the downstream port of a PCIe switch follow each other but are
    // joined inside the switch, so only every second pair of devices is a link.
    let mut lower_ends =
        card.ancestors().step_by(2).take_while(|it| it.join("max_link_width").exists());
    lower_ends.find_map(|lower| {
        let place = match lower == card {
            true => String::new(),
            false => format!(" at {}", lower.file_name()?.display()),
        };
        Some(format!("has a PCIe link{place} that runs at {}", shortfall(lower, lower.parent()?)?))
    })
}

fn shortfall(lower: &Path, upper: &Path) -> Option<String> {
    let value = |device: &Path, file: String| {
        let number = attribute(&device.join(file))?.split(' ').next()?.parse::<f32>().ok()?;
        // A port that does not know its width says 0, 63 or 255.
        (1.0..=128.0).contains(&number).then_some(number).filter(|&it| it != 63.0)
    };
    let values = |what| {
        let now = value(lower, format!("current_link_{what}"));
        [now, value(lower, format!("max_link_{what}")), value(upper, format!("max_link_{what}"))]
    };
    let below =
        |now: Option<f32>, best: Option<f32>| now.zip(best).filter(|(now, best)| now < best);
    let ([width, card_width, slot_width], [speed, card_speed, slot_speed]) =
        (values("width"), values("speed"));
    // A virtual machine hides the slot's abilities. The width is then compared with the card's alone, since a
    // slot seldom has fewer lanes than its card. The speed is not, since cards often sit in an older slot.
    let width = below(width, card_width.map(|it| it.min(slot_width.unwrap_or(it))));
    let speed = below(speed, card_speed.zip(slot_speed).map(|(card, slot)| card.min(slot)));
    let parts = [
        width.map(|(now, best)| format!("x{now} of x{best}")),
        speed.map(|(now, best)| format!("{now} of {best} GT/s")),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(" and ")).filter(|it| !it.is_empty())
}

/// The cards whose driver has failed to set them up, or whose firmware has crashed.
pub fn lost_cards(sysfs: &Path, ports: &[SysfsPort]) -> Vec<String> {
    let in_use = ports.iter().filter_map(|port| port.device_dir.join("device").canonicalize().ok());
    let in_use = Vec::from_iter(in_use);
    let is_lost = |card: &Path| {
        let has_device = |(name, _): &(String, _)| {
            matches!(&**name, "infiniband" | "net") || name.starts_with("mlx5_core.rdma.")
        };
        let is_driven = || match card.join("driver").read_link() {
            // A card with another driver, such as vfio-pci, belongs to a virtual machine.
            Ok(driver) => !driver.ends_with("mlx5_core"),
            Err(_) => {
                attribute(&card.join("class")).is_none_or(|it| !it.starts_with(INFINIBAND_CLASS))
            }
        };
        attribute(&card.join("vendor")).as_deref() == Some(MELLANOX)
            && !card.join("physfn").is_symlink()
            && !is_driven()
            && !entries(card).iter().any(has_device)
            && card.canonicalize().is_ok_and(|card| !in_use.contains(&card))
    };
    let lost =
        entries(&sysfs.join("bus/pci/devices")).into_iter().filter(|(_, card)| is_lost(card));
    lost.map(|(slot, _)| format!("the card at {slot} has no RDMA device")).collect()
}
