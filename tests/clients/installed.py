"""Tests what can differ between platforms and packages. scripts/test-release gives it a server and a command."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

COMMAND = os.environ["TEST_COMMAND"].splitlines()
IS_WINDOWS = COMMAND[-1].endswith(".exe")
PORT = os.environ["PG_PORT"]
PASSWORD = "open sesame"
ROOT_CERTIFICATE = Path("root.crt").absolute()
PATIENCE = 60
# A tenth of the 104 MB that the better of the Node servers in docs/performance.md takes.
MAX_RESIDENT_BYTES = 10_400_000
ENDLESS_WRITE = "DO $$ BEGIN INSERT INTO notes VALUES (9, 'never'); LOOP END LOOP; END $$"
ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


def psql(sql: str) -> str:
    command = [os.environ["TEST_PSQL"], "-XqAt", "-h", "127.0.0.1", "-p", PORT, "-U", "postgres", "-c", sql]
    return subprocess.check_output(command, encoding="utf-8", env={"PGCLIENTENCODING": "UTF8"}).strip()


def is_writing() -> bool:
    return psql("SELECT count(*) FROM pg_locks WHERE relation = 'notes'::regclass AND mode = 'RowExclusiveLock'") != "0"


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def native(path: Path) -> str:
    """Wine shows the whole file system as drive Z."""
    return "Z:" + str(path).replace("/", "\\") if IS_WINDOWS else str(path)


class Server:
    def __init__(self, command: list[str], environment: dict[str, str], directory: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, env=environment, cwd=directory, stdin=pipe, stdout=pipe, bufsize=0)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.last_id = 0

    def send(self, **message: object) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode() + b"\r\n")

    def begin(self, tool: str, **arguments: object) -> None:
        self.last_id += 1
        self.send(id=self.last_id, method="tools/call", params={"name": tool, "arguments": arguments})

    def result(self) -> Json:
        reply = json.loads(self.output.readline())
        assert reply["id"] == self.last_id, reply
        content: Json = json.loads(reply["result"]["content"][0]["text"])
        return content

    def call(self, tool: str, **arguments: object) -> Json:
        self.begin(tool, **arguments)
        return self.result()

    def begin_endless_write(self) -> None:
        self.begin("pg_execute", sql=ENDLESS_WRITE)
        wait_until(is_writing)

    def close(self) -> int:
        self.input.close()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.output.close()


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="données ", dir=Path.cwd()))
        psql("SET ROLE app; CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, '抹茶')")
        self.addCleanup(psql, "SET lock_timeout = '10s'; DROP TABLE notes")

    def environment(self, **settings: str) -> dict[str, str]:
        """An empty value unsets one of these. With no time limit, only a cancellation ends a statement."""
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.directory),
            "LOG_LEVEL": "SEVERE",
            "PG_URL": f"postgresql://app@localhost:{PORT}/postgres?hostaddr=127.0.0.1&sslmode=verify-full",
            "PG_PASSWORD": PASSWORD,
            "PG_SSLROOTCERT": native(ROOT_CERTIFICATE),
            "PG_STATEMENT_TIMEOUT": "0",
        } | settings

    def start(self, **settings: str) -> Server:
        server = Server(COMMAND, self.environment(**settings), self.directory)
        self.addCleanup(server.close)
        return server

    def run_once(self, *arguments: str, **settings: str) -> subprocess.CompletedProcess[str]:
        command, environment = [*COMMAND, *arguments], self.environment(**settings)
        return subprocess.run(
            command, env=environment, input="", check=False, capture_output=True, text=True, timeout=PATIENCE
        )

    def assert_connects(self, server: Server) -> None:
        result = server.call("pg_query", sql=ENCRYPTED)
        self.assertEqual(result.get("rows"), [[True]], result)

    def assert_write_was_stopped(self) -> None:
        wait_until(lambda: not is_writing())
        self.assertEqual(psql("SELECT count(*) FROM notes"), "1")

    def assert_signal_stops_a_write(self, stop: signal.Signals) -> None:
        server = self.start()
        server.begin_endless_write()
        server.process.send_signal(stop)
        self.assertEqual(server.process.wait(PATIENCE), 128 + stop)
        self.assert_write_was_stopped()


class Everywhere(Case):
    def test_arguments_and_exit_statuses(self) -> None:
        self.assertEqual(self.run_once("--version").stdout, f"mcp-postgresql {os.environ['TEST_VERSION']}\n")
        found = self.run_once("call", "pg_query", '{"sql": "SELECT body, 1.10 FROM notes WHERE body = \'抹茶\'"}')
        self.assertEqual((found.returncode, json.loads(found.stdout)["rows"]), (0, [["抹茶", "1.10"]]))
        self.assertEqual(self.run_once("call", "pg_query", '{"sql": "TABLE missing"}').returncode, 1)
        self.assertEqual(self.run_once("--no-such-flag").returncode, 2)
        self.assertEqual(self.run_once("check").returncode, 0)

    def test_tls_is_verified(self) -> None:
        self.assert_connects(self.start())
        deceived = self.start(PG_SSLROOTCERT=native(ROOT_CERTIFICATE.with_name("stranger.crt")))
        self.assertIn("invalid peer certificate", deceived.call("pg_query", sql=ENCRYPTED)["error"])

    def test_a_write_is_audited_and_undone(self) -> None:
        audit = self.directory / "audit.jsonl"
        audit.write_text('{"torn')
        server = self.start(PG_AUDIT_FILE=native(audit))
        server.call("pg_execute", sql="UPDATE notes SET body = ? WHERE id = 1", params=["thé"])
        self.assertEqual(psql("SELECT body FROM notes"), "thé")
        server.call("pg_undo")
        self.assertEqual(psql("SELECT body FROM notes"), "抹茶")
        self.assertEqual(server.close(), 0)
        tools = [json.loads(line)["tool"] for line in audit.read_text().splitlines()[1:]]
        self.assertEqual(tools, ["pg_execute", "pg_execute", "pg_undo", "pg_undo"])

    def test_an_export_appears_whole_and_overwrites_nothing(self) -> None:
        server, file = self.start(PG_EXPORT_DIR=native(self.directory)), self.directory / "thé.csv"
        self.assertEqual(server.call("pg_export", sql="TABLE notes", file=native(file)).get("path"), native(file))
        for name in ["thé.csv", "../out.csv", "..\\out.csv", "C:out.csv", "thé.csv:stream.csv"]:
            self.assertIn("error", server.call("pg_export", sql="SELECT 1", file=name), name)
        self.assertIn("error", server.call("pg_export", sql="SELECT 1 / (id - 1) FROM notes", file="failed.csv"))
        self.assertEqual(file.read_text("utf-8-sig").splitlines(), ["id,body", "1,抹茶"])
        self.assertEqual(list(self.directory.iterdir()), [file])

    def test_scripts_come_only_from_their_directory(self) -> None:
        inside, outside = self.directory / "scripts/v1/add.sql", self.directory / "outside.sql"
        inside.parent.mkdir(parents=True)
        for file in (inside, outside):
            file.write_bytes(b"\xef\xbb\xbfINSERT INTO notes\r\nSELECT max(id) + 1 FROM notes;\r\n")
        server = self.start(PG_SCRIPT_DIR=native(self.directory / "scripts"))
        for name in ["v1/add.sql", "v1\\add.sql" if IS_WINDOWS else "./v1/add.sql", native(inside)]:
            self.assertNotIn("error", server.call("pg_migrate", file=name), name)
        for name in ["../outside.sql", "..\\outside.sql", native(outside), str(outside), "NUL"]:
            self.assertEqual(server.call("pg_migrate", file=name).get("kind"), "not_found", name)
        self.assertEqual(psql("SELECT count(*) FROM notes"), "4")

    def test_a_cancelled_write_is_rolled_back(self) -> None:
        server = self.start()
        server.begin_endless_write()
        server.send(method="notifications/cancelled", params={"requestId": server.last_id})
        self.assert_write_was_stopped()
        self.assert_connects(server)

    def test_ctrl_c_stops_a_write(self) -> None:
        self.assert_signal_stops_a_write(signal.SIGINT)

    def test_a_client_that_goes_away_stops_its_write(self) -> None:
        server = self.start()
        server.begin_endless_write()
        server.output.close()
        self.assertEqual(server.close(), 128 + signal.SIGPIPE)
        self.assert_write_was_stopped()

    def test_a_slow_call_is_answered_after_the_input_ends(self) -> None:
        server = self.start(PG_STATEMENT_TIMEOUT="1")
        server.begin("pg_execute", sql=ENDLESS_WRITE)
        server.input.close()
        self.assertEqual(server.result()["kind"], "timeout")
        self.assertEqual(server.close(), 0)


class Unix(Case):
    def test_sigterm_stops_a_write(self) -> None:
        self.assert_signal_stops_a_write(signal.SIGTERM)

    def test_the_password_command_runs_in_sh(self) -> None:
        self.assert_connects(self.start(PG_PASSWORD="", PG_PASSWORD_COMMAND="echo 'open' \"sesame\""))


class Windows(Case):
    drive = Path(os.environ.get("WINEPREFIX", "")) / "drive_c"

    def test_libpq_files_are_found_in_appdata(self) -> None:
        [application_data] = self.drive.glob("users/*/AppData/Roaming")
        libpq = application_data / "postgresql"
        libpq.mkdir()
        self.addCleanup(shutil.rmtree, libpq)
        service = f"[shop]\nhost=localhost\nhostaddr=127.0.0.1\nport={PORT}\nuser=app\nsslmode=verify-full\n"
        (libpq / ".pg_service.conf").write_text(service, newline="\r\n")
        shutil.copy(ROOT_CERTIFICATE, libpq)
        server = self.start(PG_URL="service=shop", PG_PASSWORD="", PG_SSLROOTCERT="")
        self.assertIn("pgpass.conf", server.call("pg_query", sql=ENCRYPTED)["hint"])
        (libpq / "pgpass.conf").write_text(f"localhost:{PORT}:*:app:{PASSWORD}\n", newline="\r\n")
        self.assert_connects(server)

    def test_a_tilde_is_the_profile(self) -> None:
        [application_data] = self.drive.glob("users/*/AppData/Roaming")
        shutil.copy(ROOT_CERTIFICATE, application_data)
        self.assert_connects(self.start(PG_SSLROOTCERT=r"~\AppData\Roaming\root.crt"))

    def test_the_password_command_keeps_its_quotes(self) -> None:
        script, secret = self.directory / "print it.cmd", self.directory / "my secret.txt"
        script.write_text("@type %1\n", newline="\r\n")
        secret.write_text(f"{PASSWORD}\n", newline="\r\n")
        self.assert_connects(self.start(PG_PASSWORD="", PG_PASSWORD_COMMAND=f'"{native(script)}" "{native(secret)}"'))

    def test_devices_and_sockets_are_refused(self) -> None:
        server = self.start(PG_EXPORT_DIR=native(self.directory))
        for name in ["nul.csv", "Com1.x.csv", "CON .csv"]:
            self.assertIn("device", server.call("pg_export", sql="SELECT 1", file=name)["error"])
        self.assertIn("plain name", server.call("pg_export", sql="SELECT 1", file="why?.csv")["error"])
        self.assertNotIn("error", server.call("pg_export", sql="SELECT 1", file="console.csv"))
        self.assertIn("device", self.run_once(PG_AUDIT_FILE="NUL").stderr)
        self.assertIn("not supported on Windows", self.run_once(PG_HOST=str(self.directory)).stderr)

    def test_an_undo_outlives_the_process(self) -> None:
        settings = {"PG_UNDO_DIR": native(self.directory / "undo")}
        server = self.start(**settings)
        undo = server.call("pg_execute", sql="DELETE FROM notes WHERE id = 1")["undo"]
        server.process.kill()
        self.assertEqual(self.start(**settings).call("pg_undo", id=undo)["undone"], undo)


class Launcher(Case):
    def test_sighup_is_passed_on(self) -> None:
        self.assert_signal_stops_a_write(signal.SIGHUP)

    def test_a_killed_binary_is_reported(self) -> None:
        server = self.start()
        self.assert_connects(server)
        launcher = server.process.pid
        os.kill(int(subprocess.check_output(["pgrep", "-P", str(launcher)])), signal.SIGKILL)
        self.assertEqual(server.process.wait(PATIENCE), 128 + signal.SIGKILL)

    def test_a_missing_binary_is_explained(self) -> None:
        alone = shutil.copytree(Path(COMMAND[0]).resolve().parent, self.directory / "launcher")
        failed = subprocess.run([alone / "launcher.js"], input="", check=False, capture_output=True, text=True)
        self.assertEqual((failed.returncode, failed.stdout), (1, ""))
        self.assertIn("linux-x64 is not installed", failed.stderr)


class Bundle(Case):
    def start_as_a_client_would(self, **fields: str) -> Server:
        bundle = Path(COMMAND[0]).parent
        manifest = json.loads((bundle / "manifest.json").read_text())
        self.assertEqual(manifest["version"], os.environ["TEST_VERSION"])
        text = json.dumps(manifest["server"]["mcp_config"]).replace("${__dirname}", str(bundle))
        for name, field in manifest["user_config"].items():
            text = text.replace(f"${{user_config.{name}}}", fields.get(name, str(field["default"])))
        config = json.loads(text)
        server = Server([config["command"]], config["env"] | {"LOG_LEVEL": "SEVERE"}, self.directory)
        self.addCleanup(server.close)
        return server

    def test_no_default_overrides_the_url(self) -> None:
        url = f"postgresql://app:open%20sesame@localhost:{PORT}/template1?hostaddr=127.0.0.1&sslmode=verify-full"
        server = self.start_as_a_client_would(url=url, root_certificate=str(ROOT_CERTIFICATE))
        self.assertEqual(server.call("pg_query", sql="SELECT user, current_database()")["rows"], [["app", "template1"]])
        self.assertIn("error", self.start_as_a_client_would(url=url).call("pg_query", sql=ENCRYPTED))

    def test_fields_work_without_a_url(self) -> None:
        self.assert_connects(self.start_as_a_client_would(port=PORT, username="app", password=PASSWORD))


class Memory(Case):
    """Only for a binary that runs natively, with no launcher."""

    def test_reads_take_a_tenth_of_a_node_servers_memory(self) -> None:
        server = self.start()
        for _ in range(100):
            result = server.call("pg_query", sql="SELECT n, md5(n::text) FROM generate_series(1, 200) n")
            self.assertEqual(result["row_count"], 200)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        peak_kib = int(status.partition("VmHWM:")[2].split()[0])
        self.assertLess(peak_kib * 1024, MAX_RESIDENT_BYTES)


if __name__ == "__main__":
    unittest.main()
