#!/usr/bin/env python3
"""Runs a command on a real Linux MAD layer, in a QEMU guest whose adapter is cabled to ibsim.

The exit status is the command's, or 125 if the guest failed. README.md has the rest.
"""

import argparse
import fcntl
import functools
import hashlib
import lzma
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
SOURCES = "simhca.c bridge.c frame.h init fabric guest.py".split()
BOOT_MODULES = "virtio_pci 9pnet_virtio 9p overlay".split()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ibsweep-guest"
QEMU = "qemu-system-x86_64"
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"

# The command runs as a service, so that it can try others.
# None of the host's enabled services and mounts may start in the guest, and nothing may clean away temporary files.
START = """
fabric up
mount -t tmpfs units /etc/systemd/system
: >/etc/fstab
ln -s /dev/null /etc/systemd/system/systemd-tmpfiles-setup.service
cat >/etc/systemd/system/job.service <<UNIT
[Service]
ExecStart=/bin/sh /run/job/run
UNIT
exec /lib/systemd/systemd --unit=job.service
"""


def fail(message: str) -> NoReturn:
    print(f"guest: {message}", file=sys.stderr)
    sys.exit(125)


def run(*command: str | Path, cwd: Path | None = None, feed: bytes = b"") -> bytes:
    done = subprocess.run(command, cwd=cwd, input=feed, capture_output=True, check=False)
    if done.returncode:
        fail(f"{shlex.join(map(str, command))} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def apt(program: str, *arguments: str, cwd: Path | None = None) -> str:
    """Runs apt on package lists of our own, which can be brought up to date without being root."""
    state = CACHE / "apt"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    options = ["-o", f"Dir::State::Lists={state}/lists", "-o", f"Dir::Cache={state}"]
    return run("env", "LC_ALL=C", program, *options, *arguments, cwd=cwd).decode()


@functools.cache
def update_lists() -> None:
    apt("apt-get", "update")


def kernel_packages(package: str) -> set[str]:
    text = apt("apt-cache", "depends", package)
    needed = re.findall(r"^ +Depends: (linux-(?:image|headers|kbuild)\S+)", text, re.M)
    return {package}.union(*map(kernel_packages, needed))


def unpack(root: Path, packages: Iterable[str]) -> None:
    """Nothing is installed, and `root` appears only once it is whole."""
    print(f"guest: downloading Debian's packages into {root}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        work = Path(name)
        apt("apt-get", "download", *packages, cwd=work)
        for package in work.glob("*.deb"):
            run("dpkg-deb", "--extract", package, work / "root")
        # The kernel's headers name each other by the paths that they would be installed at.
        for makefile in work.glob("root/usr/src/*/Makefile"):
            makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {root}/usr/src/"))
        (work / "root").rename(root)


def get_kernel(flavour: str) -> Path:
    """Returns the directory that holds Debian's kernel, its headers and busybox."""
    root = CACHE / f"linux-{flavour}"
    if not root.exists():
        update_lists()
        image, headers = (kernel_packages(f"linux-{part}-{flavour}") for part in ("image", "headers"))
        unpack(root, {"busybox-static", *image, *headers})
    return root


def get_qemu() -> list[str]:
    """Returns the command for QEMU. Installing it could remove a backported qemu-utils, so it is unpacked."""
    if shutil.which(QEMU):
        return [QEMU]
    # Only the libraries that this machine lacks are unpacked, so a copy that does not start is made anew.
    root = CACHE / "qemu"
    libraries = root / "usr/lib/x86_64-linux-gnu"
    environment = ["env", f"LD_LIBRARY_PATH={libraries}:{root}/lib/x86_64-linux-gnu"]
    command = [*environment, f"QEMU_MODULE_DIR={libraries}/qemu", f"{root}/usr/bin/{QEMU}"]
    if subprocess.run([*command, "--version"], capture_output=True, check=False).returncode:
        shutil.rmtree(root, ignore_errors=True)
        update_lists()
        plan = apt("apt-get", "install", "--simulate", "--no-install-recommends", "qemu-system-x86")
        unpack(root, re.findall(r"^Inst (\S+)", plan, re.M))
    return [*command, "-L", f"{root}/usr/share/qemu", "-L", f"{root}/usr/share/seabios"]


def copy_modules(root: Path, names: list[str], to: Path) -> list[str]:
    """Copies these modules and those that they need, and returns them in loading order."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in root.rglob("*.ko*")}
    order: list[str] = []

    def add(name: str) -> None:
        if name in order or name not in files:  # without a file, it is built in
            return
        code = files[name].read_bytes()
        code = lzma.decompress(code) if files[name].suffix == ".xz" else code
        for needed in re.findall(rb"\0depends=([\w,-]*)\0", code)[0].decode().split(","):
            add(needed.replace("-", "_"))
        (to / f"{name}.ko").write_bytes(code)
        order.append(name)

    for name in names:
        add(name)
    return order


def build(root: Path) -> Path:
    """Returns the initial file system, which holds the module, the bridge and the scripts."""
    digest = hashlib.sha256(b"".join((HERE / name).read_bytes() for name in SOURCES)).hexdigest()
    initramfs = root / f"initramfs-{digest[:12]}"
    if initramfs.exists():
        return initramfs
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        work = Path(name)
        image = work / "image"
        lab = image / "lab"
        (lab / "bin").mkdir(parents=True)
        for source in SOURCES:
            shutil.copy(HERE / source, work)
        (work / "Kbuild").write_text("obj-m := simhca.o\nccflags-y := -Werror\n")
        headers = next(root.glob("usr/src/*/.config")).parent
        # Type information for BPF is left out, because it would need pahole.
        run("make", "-C", headers, f"M={work}", "W=1", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
        run("gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", lab / "bridge", work / "bridge.c")
        shutil.copy(work / "simhca.ko", lab)
        shutil.copy(next(root.glob("**/bin/busybox")), lab)
        for script in (shutil.copy(work / "init", image), shutil.copy(work / "fabric", lab / "bin")):
            os.chmod(script, 0o755)
        for applet in ("insmod", "rmmod", "poweroff"):
            (lab / "bin" / applet).symlink_to("../busybox")
        (lab / "boot-modules").write_text(" ".join(copy_modules(root, BOOT_MODULES, lab)))
        (lab / "ib-modules").write_text(" ".join(copy_modules(root, ["ib_umad"], lab)))
        archive = run(lab / "busybox", "cpio", "-o", "-H", "newc", "-R", "0:0", cwd=image, feed=run("find", cwd=image))
        (work / "initramfs").write_bytes(archive)
        (work / "initramfs").rename(initramfs)
    return initramfs


def fat_tree(leaves: int, spines: int, hosts: int) -> str:
    """Returns ibsim's description of `leaves` switches with `hosts` hosts each, all cabled to every spine."""
    links: dict[str, list[tuple[str, int]]] = defaultdict(list)

    def cable(a: str, b: str) -> None:
        links[a].append((b, len(links[b]) + 1))
        links[b].append((a, len(links[a])))

    for leaf in range(leaves):
        for host in range(hosts):
            cable(f"node{leaf * hosts + host:05} mlx5_0", f"leaf{leaf:03}")
        for spine in range(spines):
            cable(f"leaf{leaf:03}", f"spine{spine:03}")
    return "\n".join(
        f'{"Hca" if name.startswith("node") else "Switch"} {len(peers)} "{name}"\n'
        + "".join(f'[{n}] "{peer}"[{port}] w=2 s=4 e=4\n' for n, (peer, port) in enumerate(peers, 1))
        for name, peers in links.items()
    )


def write_job(job: Path, topology: str, command: list[str]) -> None:
    adapters = re.findall(r'^(?:Hca|Ca)\s+\d+\s+"(.*?)"', topology, re.M) or fail("the topology has no adapter")
    sizes = [int(n) + 1 for n in re.findall(r"^(?:Switch|Hca|Ca|Rt)\s+(\d+)", topology, re.M)]
    switches = len(re.findall(r"^Switch\s", topology, re.M))
    settings = {
        "ibsim_limits": f"-N {len(sizes) + 8} -S {switches + 8} -P {sum(sizes) + 64} -L 49151",
        "local_node": adapters[0],
        "remote_node": adapters[-1],
    }
    environment = f"export PATH={shlex.quote(f'/run/lab/bin:{PATH}')} HOME=/root LANG=C.UTF-8"
    script = [
        environment,
        "exec </dev/null >>/run/job/output 2>&1",
        f"(cd {shlex.quote(os.getcwd())} && exec {shlex.join(command)})",
        "echo $? >/run/job/status",
        "poweroff -f",
    ]
    (job / "fabric.net").write_text(topology)
    (job / "settings").write_text("".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items()))
    (job / "start").write_text(f"{environment}\ntrap 'poweroff -f' EXIT{START}")
    (job / "run").write_text("\n".join(script))
    for output in ("output", "status", "console"):
        (job / output).touch()


def boot(qemu: list[str], root: Path, initramfs: Path, job: Path, seconds: float) -> None:
    """Runs the guest until it powers off or its time is up, and passes on its output as it comes."""
    share = "local,security_model=none,multidevs=remap"
    command = [
        *qemu,
        *"-accel tcg -m 2048 -nodefaults -nic none -display none -no-reboot".split(),
        # While the guest computes, its clock counts instructions, so a busy host cannot make timeouts fire.
        *("-icount", "shift=1,sleep=on"),
        *("-kernel", str(next(root.glob("boot/vmlinuz-*"))), "-initrd", str(initramfs)),
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off", "-serial", f"file:{job}/console"),
        *("-virtfs", f"{share},mount_tag=host,path=/,readonly=on"),
        *("-virtfs", f"{share},mount_tag=job,path={job}"),
    ]
    deadline = time.monotonic() + seconds
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as guest, open(job / "output", "rb") as output:
        try:
            running = True
            while running:
                time.sleep(0.2)
                running = guest.poll() is None and time.monotonic() < deadline
                sys.stdout.buffer.write(output.read())
                sys.stdout.flush()
        finally:
            guest.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topology", type=Path, metavar="FILE", help="in ibsim's format (default: 38 nodes)")
    parser.add_argument("--kernel", default="amd64", metavar="FLAVOUR", help="as in linux-image-FLAVOUR")
    parser.add_argument("--timeout", type=float, default=1800, metavar="SECONDS", help="for the whole guest")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        fail("this needs x86-64 Debian, whose kernel it boots")
    if not all(shutil.which(program, path=PATH) for program in ("ibsim", "opensm", "gcc", "make", "systemctl")):
        fail("a program is missing; run scripts/setup build lab kernel")
    topology = args.topology.read_text() if args.topology else fat_tree(leaves=4, spines=2, hosts=8)

    signal.signal(signal.SIGTERM, lambda *_: fail("terminated"))  # This unwinds, which ends QEMU too.
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        qemu = get_qemu()
        root = get_kernel(args.kernel)
        initramfs = build(root)
    with tempfile.TemporaryDirectory(prefix="ibsweep-guest-") as name:
        job = Path(name)
        write_job(job, topology, args.command)
        boot(qemu, root, initramfs, job, args.timeout)
        console = (job / "console").read_text(errors="replace")[-6000:]
        status = (job / "status").read_text()
        return int(status or fail(f"it stopped early, or ran for over {args.timeout:g} s. Its console:\n{console}"))


if __name__ == "__main__":
    sys.exit(main())
