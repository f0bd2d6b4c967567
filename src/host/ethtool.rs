//! A network driver's statistics, as `ethtool -S` lists them.
//!
//! Layouts follow `linux/ethtool.h`. The netlink interface does not carry these statistics.

#![expect(unsafe_code, reason = "calls ioctl")]

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;

const GET_STRINGS: u32 = 0x1b;
const GET_STATISTICS: u32 = 0x1d;
const GET_SET_INFO: u32 = 0x37;
const STATISTICS_SET: u32 = 1;
const NAME_BYTES: usize = 32;

/// Extra room in the reply buffer. Old kernels write as many entries as the driver has at that moment,
/// whatever count was asked for, and the count changes with the number of queues. No driver has this many in
/// all, and pages that are never written cost no memory.
const SPARE_ENTRIES: usize = 1 << 17;

/// How often to start over when the set of statistics changes between two calls.
const TRIES: usize = 5;

/// Every statistic of an interface, in the driver's order. Empty if the driver has none.
///
/// An unknown interface gives `ENODEV`.
pub fn statistics(interface: &str) -> io::Result<Vec<(String, u64)>> {
    let driver = Driver::open(interface)?;
    for _ in 0..TRIES {
        let count = driver.count()?;
        if count == 0 {
            return Ok(Vec::new());
        }
        let names = driver.list(&[GET_STRINGS, STATISTICS_SET, count], NAME_BYTES)?;
        let values = driver.list(&[GET_STATISTICS, count], size_of::<u64>())?;
        if let (Some(names), Some(values)) = (names, values) {
            let names = names.chunks(NAME_BYTES).map(|name| {
                let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
                String::from_utf8_lossy(name).into_owned()
            });
            let values = values.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
            return Ok(names.zip(values).collect());
        }
    }
    Err(io::Error::other("its set of statistics keeps changing"))
}

struct Driver {
    /// Any socket will do. This one is never bound or connected.
    socket: UnixDatagram,
    name: [libc::c_char; libc::IFNAMSIZ],
}

impl Driver {
    fn open(interface: &str) -> io::Result<Self> {
        // The kernel would cut off a name that is too long or has a NUL or a colon, and answer for another
        // interface.
        if interface.len() >= libc::IFNAMSIZ || interface.contains(['\0', ':']) {
            return Err(io::Error::from_raw_os_error(libc::ENODEV));
        }
        let mut name = [0; libc::IFNAMSIZ];
        for (slot, byte) in name.iter_mut().zip(interface.bytes()) {
            *slot = libc::c_char::from_ne_bytes([byte]);
        }
        Ok(Self { socket: UnixDatagram::unbound()?, name })
    }

    fn count(&self) -> io::Result<u32> {
        let mask = (1_u64 << STATISTICS_SET).to_ne_bytes();
        let header = [&GET_SET_INFO.to_ne_bytes()[..], &[0; 4], &mask].concat();
        // A driver without statistics leaves the count as it was.
        match self.call(&header, size_of::<u32>()) {
            Ok(reply) => Ok(word(&reply, 4)),
            Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => Ok(0),
            Err(error) => Err(error),
        }
    }

    /// The entries after a header that ends in their count. `None` if that count is out of date.
    fn list(&self, header: &[u32], entry_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let last = header.len() - 1;
        let count = header[last] as usize;
        let bytes: Vec<u8> = header.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let reply = self.call(&bytes, (count + SPARE_ENTRIES) * entry_bytes)?;
        let entries = &reply[bytes.len()..][..count * entry_bytes];
        Ok((word(&reply, last) == header[last]).then(|| entries.to_vec()))
    }

    /// Sends a request, and returns it as the kernel filled it in.
    fn call(&self, header: &[u8], room: usize) -> io::Result<Vec<u8>> {
        let mut buffer = vec![0; header.len() + room];
        buffer[..header.len()].copy_from_slice(header);
        let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_data: buffer.as_mut_ptr().cast() };
        let mut request = libc::ifreq { ifr_name: self.name, ifr_ifru };
        // SAFETY: `request` holds a NUL-terminated name and points at `buffer`. Both outlive the
        // call, and the callers above leave room for all that their command writes.
        match unsafe {
            libc::ioctl(self.socket.as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request)
        } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(buffer),
        }
    }
}

fn word(reply: &[u8], index: usize) -> u32 {
    u32::from_ne_bytes(reply.as_chunks().0[index])
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::net::UdpSocket;
    use std::process::Command;

    use super::*;

    const INSIDE: &str = "IBSWEEP_TEST_IN_NAMESPACE";

    fn run(command: &mut Command) -> String {
        let path = env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin";
        let output = command.env("PATH", path).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
        stdout
    }

    fn shell(script: &str) -> String {
        run(Command::new("sh").args(["-ec", script]))
    }

    fn by_ethtool(interface: &str) -> Vec<(String, u64)> {
        let entry = |line: &str| {
            let (name, value) = line.trim().rsplit_once(": ").unwrap();
            (name.to_owned(), value.parse().unwrap())
        };
        shell(&format!("ethtool -S {interface}")).lines().skip(1).map(entry).collect()
    }

    /// Runs itself again in a network namespace of its own, where it is free to make interfaces.
    #[test]
    fn the_ioctl_agrees_with_ethtool_on_a_veth_pair() {
        if env::var_os(INSIDE).is_none() {
            let name = "host::ethtool::tests::the_ioctl_agrees_with_ethtool_on_a_veth_pair";
            let mut again = Command::new("unshare");
            again.arg("-Urn").arg(env::current_exe().unwrap()).args(["--exact", name]);
            return assert!(run(again.env(INSIDE, "1")).contains("1 passed"));
        }
        // veth counts only what passes through NAPI, which takes GRO at one end and no TSO at the other.
        shell(
            "ip link add near type veth peer name far numrxqueues 4 numtxqueues 4
             ethtool -L far rx 1 tx 1; ethtool -K far gro on; ethtool -K near tso off
             for end in near far; do ip link set $end addrgenmode none || true; ip link set $end up; done
             ip address add 192.0.2.1/24 dev near
             ip neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev near
             until ip link show near | grep -q 'state UP'; do sleep 0.01; done",
        );
        let socket = UdpSocket::bind("192.0.2.1:0").unwrap();
        for _ in 0..100 {
            socket.send_to(&[0; 972], "192.0.2.2:9").unwrap();
        }
        shell(
            "timeout 120 sh -c \"until ethtool -S far | grep -q 'xdp_packets: 100'; do sleep 0.01; done\"",
        );
        let ours = statistics("far").unwrap();
        assert_eq!(ours, by_ethtool("far"));
        assert!(ours.contains(&("rx_queue_0_xdp_packets".into(), 100)), "{ours:?}");

        shell("ethtool -L far rx 4 tx 4");
        let more = statistics("far").unwrap();
        assert!(more.len() > ours.len());
        assert_eq!(more, by_ethtool("far"));

        assert_eq!(statistics("lo").unwrap(), []);
        for unknown in ["nowhere", "far:1", "far\0", "a-name-that-is-too-long"] {
            assert_eq!(statistics(unknown).unwrap_err().raw_os_error(), Some(libc::ENODEV));
        }
    }
}
