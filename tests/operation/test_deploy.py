"""Everything in deploy/, as far as it can be checked without a container engine or a running systemd."""

import functools
import http.client
import json
import re
import shlex
import shutil
import subprocess
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from collator_service import Collator
from collator_service.settings import CollatorSettings
from store_agent import Agent
from store_agent.partnership.settings import AgentSettings
from tests.operation.faults import BIN, QUICK, events, free_address, plain_environment, started, wait_for

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SERVICES = sorted(DEPLOY.glob("systemd/*.service"))
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
TOKEN = "test-only-token-0123456789"
MAX_EXPOSURE = 15
"""`systemd-analyze security` scores from 0 to 100."""
IN_SLIM_IMAGE = {
    "ld",
    "libc",
    "libdl",
    "libm",
    "libpthread",
    "librt",
    "libutil",
    "libgcc_s",
    "libstdc++",
    "libz",
}
"""From libc6, libgcc-s1, libstdc++6 and zlib1g, which every Debian has because apt needs them."""
NEVER_LOADED = re.compile("implicit/gpu/|numba/np/ufunc/(tbb|omp)pool")


def lines(path):
    text = path.read_text().replace("\\\n", " ")
    return [line for line in text.splitlines() if line.strip() and not line.startswith("#")]


def values(path, key):
    """Of a unit's `Key=` or a Dockerfile's `KEY`."""
    return [line[len(key) + 1 :] for line in lines(path) if re.match(f"{key}[= ]", line)]


@dataclass
class Process:
    command: list
    environment: dict
    writable: list
    probe: list = field(default_factory=list)


def with_options(command, path):
    """Set the variable of further options as the file's own comment says."""
    options = re.search("SIDELIGHT_TRAIN_OPTIONS=(.*)", path.read_text())
    return re.sub(r"\$\{?SIDELIGHT_TRAIN_OPTIONS\S*", lambda _: options[1], command)


def unit(name):
    path = DEPLOY / f"systemd/sidelight-{name}.service"
    [command], [state], [cache] = (
        values(path, key) for key in ("ExecStart", "StateDirectory", "CacheDirectory")
    )
    for name, _, file in (value.partition(":") for value in values(path, "LoadCredential")):
        command = command.replace("${CREDENTIALS_DIRECTORY}/" + name, file)
    environment = dict(value.split("=") for value in values(path, "Environment"))
    return Process(
        shlex.split(with_options(command, path)), environment, [f"/var/lib/{state}", f"/var/cache/{cache}"]
    )


def container(name):
    service = COMPOSE["services"][name]
    path = DEPLOY / service["build"]["context"] / service["build"]["dockerfile"]
    [entry], [default], [environment] = (values(path, key) for key in ("ENTRYPOINT", "CMD", "ENV"))
    command = shlex.split(with_options(service.get("command", ""), DEPLOY / "compose.yaml"))
    return Process(
        json.loads(entry) + (command or json.loads(default)),
        dict(pair.split("=") for pair in environment.split()) | service.get("environment", {}),
        [volume.rsplit(":", 1)[1] for volume in service["volumes"] if not volume.endswith(":ro")],
        json.loads(values(path, "HEALTHCHECK")[0].partition("CMD")[2]),
    )


class Machine:
    """Moves a deployment's paths into a folder, and its ports onto free ones of loopback."""

    def __init__(self, root, addresses):
        self.root, self.addresses = root, addresses

    def moved(self, text):
        text = re.sub(r"(?:0\.0\.0\.0|127\.0\.0\.1):(\d+)", lambda found: self.addresses[found[1]], text)
        text = text.replace("${SIDELIGHT_TOKEN:-}", TOKEN)
        if text.startswith("/opt/sidelight/bin/"):
            return str(BIN / Path(text).name)
        return f"{self.root}{text}" if text.startswith("/") else text

    def options(self, process):
        # An empty cache would cost a minute of compiling.
        own = {
            k: self.moved(v) for k, v in process.environment.items() if k not in ("PATH", "NUMBA_CACHE_DIR")
        }
        for folder in process.writable:
            Path(self.moved(folder)).mkdir(parents=True, exist_ok=True)
        return {"env": plain_environment() | own, "cwd": "/"}

    def start(self, process, **options):
        return started(list(map(self.moved, process.command)), **self.options(process), **options)

    def is_healthy(self, process):
        return not subprocess.run(list(map(self.moved, process.probe)), **self.options(process)).returncode


def get(address, path):
    connection = http.client.HTTPConnection(address)
    with suppress(ConnectionRefusedError):
        connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
        return json.load(connection.getresponse())


@pytest.mark.parametrize(("load", "orders"), [(unit, "/srv/sidelight-orders"), (container, "/orders")])
def test_the_deployed_commands_train_serve_and_stop(load, orders, crowd, tmp_path):
    serve, train, recommend = map(load, ("collator", "train", "recommend"))
    addresses = {port: free_address() for port in ("7443", "8080", "9464")}
    there, here = Machine(tmp_path / "collator", addresses), Machine(tmp_path / "store", addresses)
    states = Path(there.moved(serve.writable[0])), Path(here.moved(train.writable[0]))
    for folder in (*states, Path(here.moved(orders)), Path(here.moved("/etc/sidelight"))):
        folder.mkdir(parents=True)
    for state, sample in zip(states, ("collator.toml", "store.toml"), strict=True):
        (state / "settings.toml").write_text(there.moved((DEPLOY / "settings" / sample).read_text()))
    Path(here.moved("/etc/sidelight/token")).write_text(f"{TOKEN}\n")
    shutil.copy(crowd.orders, here.moved(orders))
    catalog = Path(here.moved(orders.replace("orders", "catalog")))
    catalog.mkdir()
    items = sorted({line.split(",")[1] for line in crowd.orders.read_text().splitlines()[1:]})
    (catalog / "products.csv").write_text(
        "item_id,title\n" + "".join(f"{item},A thing\n" for item in items[1:])
    )
    collator = Collator.init(states[0], addresses["7443"])
    collator.ingest([crowd.logs])
    collator.invite("shop", tmp_path / "invite")

    train.command += QUICK
    with (log := tmp_path / "log").open("w") as file, there.start(serve, stderr=file) as server:
        wait_for(lambda: events(log, "serving"), server)
        Agent.join(states[1], tmp_path / "invite")
        with here.start(train) as training:
            printed = training.communicate()[0]
        assert "Matched: 600 customers" in printed and "are not recommended: 1." in printed
        with here.start(recommend) as shop:
            question = f"/v1/recommendations?customer={crowd.customers[0]}&n=3"
            assert len(wait_for(lambda: get(addresses["8080"], question), shop)["items"]) == 3
            for machine, process, running in ((there, serve, server), (here, recommend, shop)):
                assert not process.probe or machine.is_healthy(process)
                running.terminate()
                assert running.wait() == 0
    assert not recommend.probe or not here.is_healthy(recommend)
    assert len(events(log)) == len(log.read_text().splitlines())  # nothing but JSON


@pytest.mark.parametrize("load", [unit, container])
@pytest.mark.parametrize("name", ["collator", "train", "recommend"])
def test_every_cache_is_somewhere_writable(load, name):
    process = load(name)
    caches = [process.environment["NUMBA_CACHE_DIR"], process.environment.get("TMPDIR", process.writable[1])]
    assert all(Path(cache).is_relative_to(process.writable[1]) for cache in caches)


def tool(*candidates):
    for command in candidates:
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "--help"], capture_output=True).returncode
        ):
            return list(command)
    pytest.skip(f"needs {' '.join(candidates[0])}")


def test_systemd_accepts_the_units(tmp_path):
    for path in [*SERVICES, *DEPLOY.glob("systemd/*.timer")]:
        (tmp_path / path.name).write_text(path.read_text().replace("/opt/sidelight/bin", str(BIN)))
    result = subprocess.run(
        [*tool(["systemd-analyze"]), "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert (result.returncode, [line for line in result.stderr.splitlines() if "sidelight" in line]) == (
        0,
        [],
    )


@pytest.mark.parametrize("path", SERVICES, ids=lambda path: path.stem)
def test_systemd_finds_the_units_hardened(path):
    command = [*tool(["systemd-analyze"]), "security", "--offline=yes", f"--threshold={MAX_EXPOSURE}", path]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert not values(path, "MemoryDenyWriteExecute")


def test_systemd_makes_the_users_and_folders_that_the_units_name(tmp_path):
    (tmp_path / "etc").mkdir()
    for command, name in (
        (["systemd-sysusers"], "sysusers.conf"),
        (["systemd-tmpfiles", "--create"], "tmpfiles.conf"),
    ):
        result = subprocess.run(
            [*tool(command), f"--root={tmp_path}", DEPLOY / "systemd" / name], capture_output=True
        )
        if b"not permitted" in result.stderr:
            pytest.skip("needs root")
        assert result.returncode == 0, result.stderr
    users = {line.split(":")[0]: int(line.split(":")[2]) for line in lines(tmp_path / "etc/passwd")}
    for path in SERVICES:
        [user], [state] = values(path, "User"), values(path, "StateDirectory")
        assert (tmp_path / "var/lib" / state).stat().st_uid == users[user] != 0


def test_compose_accepts_its_file():
    compose = tool(["docker-compose", "config"], ["docker", "compose", "config"])[:-1]
    if subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("needs Docker Compose")
    command = [*compose, "-f", DEPLOY / "compose.yaml", "--profile", "nightly", "config", "--format", "json"]
    environment = plain_environment() | {"SIDELIGHT_TRAIN_OPTIONS": "--catalog /catalog"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]
    assert sorted(services) == ["collator", "recommend", "train"]
    assert services["train"]["command"][-2:] == ["--catalog", "/catalog"]
    assert all(service["read_only"] and service["cap_drop"] == ["ALL"] for service in services.values())


@pytest.mark.parametrize("path", sorted(DEPLOY.glob("*.Dockerfile")), ids=lambda path: path.stem)
def test_an_image_is_not_root_and_its_context_holds_all_that_it_installs(path):
    assert int(values(path, "USER")[-1]) != 0
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {
        "pyproject.toml",
        project["project"]["readme"],
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
    }
    needed |= set(re.findall(r"/source/(\S+)", path.read_text()))
    assert {line[1:] for line in lines(ROOT / ".dockerignore") if line.startswith("!")} == needed


@functools.cache
def system_libraries():
    """What the pinned packages' binaries link to, and do not bring with them."""
    binaries = [
        file.locate()
        for line in lines(DEPLOY / "constraints.txt")
        for package in distributions(name=line.partition("==")[0])
        for file in package.files
        if re.search(r"\.so(\.|$)", file.name) and not NEVER_LOADED.search(str(file))
    ]
    dynamic = subprocess.run([*tool(["readelf"]), "-d", *binaries], capture_output=True, text=True).stdout
    needed = set(re.findall(r"NEEDED.*\[(.+)\]", dynamic)) - {path.name for path in binaries}
    return {re.sub(r"(-linux.*)?\.so.*", "", name) for name in needed}


@pytest.mark.parametrize("path", sorted(DEPLOY.glob("*.Dockerfile")), ids=lambda path: path.stem)
def test_an_image_has_the_system_libraries_that_the_wheels_need(path):
    last_stage = path.read_text().rpartition("\nFROM ")[2]
    assert last_stage.startswith("python:3.14-slim\n")
    installed = " ".join(re.findall(r"apt-get install ([^&\n]*)", last_stage)).split()
    added = {package.rstrip("0123456789") for package in installed if not package.startswith("-")}
    assert system_libraries() - IN_SLIM_IMAGE == added


def test_every_dependency_is_pinned_within_its_range():
    pinned = [
        re.fullmatch(r"([a-z0-9-]+)==([0-9][0-9a-z.]*)", line) for line in lines(DEPLOY / "constraints.txt")
    ]
    pins = dict(pin.groups() for pin in pinned)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dask"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


@pytest.mark.parametrize(("name", "kind"), [("collator", CollatorSettings), ("store", AgentSettings)])
def test_the_sample_settings_load(tmp_path, name, kind):
    given = tomllib.loads(
        Path(shutil.copy(DEPLOY / f"settings/{name}.toml", tmp_path / "settings.toml")).read_text()
    )
    assert kind.load(tmp_path).model_fields_set == set(given)
