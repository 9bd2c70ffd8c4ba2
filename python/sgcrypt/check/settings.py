"""What a run is asked to do, and on which kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sgcrypt.abi import lib
from sgcrypt.client.connect import attach, boot, connect
from sgcrypt.client.kernel import Kernel
from sgcrypt.errors import InputError
from sgcrypt.kernels import catalog
from sgcrypt.validate import require_count

MAX_SIZE = 16 << 20
MAX_SIZE_FOR_ALL = 1 << 20
"""The default under `--all`, where many drivers are slow and have no reference but the kernel."""


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    cases: int = 200
    """Random cases for each driver, after the sweep."""
    max_size: int = MAX_SIZE
    out: Path = Path("sgcrypt-out")
    known: Path | None = None
    """A folder of case files whose faults do not fail the run."""
    fault_seconds: float = 40
    """How long a driver's faults may take to shrink, in all."""

    def __post_init__(self) -> None:
        require_count("--cases", self.cases, 0, 1_000_000)
        require_count("--max-size", self.max_size, 64, lib.SGCRYPT_MAX_LENGTH)
        if self.known and not self.known.is_dir():
            raise InputError(f"--known: {self.known} is not a folder")


@dataclass(frozen=True)
class Site:
    """A kernel to test, and how to reach it."""

    kernel: str | None = None
    local: bool = False
    remote: str | None = None
    modules: Sequence[Path] = ()
    parameters: Mapping[str, str] = field(default_factory=dict)
    devices: Sequence[str] = ()
    memory: int | None = None
    cpus: int = 2
    append: str = ""
    qemu_args: Sequence[str] = ()
    reset: str | None = None
    relay: Path | None = None
    device_module: Path | None = None

    def __post_init__(self) -> None:
        if self.local and (self.remote is not None or self.kernel):
            raise InputError(
                "--local tests the running kernel, so it takes no --kernel or --remote"
            )
        if not self.is_guest and (self.devices or self.memory or self.append or self.qemu_args):
            raise InputError("--device, --memory, --append and --qemu-arg are for guests")
        if self.remote is None and (self.relay or self.device_module):
            raise InputError("--relay and --sgcrypt-module go with --remote")
        for path in (*self.modules, self.relay, self.device_module):
            if path and not path.exists():
                raise InputError(f"{path} does not exist")

    @property
    def is_guest(self) -> bool:
        return not self.local and self.remote is None

    @property
    def spec(self) -> str:
        return self.kernel or catalog.DEFAULT

    @property
    def is_stock(self) -> bool:
        """Whether its name alone gives the same kernel on any machine."""
        return self.is_guest and catalog.is_stock(self.spec)

    def open_bare(self) -> Kernel:
        """Without the modules."""
        if self.local:
            return attach(reset=self.reset)
        if self.remote is not None:
            prebuilt = {"relay": self.relay, "module": self.device_module}
            return connect(self.remote, kernel=self.kernel, reset=self.reset, **prebuilt)
        return boot(
            self.spec,
            devices=self.devices,
            memory=self.memory,
            cpus=self.cpus,
            append=self.append,
            qemu_args=self.qemu_args,
        )

    def open(self) -> Kernel:
        kernel = self.open_bare()
        try:
            kernel.load(self.modules, self.parameters)
        except BaseException:
            kernel.close()
            raise
        return kernel
