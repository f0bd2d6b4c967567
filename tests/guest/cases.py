"""ibsweep on Linux's own MAD layer. These cases run inside the guest; scripts/test-kernel starts them."""

import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from socket import create_connection, gethostname
from typing import Any

# The package installs this. What the guest writes never reaches the host.
BINARY = "/usr/bin/ibsweep"
STORE = Path("/var/lib/ibsweep")
LAB = Path("/run/lab")
LOCAL_PORT = Path("/sys/class/infiniband/sim0/ports/1")
UNLINK, RELINK = 'Unlink "node00000 mlx5_0"[1]', 'ReLink "node00000 mlx5_0"[1]'
NODES, PORTS = 38, 80
# The management classes of discovery, of subnet administration and of performance agents.
DIRECTED, SA, PMA = "0x81", "0x03", "0x04"
# Only a case that fails waits this long. A busy host slows the guest's clock too.
PATIENCE_SECONDS = 60
ERRORS = {
    ("leaf001", 3): {"SymbolErrorCounter": 65535, "PortRcvErrors": 12},
    ("spine001", 2): {"LinkDownedCounter": 7, "PortXmitDiscards": 300},
    ("node00020 mlx5_0", 1): {"LinkErrorRecoveryCounter": 5, "VL15Dropped": 9},
}

if not Path("/sys/module/simhca").exists():
    sys.exit("These cases unload modules and replace files, so they run only in the guest. Use scripts/test-kernel.")

Json = dict[str, Any]


class Run:
    """A command that has ended. Its text is all that it printed, on one line, so that wrapping does not matter."""

    def __init__(self, *command: str | Path) -> None:
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
        self.command, self.status, self.stdout, self.stderr = command, done.returncode, done.stdout, done.stderr
        self.text = " ".join(f"{self.stdout} {self.stderr}".split())

    def __str__(self) -> str:
        command = " ".join(map(str, self.command))
        return f"`{command}` gave status {self.status}.\nstdout: {self.stdout[:700]}\nstderr: {self.stderr[:1500]}"

    def json(self) -> Json:
        assert self.stdout.startswith("{"), self
        document: Json = json.loads(self.stdout)
        return document

    def ports(self) -> dict[tuple[str, int], Json]:
        return {(node["name"], port["port"]): port for node in self.json()["nodes"] for port in node["ports"]}

    def expect(self, status: int, says: tuple[str, ...] = (), never: tuple[str, ...] = ()) -> "Run":
        assert self.status == status, f"The status should be {status}. {self}"
        for words in says:
            assert words in self.text, f"It should say {words!r}. {self}"
        for words in never:
            assert words not in self.text, f"It should not say {words!r}. {self}"
        return self

    def only_problem(self, *says: str, never: tuple[str, ...] = ()) -> str:
        """Checks that a scan is incomplete for one reason, and returns the line that gives it."""
        self.expect(3)
        lines = [line for line in self.stderr.splitlines() if line.startswith("  ")]
        assert len(lines) == 1, f"There should be one problem, not {len(lines)}. {self}"
        assert all(words in lines[0] for words in says), f"The problem should say {says}. {self}"
        assert not any(words in self.stderr for words in never), f"It should say none of {never}. {self}"
        return lines[0]


def ibsweep(*arguments: str) -> Run:
    run = Run(BINARY, *arguments)
    assert "\\n" not in run.stderr and ("json" in arguments or "\\n" not in run.stdout), f"A literal \\n. {run}"
    return run


def scan(*arguments: str) -> Run:
    return ibsweep("--format", "json", *arguments)


def sh(*command: str | Path) -> str:
    return Run(*command).expect(0).stdout


def fabric(*arguments: str) -> str:
    return sh("fabric", *arguments)


def wait_for(what: str, condition: Callable[[], object], context: Callable[[], str] = str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain for {what}.\n{context()[-2000:]}"
        time.sleep(0.2)


def local(attribute: str) -> str:
    return (LOCAL_PORT / attribute).read_text().strip()


def wait_for_state(state: str) -> None:
    wait_for(f"the local port to be {state}", lambda: local("state").endswith(state))


def load_umad() -> None:
    if not Path("/sys/module/ib_umad").exists():
        sh("insmod", LAB / "ib_umad.ko")


def unload_umad() -> None:
    """OpenSM holds the module too. The ports stay active without it."""
    fabric("sm", "stop")
    sh("rmmod", "ib_umad")


def set_errors(errors: dict[tuple[str, int], dict[str, int]]) -> None:
    lines = [
        f'PerformanceSet "{node}"[{port}] PortCounters.{counter}={value}'
        for (node, port), counters in errors.items()
        for counter, value in counters.items()
    ]
    answer = fabric("console", *lines)
    assert answer.count("has been set") == len(lines), answer


def perfquery(port: Json, *flags: str) -> dict[str, int]:
    text = sh("perfquery", *flags, str(port["lid"]), str(port["port"]))
    return {name: int(value) for name, value in re.findall(r"^(\w+):\.+(\d+)$", text, re.M) if name != "PortSelect"}


def assert_errors_were_read(run: Run) -> None:
    """Every port that was read has the errors of ERRORS, and no others of those kinds."""
    names = {name for counters in ERRORS.values() for name in counters}
    for key, port in run.ports().items():
        if port["read"] == "ok":
            found = {name: port["counters"][name] for name in names if port["counters"][name]}
            assert found == ERRORS.get(key, {}), f"{key} has {found}."


def assert_manager_is_not_blamed(run: Run) -> None:
    document = run.json()
    assert not document["manager_missing"], run
    assert all(finding["kind"] != "subnet-manager" for finding in document["findings"]), run


class Case(unittest.TestCase):
    """Each case starts on a healthy subnet, whatever the one before it did."""

    def will_damage_the_subnet(self) -> None:
        self.addCleanup(fabric, "up")

    def inject_errors(self) -> None:
        self.addCleanup(set_errors, {key: dict.fromkeys(counters, 0) for key, counters in ERRORS.items()})
        set_errors(ERRORS)


class Scans(Case):
    def test_the_topology_is_that_of_ibnetdiscover(self) -> None:
        pattern = r"^\w+ +(\d+) +(\d+) (0x\w+) (\w+) (\w+) - \w+ +\d+ +(\d+) (0x\w+) \( '(.*?)'"
        theirs = set(re.findall(pattern, sh("ibnetdiscover", "-p"), re.M))
        run = scan().expect(0)
        nodes = run.json()["nodes"]
        port_guids = {(node["guid"], port["port"]): port["guid"] for node in nodes for port in node["ports"]}
        ours = set()
        for (name, number), port in run.ports().items():
            peer = port["peer"]
            near = (str(port["lid"]), str(number), port["guid"], port["width"], port["speed"])
            ours.add((*near, str(peer["port"]), port_guids[peer["guid"], peer["port"]], name))
        self.assertEqual((len(nodes), len(theirs)), (NODES, PORTS))
        self.assertEqual(ours, theirs)

    def test_the_counters_are_those_of_perfquery(self) -> None:
        self.inject_errors()
        sample = [*ERRORS, ("node00000 mlx5_0", 1)]
        ports = scan().ports()
        before = {key: perfquery(ports[key]) | perfquery(ports[key], "-x") for key in sample}
        run = scan().expect(1)
        assert_errors_were_read(run)
        for key in sample:
            ours = run.ports()[key]["counters"]
            # The queries themselves are traffic, so a reading lies between the ones around it.
            after = perfquery(ports[key]) | perfquery(ports[key], "-x")
            self.assertLessEqual({"PortXmitData", "PortRcvPkts", "SymbolErrorCounter"}, ours.keys() & after.keys())
            for name in ours.keys() & after.keys():
                self.assertTrue(before[key][name] <= ours[name] <= after[name], f"{key} {name} is {ours[name]}.")

    def test_a_report_names_its_origin(self) -> None:
        host, lid, sm_lid = gethostname(), int(local("lid"), 16), int(local("sm_lid"), 16)
        origin = {"host": host, "device": "sim0", "port": 1, "lid": lid, "sm_lid": sm_lid}
        self.assertEqual(scan().expect(0).json().get("origins"), [origin])
        self.assertRegex(ibsweep().expect(0).stdout, rf"from {host} sim0 port 1\.\n\Z")

    def test_doctor_finds_nothing_wrong(self) -> None:
        ibsweep("doctor").expect(0, says=("sim0 port 1", "umad0"))

    def test_clearing_reports_the_errors_and_then_zeroes_them(self) -> None:
        self.inject_errors()
        ibsweep("-k", "--dry-run").expect(1)
        run = scan("-k").expect(1)
        assert_errors_were_read(run)
        for key, counters in ERRORS.items():
            left = perfquery(run.ports()[key])
            self.assertEqual({name: left[name] for name in counters}, dict.fromkeys(counters, 0))
        scan().expect(0)

    def test_a_switch_with_a_silent_agent_is_one_problem(self) -> None:
        self.addCleanup(fabric, "mute")
        fabric("mute", str(scan().ports()["leaf002", 1]["lid"]))
        run = scan()
        run.only_problem("leaf002")
        unread = {key for key, port in run.ports().items() if port["read"] == "failed"}
        self.assertEqual(unread, {("leaf002", number) for number in range(1, 11)})

    def test_a_route_must_leave_by_the_local_port(self) -> None:
        ibsweep("-D", "0,2").expect(2, says=("0,1",), never=("os error",))
        self.assertEqual([node["name"] for node in scan("-D", "0,1").expect(0).json()["nodes"]], ["leaf000"])


class RemoteManager(Case):
    """OpenSM runs at the last host, so its table of paths crosses the cable in many segments."""

    @classmethod
    def setUpClass(cls) -> None:
        cls.addClassCleanup(fabric, "up")
        fabric("sm", "start", "sim1")

    def traced_scan(self) -> tuple[Run, list[str]]:
        trace, log = LAB / "sim0.out", LAB / "opensm.log"
        fabric("trace", "1")
        traced, logged = trace.stat().st_size, log.stat().st_size
        run = scan("-C", "sim0")
        fabric("trace", "0")
        packets = trace.read_text()[traced:].splitlines()
        # The kernel's acknowledgements have the method and the attribute of the query too.
        queries = [line for line in packets if "method 12 attribute 0035" in line and "rmpp" not in line]
        self.assertEqual(len(queries), 1, "The path query should be sent once.")
        self.assertNotIn("ERR 5430", log.read_text()[logged:])
        return run, packets

    def test_a_scan_gets_its_paths(self) -> None:
        self.assertNotEqual(local("sm_lid"), local("lid"))
        run, packets = self.traced_scan()
        self.assertEqual((len(run.expect(0).ports()), run.json()["warnings"]), (PORTS, []))
        self.assertTrue(any(line.endswith("rmpp 1 segment 5") for line in packets))

    def test_a_lost_segment_is_waited_for(self) -> None:
        fabric("at", SA, "8", "drop")
        run, packets = self.traced_scan()
        self.assertTrue(any("lost-in" in line and "rmpp 1" in line for line in packets), "No segment was lost.")
        self.assertEqual(run.expect(0).json()["warnings"], [])

    def test_five_percent_loss_gives_no_wrong_value(self) -> None:
        self.inject_errors()
        self.addCleanup(fabric, "loss", "0")
        fabric("loss", "5")
        # One request in a thousand is lost on all three tries, so an honest scan may be incomplete.
        for _ in range(10):
            run, packets = self.traced_scan()
            self.assertTrue(any("lost-" in line for line in packets))
            assert_errors_were_read(run)
            if run.status != 3:
                break
        run.expect(1)
        self.assertEqual([port["read"] for port in run.ports().values()], ["ok"] * PORTS)


class Partitions(Case):
    def assert_p_key_is_named(self, *flags: str) -> None:
        run = scan(*flags)
        run.only_problem("P_Key", never=("no reply", "subnet manager"))
        assert_manager_is_not_blamed(run)
        self.assertEqual([port["read"] for port in run.ports().values()], ["failed"] * PORTS)
        ibsweep("doctor", *flags).expect(2, says=("P_Key",))

    def partition(self, rules: str, first_key: str) -> None:
        """OpenSM runs on the other adapter, because it needs its own port to be a full member."""
        self.will_damage_the_subnet()
        guid = "0x" + "".join(local("gids/0").split(":")[4:])
        (LAB / "partitions.conf").write_text(rules.format(guid=guid))
        fabric("sm", "start", "sim1")
        wait_for(f"P_Key {first_key} at index 0", lambda: local("pkeys/0") == first_key, lambda: local("pkeys/0"))

    def test_an_empty_entry_is_named(self) -> None:
        self.assert_p_key_is_named("-Y", "5")

    def test_an_index_beyond_the_table_is_named(self) -> None:
        self.assert_p_key_is_named("-Y", "999")

    def test_a_limited_member_is_told_so(self) -> None:
        self.partition("Default=0x7fff: ALL=limited, SELF=full;\n", "0x7fff")
        self.assert_p_key_is_named("-C", "sim0")

    def test_the_default_is_the_index_of_the_full_key(self) -> None:
        self.partition("Default=0x7fff: ALL=full;\nTenant=0x0001, indx0: {guid}=full;\n", "0x8001")
        self.assertEqual(len(scan("-C", "sim0").expect(0).ports()), PORTS)
        ibsweep("doctor", "-C", "sim0").expect(0)


class LocalFaults(Case):
    def setUp(self) -> None:
        self.will_damage_the_subnet()

    def assert_the_link_down_is_named(self, management_class: str, packets: int) -> None:
        fabric("at", management_class, str(packets), UNLINK)
        run = scan()
        problem = run.only_problem("local port", "down", never=("no reply", "subnet manager"))
        self.assertNotRegex(problem, r"leaf\d|spine\d")
        assert_manager_is_not_blamed(run)

    def test_a_port_that_goes_down_during_discovery(self) -> None:
        self.assert_the_link_down_is_named(DIRECTED, 60)

    def test_a_port_that_goes_down_while_counters_are_read(self) -> None:
        self.assert_the_link_down_is_named(PMA, 300)

    def test_a_dead_manager_whose_host_is_up(self) -> None:
        # That host's kernel refuses requests in the manager's place, which is no sign of life.
        fabric("sm", "stop")
        run = scan()
        self.assertTrue(run.json()["manager_missing"], run)

    def test_a_port_in_init(self) -> None:
        fabric("sm", "stop")
        fabric("console", UNLINK, RELINK)
        wait_for_state("INIT")
        for run in (ibsweep().expect(3), ibsweep("doctor").expect(2)):
            self.assertEqual(run.text.count("no subnet manager has made it active"), 1, run)

    def test_a_removed_adapter(self) -> None:
        fabric("at", PMA, "300", "unplug")
        during = ibsweep()
        self.assertIn(during.status, (2, 3), during)
        fabric("sm", "stop")
        fabric("unplug")
        for run in (during, ibsweep().expect(2), ibsweep("-C", "sim0").expect(2), ibsweep("doctor").expect(2)):
            self.assertRegex(run.text, "is gone|no InfiniBand adapter", run)
            self.assertNotIn("M_Key", run.text)

    def test_a_virtual_function(self) -> None:
        fabric("sm", "stop")
        for kind, number in {"no queue pair 0": 1, "a silent queue pair 0": 2}.items():
            fabric("unplug")
            fabric("plug", f"virtual_function={number}")
            for command in ("scan", "doctor"):
                with self.subTest(kind, command=command):
                    ibsweep(command).expect(2, says=("virtual function",), never=("M_Key",))


class Exporter:
    """A running `ibsweep serve`, known by its log."""

    def __init__(self, log: Path) -> None:
        self.log = log
        listening = re.compile(r"listening on \S*127\.0\.0\.1:(\d+)")
        wait_for("serve to listen", lambda: listening.search(log.read_text()), log.read_text)
        self.port = int(listening.findall(log.read_text())[0])

    def get(self, path: str) -> str:
        with create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS) as connection:
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return connection.makefile().read()

    def wait_for(self, **wanted: int) -> None:
        def reached() -> bool:
            page = self.get("/metrics")
            return all(f"\nibsweep_{name} {value}\n" in page for name, value in wanted.items())

        def context() -> str:
            lines = self.get("/metrics").splitlines()
            return "\n".join([self.log.read_text(), *(it for it in lines if re.match(r"ibsweep_\w+ ", it))])

        wait_for(f"the metrics {wanted}", reached, context)

    def wait_for_a_whole_scan(self) -> None:
        self.wait_for(up=1, subnet_manager_up=1, scan_problems=0)


class Serving(Case):
    FLAGS = ("--listen", "127.0.0.1:0", "--interval", "2")

    def setUp(self) -> None:
        self.log = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/run"))) / "log"
        self.log.touch()


class Serve(Serving):
    def serve(self) -> Exporter:
        with open(self.log, "w") as log:
            process = subprocess.Popen([BINARY, "serve", *self.FLAGS], stdout=log, stderr=log)
        self.addCleanup(self.stop, process)
        return Exporter(self.log)

    def stop(self, process: "subprocess.Popen[bytes]") -> None:
        process.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE_SECONDS)
        process.kill()
        self.assertEqual(process.wait(), 0, self.log.read_text())

    def test_it_outlasts_the_manager(self) -> None:
        self.will_damage_the_subnet()
        exporter = self.serve()
        exporter.wait_for_a_whole_scan()

        fabric("sm", "stop")
        exporter.wait_for(up=1, subnet_manager_up=0)
        fabric("sm", "start")
        exporter.wait_for_a_whole_scan()

    def test_it_outlasts_the_port_and_the_adapter(self) -> None:
        self.will_damage_the_subnet()
        exporter = self.serve()
        exporter.wait_for_a_whole_scan()

        fabric("console", UNLINK)
        exporter.wait_for(up=0)
        fabric("console", RELINK)
        fabric("sm", "start")
        exporter.wait_for_a_whole_scan()

        fabric("sm", "stop")
        fabric("unplug")
        exporter.wait_for(up=0)
        self.assertRegex(exporter.get("/healthz"), "(?s) 503 .*(is gone|no InfiniBand adapter)")
        fabric("plug")
        fabric("sm", "start")
        exporter.wait_for_a_whole_scan()
        self.assertNotRegex(self.log.read_text(), r"M_Key|\\n")

    def test_it_waits_for_the_module_and_lets_go_of_it(self) -> None:
        self.will_damage_the_subnet()
        unload_umad()
        exporter = self.serve()
        wait_for("a message about the module", lambda: "ib_umad" in self.log.read_text(), self.log.read_text)
        load_umad()
        fabric("sm", "start")
        exporter.wait_for_a_whole_scan()

        fabric("sm", "stop")
        wait_for("a pause in which ib_umad is free", lambda: Run("rmmod", "ib_umad").status == 0)
        exporter.wait_for(up=0)
        load_umad()
        fabric("sm", "start")
        exporter.wait_for_a_whole_scan()


class Unit(Serving):
    def start(self, settings: str = "") -> Exporter:
        """Starts the unit as it is shipped, but with its output in a file and these settings added."""
        overrides, flags = Path("/etc/systemd/system/ibsweep.service.d"), Path("/etc/default/ibsweep")
        overrides.mkdir()
        (overrides / "test.conf").write_text(f"[Service]\nStandardOutput=append:{self.log}\n{settings}")
        flags.write_text(f'IBSWEEP_FLAGS="{" ".join(self.FLAGS)}"\n')
        for folder in (overrides, STORE):
            self.addCleanup(shutil.rmtree, folder)
        self.addCleanup(flags.unlink)
        sh("systemctl", "daemon-reload")
        self.addCleanup(sh, "systemctl", "stop", "ibsweep")
        sh("systemctl", "start", "ibsweep")
        return Exporter(self.log)

    def test_it_scans_from_its_sandbox(self) -> None:
        self.start().wait_for_a_whole_scan()

    def test_it_may_start_before_the_module(self) -> None:
        self.will_damage_the_subnet()
        unload_umad()
        exporter = self.start()
        exporter.wait_for(up=0)
        self.assertFalse(Path("/sys/module/ib_umad").exists())
        load_umad()
        fabric("sm", "start")
        exporter.wait_for_a_whole_scan()

    def test_root_that_a_device_policy_refuses_is_not_told_to_be_root(self) -> None:
        exporter = self.start("DeviceAllow=\n")
        wait_for("a message about the device", lambda: "cannot open sim0" in self.log.read_text(), self.log.read_text)
        exporter.wait_for(up=0)
        self.assertNotRegex(self.log.read_text(), r"(?i)run (it |ibsweep )?as root|sudo")


class Package(Case):
    """The units as the package installs them, with no other set-up."""

    FAULT = ("leaf001", 3)
    FINDING = ("leaf001 port 3", "link-errors")

    def enable(self, unit: str) -> None:
        sh("systemctl", "daemon-reload")
        self.addCleanup(shutil.rmtree, STORE)
        self.addCleanup(sh, "systemctl", "disable", "--now", unit)
        sh("systemctl", "enable", "--now", unit)

    def inject_a_fault(self) -> None:
        self.addCleanup(set_errors, {self.FAULT: {"SymbolErrorCounter": 0}})
        set_errors({self.FAULT: {"SymbolErrorCounter": 54321}})

    def wait_for_status(self, status: int) -> None:
        def has_status() -> bool:
            time.sleep(2)
            return ibsweep("show").status == status

        wait_for(f"show to give status {status}", has_status, lambda: str(ibsweep("show")))

    def assert_the_fault_is_on_record(self) -> None:
        ibsweep("show").expect(1, says=self.FINDING)
        ibsweep("history").expect(1, says=(*self.FINDING, "54,321"))

    def test_the_service_records_a_fault_and_keeps_it_over_a_restart(self) -> None:
        self.enable("ibsweep.service")
        self.wait_for_status(0)
        self.inject_a_fault()
        self.wait_for_status(1)
        self.assert_the_fault_is_on_record()

        before = ibsweep("show", "--format", "json").json()["started"]
        sh("systemctl", "restart", "ibsweep")
        wait_for("a new scan", lambda: ibsweep("show", "--format", "json").json()["started"] != before)
        self.assert_the_fault_is_on_record()

    def test_the_timer_scans_and_its_service_fails_once_for_a_new_fault(self) -> None:
        self.enable("ibsweep-scan.timer")
        # The timer fires every five minutes, so the clock moves on to the next time. systemd may add a minute.
        sh("date", "--set", f"@{(int(time.time()) // 300 + 1) * 300 + 59}")
        self.wait_for_status(0)
        sh("systemctl", "stop", "ibsweep-scan.timer")
        sh("systemctl", "start", "ibsweep-scan.service")

        self.inject_a_fault()
        Run("systemctl", "start", "ibsweep-scan.service").expect(1)
        sh("systemctl", "start", "ibsweep-scan.service")
        self.assert_the_fault_is_on_record()


if __name__ == "__main__":
    # Triggers would rebuild the index of all man pages, which takes minutes under emulation.
    subprocess.run(["dpkg", "--install", "--no-triggers", sys.argv.pop(1)], check=True)
    unittest.main(verbosity=2)
