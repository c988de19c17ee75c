"""Makes a template of the agent's own command. A .pth file runs this, on the environment's Python 3.8 or later.

The interpreter is stopped just before it would run the agent. It imports the listed modules, and from then on only
forks. Each fork goes on from that point in a trial's box, so the interpreter itself runs the script or the module.

Nothing is imported at the top that Python has not loaded already, as the agent may have a file of the same name.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

SYSTEM = ("/usr/", "/lib/", "/lib64/", "/etc/", "/proc/", "/sys/", "/dev/null/", "/dev/urandom/", "/.crashlab/")
WRITABLE = ("/workspace", "/tmp", "/dev/shm", "/var/lib/agent")
STARTS = ("cpython.run_file", "cpython.run_module", "cpython.run_command", "cpython.run_stdin")
# The agent is not far into anything without one of these.
CHECKPOINTS = frozenset(("import", "open", "exec", "socket.connect", "subprocess.Popen"))
STRAYED_SIGNAL = 10
KILL_SIGNAL = 9


def refuse(cause: str) -> "NoReturn":
    os.write(1, b"\0refused " + cause.encode(errors="replace"))
    os._exit(1)


def read(path: str) -> str:
    with open(path, encoding="latin-1") as file:
        return file.read()


def module_names(directory: object) -> "set[str]":
    try:
        return {name.partition(".")[0] for name in os.listdir(str(directory) or ".")}
    except OSError:
        return set()


def written_files() -> "set[tuple[str, int]]":
    """Asking for the temporary directory makes a file there and removes it, so only the workspace's own times count."""
    found = set()
    for place in WRITABLE:
        device = os.stat(place).st_dev
        for directory, inner, names in os.walk(place):
            inner[:] = [name for name in inner if os.lstat(f"{directory}/{name}").st_dev == device]
            found.add((directory, os.stat(directory).st_ctime_ns if place == "/workspace" else 0))
            found.update((f"{directory}/{name}", os.lstat(f"{directory}/{name}").st_ctime_ns) for name in names)
    return found


def network_counters() -> "list[str]":
    return [read(path) for path in ("/proc/net/snmp", "/proc/net/snmp6") if os.path.exists(path)]


class Randomness:
    """The generators that were seeded by chance, which each trial must seed again."""

    def __init__(self) -> None:
        import random

        self.shared = random.random.__self__  # type: ignore[attr-defined]
        self.by_chance = {id(self.shared): self.shared}
        self.plain_seed = random.Random.seed

        def seed(generator: random.Random, a: "Any" = None, version: int = 2) -> None:
            self.by_chance.pop(id(generator), None)
            if a is None:
                self.by_chance[id(generator)] = generator
            self.plain_seed(generator, a, version)

        random.Random.seed = seed  # type: ignore[method-assign, assignment]
        random.seed = self.shared.seed

    def settle(self) -> None:
        import gc
        import random

        random.Random.seed = self.plain_seed  # type: ignore[method-assign]
        random.seed = self.shared.seed
        if id(self.shared) not in self.by_chance:
            refuse("importing them seeds `random`, which a fork would undo")
        numpy = sys.modules.get("numpy.random")
        if numpy:
            generators = [item for item in gc.get_objects() if issubclass(type(item), numpy.BitGenerator)]
            # One that was given a seed has no seed sequence.
            if len(generators) > 1 or numpy.mtrand._rand._bit_generator._seed_seq is None:
                refuse("importing them makes or seeds a NumPy generator")

    def reseed(self) -> None:
        for generator in self.by_chance.values():
            generator.seed()
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()


class Template:
    def __init__(self, modules: "list[str]", runtime: "list[str]", library: str) -> None:
        self.modules = modules
        self.runtime = SYSTEM + tuple(path + "/" for path in runtime)
        self.library = library
        # What the imports relied on: a cold start would go the same way only while all this stays as it is.
        self.sought = {name.partition(".")[0] for name in sys.modules}
        self.variables: dict[bytes, bytes | None] = {}
        self.reads_every_variable = False
        self.missing_files: set[str] = set()
        self.listings: dict[str, set[str]] = {}
        self.search_path: list[str] = []
        self.finalizers: dict[type, object] = {}

        self.on_event: Callable[[str, Any], None] = self.await_start
        sys.addaudithook(lambda event, arguments: self.on_event(event, arguments))

    def await_start(self, event: str, _: "Any") -> None:
        if event not in STARTS:
            return
        del sys.crashlab_template  # type: ignore[attr-defined]
        self.on_event = self.guard_imports
        try:
            self.preload()
            self.fork()
        except BaseException as error:
            refuse(f"importing them raises {type(error).__name__}: {error}")

    def is_runtime(self, path: str) -> bool:
        return any((resolve(path) + "/").startswith(self.runtime) for resolve in (os.path.abspath, os.path.realpath))

    def guard_imports(self, event: str, arguments: "Any") -> None:
        if event in ("open", "ctypes.dlopen", "sqlite3.connect"):
            path = arguments[0]
        elif event == "import":
            path = arguments[1]
        else:
            return
        if isinstance(path, (str, bytes, os.PathLike)) and not self.is_runtime(name := os.fsdecode(path)):
            if os.path.isfile(name):
                refuse(f"importing them reads {name}, which is not in `runtime`")
            if not os.path.exists(name):
                self.missing_files.add(os.path.abspath(name))

    def find_spec(self, name: str, *_: object) -> None:
        self.sought.add(name.partition(".")[0])

    def preload(self) -> None:
        import atexit

        # The first to be registered is the last to run.
        atexit.register(self.prepare_exit)
        files, counters = written_files(), network_counters()
        self.randomness = Randomness()
        self.import_modules()
        self.randomness.settle()
        for name, module in list(sys.modules.items()):
            spec = getattr(module, "__dict__", {}).get("__spec__")
            places = [spec.origin] if spec and spec.has_location else []
            for place in places or (spec and name in self.modules and spec.submodule_search_locations) or []:
                if not self.is_runtime(place):
                    refuse(f"{name} comes from {place}, which is not in `runtime`")
        for path, _ in sorted(written_files() ^ files, reverse=True):
            refuse(f"importing them changes {path}")
        if network_counters() != counters:
            refuse("importing them uses the network")
        self.search_path = list(sys.path)
        self.listings = {entry: module_names(entry) for entry in sys.path if not self.is_runtime(entry)}

    def import_modules(self) -> None:
        environment = type(os.environ)
        plain_get, plain_list = environment.__getitem__, environment.__iter__

        def get(variables: "Any", name: str) -> str:
            self.variables.setdefault(os.fsencode(name), variables._data.get(os.fsencode(name)))
            return plain_get(variables, name)

        def list_all(variables: "Any") -> "Any":
            self.reads_every_variable = True
            return plain_list(variables)

        environment.__getitem__, environment.__iter__ = get, list_all  # type: ignore[method-assign]
        sys.meta_path.insert(0, self)
        for name in ["ctypes", "signal", *self.modules]:
            __import__(name)
        sys.meta_path.remove(self)
        environment.__getitem__, environment.__iter__ = plain_get, plain_list  # type: ignore[method-assign]
        self.sought.update(name.partition(".")[0] for name in sys.modules)

    def require_forkable(self) -> None:
        import signal

        sys.stdout.flush()
        sys.stderr.flush()
        # A library that knows of forks, as OpenBLAS does, ends its threads at the first.
        os.waitpid(os.fork() or os._exit(0), 0)
        if len(os.listdir("/proc/self/task")) > 1:
            refuse("importing them starts a thread")
        if {name for name in os.listdir("/proc") if name.isdigit()} != {"1", str(os.getpid())}:
            refuse("importing them leaves a process running")
        for number in os.listdir("/proc/self/fd"):
            if int(number) > 2 and os.path.lexists(link := f"/proc/self/fd/{number}"):
                refuse(f"importing them leaves {os.readlink(link)} open")
        for mapping in read("/proc/self/maps").splitlines():
            _, permissions, *_, path = mapping.split(maxsplit=5)
            if permissions.endswith("s") and not (path.startswith(self.runtime) and os.path.isfile(path)):
                refuse("importing them maps shared memory")
        if any(signal.getitimer(timer)[0] for timer in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)):
            refuse("importing them sets a timer")
        if os.getcwd() != "/workspace":
            refuse("importing them changes the working directory")

    def fork(self) -> None:
        import ctypes
        import gc

        self.require_forkable()
        serve = ctypes.PyDLL(self.library).crashlab_serve_forks
        before, after = ctypes.pythonapi.PyOS_BeforeFork, ctypes.pythonapi.PyOS_AfterFork_Child
        self.preloaded = {
            name: module
            for name, module in sys.modules.items()
            if "-packages/" in str(getattr(module, "__dict__", {}).get("__file__"))
        }
        # Collecting would write to every page, and so copy it.
        gc.freeze()
        before()
        serve()
        self.on_event = self.watch_agent
        after()
        self.randomness.reseed()
        if any(map(os.path.exists, self.missing_files)):
            self.stray()
        self.check_search_path(list(self.listings))

    def watch_agent(self, event: str, arguments: "Any") -> None:
        if event in CHECKPOINTS:
            if sys.path != self.search_path:
                self.check_search_path([entry for entry in sys.path if entry not in self.search_path])
        elif event in ("os.putenv", "os.unsetenv"):
            name, value = os.fsencode(arguments[0]), os.fsencode(arguments[1]) if event == "os.putenv" else None
            if (name in self.variables or self.reads_every_variable) and self.variables.get(name) != value:
                self.stray()

    def check_search_path(self, entries: "list[str]") -> None:
        """Looks for modules that the imports would have found in a cold start."""
        self.search_path = list(sys.path)
        for entry in entries:
            if (module_names(entry) - self.listings.get(entry, set())) & self.sought:
                self.stray()

    def stray(self) -> None:
        """Has the lab run this trial again, cold."""
        os.kill(1, STRAYED_SIGNAL)
        os.killpg(0, KILL_SIGNAL)

    def prepare_exit(self) -> None:
        """Taking the preloaded modules apart takes longer than most trials, so it is done only if it could matter."""
        import ctypes
        import gc

        self.watch_agent("exec", ())
        if len(os.listdir("/proc/self/task")) > 1 or any(map(self.has_work_left, gc.get_objects())):
            gc.unfreeze()
            return
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.preloaded))
        for name in self.preloaded:
            sys.modules.pop(name, None)

    def has_work_left(self, item: "Any") -> bool:
        """An unflushed file, or code of the agent's that runs when the object goes."""
        kind = type(item)
        if kind not in self.finalizers:
            self.finalizers[kind] = next(
                (vars(base)["__del__"] for base in kind.__mro__ if "__del__" in vars(base)), None
            )
        if self.finalizers[kind] is None:
            return False
        if issubclass(kind, sys.modules["_io"]._IOBase):
            try:
                return (
                    bool(item.writable())
                    and not item.closed
                    and kind.__name__ not in ("BytesIO", "StringIO", "SocketIO")
                )
            except (OSError, ValueError):
                return False
        frame = getattr(item, "gi_frame", None) if kind.__name__ == "generator" else None
        code = frame.f_code if frame else getattr(self.finalizers[kind], "__code__", None)
        return code is not None and not code.co_filename.startswith((*self.runtime, "<frozen "))
