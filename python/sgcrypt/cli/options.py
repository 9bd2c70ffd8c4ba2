"""Options that several commands take."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sgcrypt.errors import InputError

if TYPE_CHECKING:
    from sgcrypt.check.settings import Site


def option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


KERNEL_HELP = "A name from `sgcrypt kernels`, an exact version, `host`, or a built tree."

Kernel = Annotated[str | None, option("--kernel", "SPEC", KERNEL_HELP)]
Modules = Annotated[
    list[Path] | None, option("--module", "PATH", "A .ko, or a source folder to build. Repeatable.")
]
Parameters = Annotated[
    list[str] | None, option("--param", "[MODULE.]NAME=VALUE", "A module parameter. Repeatable.")
]
Devices = Annotated[list[str] | None, option("--device", "NAME", "Give the guest virtio-crypto.")]
Local = Annotated[bool, option("--local", None, "Use this machine's loaded sgcrypt.ko.")]
Remote = Annotated[
    str | None, option("--remote", "COMMAND", "Use a real machine, as in 'ssh root@board'.")
]
Reset = Annotated[
    str | None, option("--reset", "COMMAND", "Brings a real machine back after a crash.")
]
Relay = Annotated[Path | None, option("--relay", "FILE", "A prebuilt relay, for --remote.")]
DeviceModule = Annotated[
    Path | None, option("--sgcrypt-module", "FILE", "A prebuilt sgcrypt.ko, for --remote.")
]
Memory = Annotated[str | None, option("--memory", "SIZE", "The guest's memory, such as 2G.")]
Cpus = Annotated[int, option("--cpus", "N", "The guest's CPUs. Default: 2.")]
Append = Annotated[str, option("--append", "TEXT", "More for the guest's kernel command line.")]
QemuArgs = Annotated[
    list[str] | None, option("--qemu-arg", "ARGS", "More for QEMU's command line. Repeatable.")
]


def _qemu_arguments(given: list[str] | None) -> list[str]:
    """ "-device x" is an option and its value. Any other text is one argument."""
    try:
        return [
            it for text in given or () for it in (shlex.split(text) if text[:1] == "-" else [text])
        ]
    except ValueError as error:
        raise InputError(f"--qemu-arg: {error}") from None


def site(kernel: str | None, given: dict[str, Any]) -> "Site":
    """`given` holds a command's arguments by name."""
    from sgcrypt.check.settings import Site
    from sgcrypt.client.modules import parse_parameters
    from sgcrypt.sizes import parse_size

    return Site(
        kernel=kernel,
        modules=given["modules"] or (),
        parameters=parse_parameters(given["parameters"]),
        devices=given["devices"] or (),
        memory=None if given["memory"] is None else parse_size(given["memory"]),
        qemu_args=_qemu_arguments(given["qemu_args"]),
        **{
            name: given[name]
            for name in ("local", "remote", "reset", "relay", "device_module", "cpus", "append")
        },
    )


def for_replay(site: "Site") -> list[str]:
    """The options that lead to a site again, less those that a case file holds."""
    values = [
        *(("--module", path) for path in site.modules),
        ("--kernel", None if site.is_stock else site.kernel),
        ("--remote", site.remote),
        ("--reset", site.reset),
        ("--relay", site.relay),
        ("--sgcrypt-module", site.device_module),
        ("--memory", site.memory),
        ("--cpus", None if site.cpus == type(site).cpus else site.cpus),
        ("--append", site.append),
        ("--qemu-arg", shlex.join(site.qemu_args)),
    ]
    given = [word for name, value in values if value for word in (name, str(value))]
    return given + ["--local"] * site.local
