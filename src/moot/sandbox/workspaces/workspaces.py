"""Making checkouts: each repository's starting files are written out once, and then copied."""

import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event, Lock
from typing import Self

from moot.records.repair import Repository
from moot.sandbox.workspaces import files
from moot.sandbox.workspaces.checkout import Checkout, Template, in_thread
from moot.sandbox.workspaces.command import Command, CommandResult, CommandRunner, Limits
from moot.sandbox.workspaces.container import Container, ContainerEngine
from moot.sandbox.workspaces.errors import BrokenRepository, PatchError
from moot.sandbox.workspaces.git import export, find_commit, git_program
from moot.sandbox.workspaces.harbor import build_harbor_task
from moot.sandbox.workspaces.interpreter import Interpreter, find_installed_command, find_interpreter
from moot.sandbox.workspaces.local import Bubblewrap, NoSandbox
from moot.sandbox.workspaces.patches import apply_patch
from moot.sandbox.workspaces.snapshot import Snapshot
from moot.util.caching import SingleFlight
from moot.util.errors import MootError
from moot.util.hashing import fingerprint

SETUP_SECONDS = 600
_KEPT_SNAPSHOTS = 8
_PREFIX = "moot-workspaces-"


class Workspaces:
    """Makes checkouts. It starts nothing until the first one, and can be used again after it is closed."""

    def __init__(self, *, base: Path | None = None, unsafe: bool = False, limits: Limits | None = None) -> None:
        """Relative paths start from `base`. If `unsafe`, commands run without a sandbox where none works."""
        self.base, self.unsafe, self.limits = (base or Path()).absolute(), unsafe, limits or Limits()
        self._templates: dict[str, Template] = {}
        self._interpreters: dict[str, Interpreter] = {}
        self._in_flight = SingleFlight[Template]()
        self._opened: tuple[Path, ThreadPoolExecutor] | None = None
        self._sandbox: str | None = None
        self._engine = ContainerEngine()
        self._cleanup, self._lock = ExitStack(), Lock()

    async def checkout(self, repository: Repository) -> Checkout:
        key = fingerprint(repository)
        if (template := self._templates.pop(key, None)) is None:
            root, threads = self._opened = self._opened or self._open()
            stop = Event()
            template = await self._in_flight.run(
                key, lambda: in_thread(lambda: self._prepare(repository, root, threads, stop), threads, stop)
            )
        self._templates[key] = template
        if len(self._templates) > _KEPT_SNAPSHOTS:
            del self._templates[next(iter(self._templates))]
        return await Checkout.create(template)

    async def close(self) -> None:
        cleanup, self._opened = self._cleanup.pop_all(), None
        await in_thread(cleanup.close)
        self._templates.clear()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _open(self) -> tuple[Path, ThreadPoolExecutor]:
        """A folder that is locked while this process lives. Those that a killed moot left behind are removed."""
        if sys.platform == "win32":
            raise MootError("Repair tasks need Linux or macOS. On Windows, run moot under WSL.")
        import fcntl

        git_program()
        for old in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError):
                if old.lstat().st_uid == os.getuid():
                    with (old / "lock").open("r+b") as lock:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        files.remove(old)
        root = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        fcntl.flock(self._cleanup.enter_context((root / "new").open("wb")), fcntl.LOCK_EX)
        (root / "new").rename(root / "lock")
        self._cleanup.callback(files.remove, root)
        return root, self._cleanup.enter_context(
            ThreadPoolExecutor(max(2, min(os.cpu_count() or 1, 8)), "moot-workspace")
        )

    def _prepare(self, repository: Repository, root: Path, threads: ThreadPoolExecutor, stop: Event) -> Template:
        snapshot, clone, tree = Snapshot(Path(tempfile.mkdtemp(dir=root))), None, ""
        if repository.harbor:
            return self._prepare_harbor(repository, snapshot, threads, stop)
        if repository.repo:
            clone, tree = find_commit(repository.repo, repository.commit, self.base)
            export(clone, tree, snapshot.files)
        for name, text in repository.files.items():
            try:
                files.write_file(snapshot.files, name, text.encode())
            except OSError as error:
                raise BrokenRepository(f"the file {name!r} cannot be written. {error.strerror}.") from error
        try:
            apply_patch(snapshot.files, repository.applied)
        except PatchError as error:
            raise BrokenRepository(f"the fix could not be applied to the starting files, since {error}") from error
        snapshot.track()
        if repository.image:
            runner = self._container(repository.image, snapshot, stop)
        else:
            runner = self._local_runner(repository, snapshot, clone)
        if repository.setup:
            result = self._run(runner, repository.setup, snapshot, stop)
            if result.status:
                how = f"went over its limit on {result.limit}" if result.limit else f"ended with status {result.status}"
                raise BrokenRepository(
                    f"`setup` {how}. It runs with no network and no git history.\n{result.output[-1000:]}"
                )
        snapshot.freeze()
        content = fingerprint(tree, repository.files, repository.applied, repository.setup)
        return Template(repository, content, snapshot, runner, self.limits, threads)

    def _prepare_harbor(
        self, repository: Repository, snapshot: Snapshot, threads: ThreadPoolExecutor, stop: Event
    ) -> Template:
        def local() -> tuple[CommandRunner, Interpreter]:
            runner = self._local_runner(repository, snapshot, Path(repository.repo).resolve())
            return runner, self._interpreters[repository.python]

        start = build_harbor_task(repository, self._command("", snapshot), stop, self._engine, local)
        files.unlock(snapshot.files)
        snapshot.track()
        snapshot.freeze()
        content = fingerprint(repository.harbor)
        return Template(repository, content, snapshot, start.runner, self.limits, threads, start.root, start.env)

    def _run(self, runner: CommandRunner, text: str, snapshot: Snapshot, stop: Event) -> CommandResult:
        return runner.run(self._command(text, snapshot), stop)

    def _command(self, text: str, snapshot: Snapshot) -> Command:
        (snapshot.folder / "tmp").mkdir(exist_ok=True)
        return Command(
            text=text,
            folder=snapshot.folder,
            seconds=SETUP_SECONDS,
            limits=self.limits,
            starting_size=snapshot.size,
            env={},
            read_only={},
            writable={},
        )

    def _container(self, name: str, snapshot: Snapshot, stop: Event) -> CommandRunner:
        if not self._engine.program:
            raise MootError("`image` needs Docker or Podman, and neither is running. Start one, or remove `image`.")
        with self._lock:
            try:
                image = self._engine.image(name, self._command("", snapshot), stop)
            except BrokenRepository as error:  # It is no fault of one task.
                raise MootError(str(error)) from error
        roots = Interpreter("", (), ()).import_roots(snapshot.files, None)
        runner = Container(self._engine, image, roots)
        result = self._run(runner, find_installed_command([snapshot.files / root for root in roots]), snapshot, Event())
        if result.status:
            raise MootError(f"`python` does not start in the image {name}: {result.output.strip()[-300:]}")
        if copy := re.search("(?m)^installed: (.+)", result.output):
            raise MootError(
                f"the image {name} has the project itself at {copy[1]}, where agents could read the fix. Build it with "
                "only the project's dependencies."
            )
        return runner

    def _local_runner(self, repository: Repository, snapshot: Snapshot, clone: Path | None) -> CommandRunner:
        """The runner for a repository whose commands need no container."""
        with self._lock:
            is_new = repository.python not in self._interpreters
            interpreter = self._interpreters.get(repository.python) or find_interpreter(repository.python, self.base)
            if any(Path(prefix).resolve() == clone for prefix in interpreter.prefixes):
                raise MootError(f"the interpreter's environment is the clone itself, {clone}. Make one in a subfolder.")
            roots = [] if repository.harbor else interpreter.import_roots(snapshot.files, clone)
            hidden = interpreter.hidden([snapshot.files / root for root in roots], clone)
            if self._sandbox is None:
                self._sandbox = self._find_sandbox(snapshot)
            runner: CommandRunner = (
                Bubblewrap(self._sandbox, interpreter, roots, hidden)
                if self._sandbox
                else NoSandbox(interpreter, roots)
            )
            if is_new and (result := self._run(runner, "python -I -S -c ''", snapshot, Event())).status:
                problem = f"the interpreter {interpreter.executable} does not start in the sandbox"
                raise MootError(f"{problem}: {result.output.strip()[-300:]}")
            self._interpreters[repository.python] = interpreter
            return runner

    def _find_sandbox(self, snapshot: Snapshot) -> str:
        """The path of a bubblewrap that works, which is used even with the unsafe flag; or else nothing."""
        problem = ""
        if program := shutil.which("bwrap"):
            try:
                self._run(Bubblewrap(program, Interpreter("/bin/sh", (), ()), (), ()), "true", snapshot, Event())
            except MootError as error:
                problem = f" {error}"
            else:
                return program
        if not self.unsafe:
            raise MootError(
                "a workspace's commands run only in a sandbox, and none works here. Install bubblewrap (Linux), "
                "or start Docker or Podman and name an `image`. "
                f"To run them with all your own rights instead, pass --unsafe-code.{problem}"
            )
        return ""
