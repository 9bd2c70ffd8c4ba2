"""Read kernel configurations, and compare them with the fragments that sgcrypt ships."""

import re
from collections.abc import Mapping
from pathlib import Path

from sgcrypt.kernels.arch import Arch

GUEST = Path(__file__).with_name("guest.config")
DEBUG = Path(__file__).with_name("debug.config")

_BOOT_ONLY = "# Only to boot"


def parse(text: str) -> dict[str, str]:
    """The options that are set, such as {"CONFIG_HZ": "250"}. Strings lose their quotes."""
    return dict(re.findall(r'^(CONFIG_\w+)="?(.*[^"\n]|)', text, re.MULTILINE))


def required(arch: Arch, *, bootable: bool) -> str:
    """The fragment that a kernel must meet."""
    fragment = GUEST.read_text()
    if not bootable:
        return fragment.partition(_BOOT_ONLY)[0]
    return fragment + "".join(f"CONFIG_{option}\n" for option in arch.guest_options)


def debug(arch: Arch) -> str:
    """The fragment of the debug kernel."""
    return required(arch, bootable=True) + DEBUG.read_text()


def unmet(fragment: str, config: Mapping[str, str]) -> list[str]:
    """The lines of a fragment that a configuration goes against. "y" will do for "m"."""
    lacking = [
        f"{name}={value}"
        for name, value in parse(fragment).items()
        if config.get(name) not in (value, "y" if value == "m" else value)
    ]
    unwanted = re.finditer(r"^# (CONFIG_\w+) is not set", fragment, re.MULTILINE)
    return lacking + [line[0] for line in unwanted if line[1] in config]
