"""Crypto devices for a guest.

QEMU cannot save one. So it is plugged in after each restore where the kernel notices that, and
elsewhere the guest has it from the start, and boots each time.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sgcrypt.errors import InputError, SetupError
from sgcrypt.kernels import Target
from sgcrypt.transport.link import TIMEOUT, Link
from sgcrypt.transport.qemu import Qemu, has_root_port


class Device(NamedTuple):
    backend: str
    backend_property: str
    module: str
    option: str
    """What builds its driver."""


DEVICES = {
    "virtio-crypto": Device(
        "cryptodev-backend-builtin", "cryptodev", "virtio_crypto", "CONFIG_CRYPTO_DEV_VIRTIO"
    )
}


class Devices:
    def __init__(self, target: Target, names: Sequence[str]) -> None:
        for name in names:
            if name not in DEVICES:
                raise InputError(f"unknown device {name!r}: there is {', '.join(DEVICES)}")
            if DEVICES[name].option not in target.config:
                raise InputError(f"{name} needs a kernel with {DEVICES[name].option}")
        self._target, self._devices = target, {name: DEVICES[name] for name in names}

    def _can_plug(self) -> bool:
        option = self._target.arch.hotplug
        return option is not None and f"CONFIG_{option}" in self._target.config

    def _driver(self, name: str) -> str:
        return f"{name}-{self._target.arch.virtio}"

    def arguments(self) -> list[str]:
        """For QEMU's command line."""
        found = []
        for name, device in self._devices.items():
            if not self._can_plug():
                found += ["-object", f"{device.backend},id={name}"]
                found += ["-device", f"{self._driver(name)},{device.backend_property}={name}"]
        return found

    def start(self, link: Link, qemu: Qemu) -> None:
        """Have each work in a guest that has just been restored."""
        bus = {"bus": "extra"} if has_root_port(self._target) else {}
        for name, device in self._devices.items():
            link.modprobe(device.module)
            if self._can_plug():
                qemu.command("object-add", **{"qom-type": device.backend, "id": name})
                properties = {device.backend_property: name, **bus}
                qemu.command("device_add", driver=self._driver(name), **properties)
            deadline = time.monotonic() + TIMEOUT
            while device.module.encode() not in link.read_file("/proc/crypto"):
                if time.monotonic() > deadline:
                    raise SetupError(f"{self._target.release} has no working driver for {name}")
                time.sleep(0.02)
