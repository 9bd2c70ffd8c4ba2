"""A stand-in for a real board: a 128 MiB guest with BusyBox and Dropbear, on loopback."""

import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from sgcrypt import kernels, tools
from support import eventually

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
for module in /boot/*; do insmod $module; done
ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up
exec /bin/dropbear -F -E -R -s
"""
DRIVERS = ["virtio_pci", "virtio_net", "ecb", "cbc", "ctr", "cts", "xts"]


class Board:
    """`command` logs in to it, and `reset` is its reset button."""

    spec = "6.1"

    def __init__(self, folder):
        target, root = kernels.resolve(self.spec), folder / "root"
        for name in ("bin", "boot", "dev", "proc", "sys", "tmp", "etc/dropbear", "root/.ssh"):
            (root / name).mkdir(parents=True)
        root.chmod(0o755)
        dropbear = tools.require("dropbear")
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", dropbear], text=True)):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
        for program in (dropbear, tools.require("busybox")):
            shutil.copy(program, root / "bin")
        modules = dict.fromkeys(it for name in DRIVERS for it in target.modules_for(name))
        for position, module in enumerate(modules):
            (root / f"boot/{position:02}").write_bytes(kernels.module_bytes(module))
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        subprocess.check_call(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"])
        shutil.copy(folder / "key.pub", root / "root/.ssh/authorized_keys")
        archive = "find . | cpio --quiet -o -H newc -R 0:0 > ../initramfs"
        subprocess.check_call(archive, shell=True, cwd=root)

        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        button = Path(folder / "monitor")
        self._process = tools.spawn([
            target.arch.qemu, "-nodefaults", "-display", "none", "-m", "128", "-accel", "tcg",
            "-kernel", target.image, "-initrd", folder / "initramfs",
            "-append", "console=ttyS0 quiet cryptomgr.notests=1 oops=panic",
            "-serial", f"file:{folder / 'console'}", "-monitor", f"pipe:{self._fifos(button)}",
            "-nic", f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22",
        ])  # fmt: skip
        settings = "StrictHostKeyChecking=no UserKnownHostsFile=/dev/null "
        settings += "LogLevel=ERROR BatchMode=yes ConnectTimeout=5"
        options = [f"-o{it}" for it in settings.split()]
        ssh = [
            "ssh",
            "-F/dev/null",
            *options,
            "-i",
            str(folder / "key"),
            f"-p{port}",
            "root@127.0.0.1",
        ]
        self.command = shlex.join(ssh)
        self.reset = f"echo system_reset > {shlex.quote(str(button))}.in"
        self.wait()

    @staticmethod
    def _fifos(path):
        subprocess.check_call(["mkfifo", f"{path}.in", f"{path}.out"])
        return path

    def run(self, script):
        command = [*shlex.split(self.command), script]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    def wait(self):
        eventually(lambda: self.run("true").returncode == 0, 300)

    def close(self):
        self._process.kill()
        self._process.wait()
