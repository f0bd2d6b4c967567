//! A made-up `/sys` with InfiniBand adapters.

use std::fs;
use std::path::Path;

/// Writes `mlx5_0` and up, each with one active port of 400 Gb/s.
pub fn healthy(root: &Path, adapters: usize) {
    for adapter in 0..adapters {
        let files = [
            ("ports/1/state", "4: ACTIVE"),
            ("ports/1/phys_state", "5: LinkUp"),
            ("ports/1/lid", "0x2a"),
            ("ports/1/rate", "400 Gb/sec (4X NDR)"),
            ("ports/1/link_layer", "InfiniBand"),
            ("device/vendor", "0x15b3"),
        ];
        files.iter().for_each(|(file, text)| set(root, &format!("mlx5_{adapter}/{file}"), text));
    }
}

/// Writes one file below `class/infiniband`.
pub fn set(root: &Path, file: &str, text: &str) {
    let path = root.join("class/infiniband").join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("{text}\n")).unwrap();
}
