"""The folder through which a machine's users see each other's claims.

    lock                          taken for each decision
    queues.yaml                   the rules, where the machine is shared
    claims/                       sticky: anybody may add a folder, and touch no other
        KEY-RANDOM/claims.json    one user's book; who that is, the folder's owner says
                   runner         a pipe that is held while somebody looks after its waiting runs
                   RUN.hold       a pipe that is held while any process of that run lives

Everything is reached from open folders and never through a link, so nothing can be swapped in.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import pwd
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gangly._model.errors import GanglyError
from gangly._model.queue import Claim
from gangly._targets.local import pipes
from gangly._targets.local.queueing import books, files

LOCK, RULES, CLAIMS = "lock", "queues.yaml", "claims"

_BOOK, _BELL, _HOLD = "claims.json", "runner", ".hold"
_OTHERS_MAY_RING = 0o622  # but not read, or they could keep a dead run's pipe alive
_BYTES_PER_USER = 2 * books.MOST_BYTES  # who has a book for each GANGLY_HOME
_LEAST_COST = 2**14
_PATIENCE = 5  # seconds
_OUR_TROUBLE = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO)


class Address(NamedTuple):
    folder: str
    owner: int
    key: str  # tells this state folder's book from its user's others


class Book(NamedTuple):
    name: str  # of its folder
    own: bool
    attended: bool = False  # its runner lives, so its waiting runs would start
    running: tuple[Claim, ...] = ()
    waiting: tuple[Claim, ...] = ()
    ended: tuple[Claim, ...] = ()  # as they were while they ran


Parsed = dict[str, tuple[object, list[Claim]]]  # by book: its file's stamp, and its claims


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def make(folder: str, *, shared: bool) -> None:
    """In a folder that is there, and ours."""
    with contextlib.suppress(FileExistsError):
        os.close(os.open(os.path.join(folder, LOCK), os.O_CREAT | os.O_EXCL, 0o600))
    os.makedirs(os.path.join(folder, CLAIMS), 0o700, exist_ok=True)
    if shared:
        os.chmod(os.path.join(folder, LOCK), 0o644)
        os.chmod(os.path.join(folder, CLAIMS), 0o1777)


@contextlib.contextmanager
def opened(address: Address, parsed: Parsed | None = None) -> Iterator[Ledger]:
    with contextlib.ExitStack() as stack:
        yield Ledger(address, stack, {} if parsed is None else parsed)


class Ledger:
    def __init__(self, address: Address, stack: contextlib.ExitStack, parsed: Parsed) -> None:
        self._address, self._stack, self._parsed = address, stack, parsed
        self._own: int | None = None
        try:
            self._root = self._folder(address.folder, None)
            self._claims = self._folder(CLAIMS, self._root)
        except OSError as error:
            raise self._unusable(error.strerror) from error
        root, claims = os.fstat(self._root), os.fstat(self._claims)
        is_sticky = claims.st_mode & stat.S_ISVTX and claims.st_uid == address.owner
        is_safe = is_sticky or files.is_only_for(address.owner, claims)
        if not (is_safe and files.is_only_for(address.owner, root)):
            owner = user_name(address.owner)
            raise self._unusable(f"somebody other than {owner} owns it or can change it")

    def lock(self) -> contextlib.AbstractContextManager[None]:
        descriptor = files.open_file(LOCK, self._address.owner, self._root)
        return files.locked(descriptor, os.path.join(self._address.folder, LOCK), _PATIENCE)

    def rules(self, most: int) -> bytes:
        try:
            with open(files.open_file(RULES, self._address.owner, self._root), "rb") as file:
                return file.read(most)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise GanglyError(
                f"cannot use {os.path.join(self._address.folder, RULES)}: {error.strerror}. Ask "
                f"{user_name(self._address.owner)} to put it back with `gangly share --queues`."
            ) from error

    def books(self) -> list[Book]:
        """Of each other user, the newest that fit a budget: nobody can make this slow."""
        found, spent = [], dict[int, int]()
        for _, size, name, owner in sorted(self._stamps(), reverse=True):
            spent[owner] = spent.get(owner, 0) + max(size, _LEAST_COST)
            if spent[owner] <= _BYTES_PER_USER or self._is_own(name, owner):
                try:
                    found.append(self._book(name))
                except OSError as error:
                    if error.errno in _OUR_TROUBLE:  # a book passed over could be a GPU held twice
                        raise
        return sorted(found)

    def publish(self, claims: Iterable[Claim]) -> None:
        """Under the lock. It also clears away the pipes of runs that are gone."""
        own = self._own_folder()
        files.replace(_BOOK, books.dumps(claims), 0o644, own)
        for name in os.listdir(own):
            if name.startswith(".") or (name.endswith(_HOLD) and not pipes.is_held(name, own)):
                with contextlib.suppress(OSError):
                    os.unlink(name, dir_fd=own)

    def hold(self, run_id: str) -> Hold:
        own = self._own_folder()
        with contextlib.suppress(FileNotFoundError):  # a straggler may still hold the last one
            os.unlink(run_id + _HOLD, dir_fd=own)
        with contextlib.suppress(OSError):  # systemd's cleaner of old files spares a locked folder
            fcntl.flock(own, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return Hold(pipes.hold(run_id + _HOLD, _OTHERS_MAY_RING, own), os.dup(own), run_id + _HOLD)

    def ring(self, book: Book, run_id: str) -> None:
        """Has a run's agent look whether it should make room."""
        with contextlib.suppress(OSError), self._entered(book.name) as folder:
            pipes.tell(run_id + _HOLD, dir_fd=folder)

    def watch(self, most: int) -> list[int]:
        """Descriptors on which `poll` reports the end of a run that holds something."""
        watched: list[int] = []
        for book in self.books():
            holders = [claim for claim in book.running if any(claim.needs)]
            with contextlib.suppress(OSError), self._entered(book.name) as folder:
                for claim in holders[: most - len(watched)]:
                    if (pipe := pipes.connect(claim.run_id + _HOLD, folder)) is not None:
                        self._stack.callback(os.close, pipe)
                        watched.append(pipe)
        return watched

    def tell_runner(self, message: bytes) -> bool:
        """Whether we have one. Any message wakes it."""
        return pipes.tell(_BELL, message, self._own_folder())

    def attend(self) -> int:
        """The pipe that a new runner is to hold."""
        return pipes.hold(_BELL, _OTHERS_MAY_RING, self._own_folder())

    def is_attended_through(self, bell: int) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(bell), os.lstat(_BELL, dir_fd=self._own_folder()))
        return False

    def _book(self, name: str) -> Book:
        with self._entered(name) as folder:
            owner = os.fstat(folder).st_uid
            claims = self._claims_in(name, folder, owner)
            placed = [claim for claim in claims if claim.started is not None]
            alive = {c.run_id for c in placed if pipes.is_held(c.run_id + _HOLD, folder)}
            return Book(
                name,
                self._is_own(name, owner),
                pipes.is_held(_BELL, folder),
                tuple(claim for claim in placed if claim.run_id in alive),
                tuple(claim for claim in claims if claim.started is None),
                tuple(claim for claim in placed if claim.run_id not in alive),
            )

    def _claims_in(self, name: str, folder: int, owner: int) -> list[Claim]:
        with open(files.open_file(_BOOK, owner, folder), "rb") as file:
            found = os.fstat(file.fileno())
            stamp = (owner, found.st_ino, found.st_ctime_ns, found.st_size)
            if self._parsed.get(name, (None,))[0] != stamp:
                data = file.read(books.MOST_BYTES)
                self._parsed[name] = stamp, books.loads(data, user_name(owner))
        return self._parsed[name][1]

    def _stamps(self) -> Iterator[tuple[float, int, str, int]]:
        """Time, size, folder and owner of each book."""
        for name, owner in self._folders():
            with contextlib.suppress(OSError):
                found = os.lstat(f"{name}/{_BOOK}", dir_fd=self._claims)
                yield found.st_mtime, found.st_size, name, owner

    def _folders(self) -> list[tuple[str, int]]:
        found = []
        for name in sorted(os.listdir(self._claims)):
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=self._claims)
                if stat.S_ISDIR(status.st_mode) and files.is_only_for(status.st_uid, status):
                    found.append((name, status.st_uid))
        return found

    def _is_own(self, name: str, owner: int) -> bool:
        return owner == os.geteuid() and name.startswith(f"{self._address.key}-")

    def _own_folder(self) -> int:
        while self._own is None:
            name = next((name for name, owner in self._folders() if self._is_own(name, owner)), "")
            if not name:
                self._make_own_folder()
                continue
            folder = self._folder(name, self._claims)
            if os.fstat(folder).st_uid == os.geteuid():
                os.fchmod(folder, 0o755)  # whatever the umask
                self._own = folder
        return self._own

    def _make_own_folder(self) -> None:
        # Two commands that race agree on the first name. If another user has that, any will do.
        name = f"{self._address.key}-{os.geteuid()}"
        with contextlib.suppress(FileNotFoundError):
            found = os.lstat(name, dir_fd=self._claims)
            if (name, found.st_uid) in self._folders() and found.st_uid == os.geteuid():
                return
            name += f"-{os.urandom(6).hex()}"
        with contextlib.suppress(FileExistsError):
            os.mkdir(name, 0o755, dir_fd=self._claims)

    def _folder(self, name: str, parent: int | None) -> int:
        descriptor = files.open_folder(name, parent)
        self._stack.callback(os.close, descriptor)
        return descriptor

    @contextlib.contextmanager
    def _entered(self, name: str) -> Iterator[int]:
        folder = files.open_folder(name, self._claims)
        try:
            yield folder
        finally:
            os.close(folder)

    def _unusable(self, cause: str | None) -> GanglyError:
        return GanglyError(
            f"cannot use the queues in {self._address.folder}: {cause}. "
            "`gangly share FOLDER` sets them up or joins them again; `gangly share --leave` leaves."
        )


class Hold(NamedTuple):
    """Keeps a run's claim alive for as long as any process has `pipe` open."""

    pipe: int
    folder: int
    name: str

    def close(self) -> None:
        os.close(self.pipe)
        os.close(self.folder)

    def release(self) -> None:
        """For good, whoever else has inherited it."""
        with contextlib.suppress(OSError):
            os.unlink(self.name, dir_fd=self.folder)
        self.close()
