"""A guest's only file system: the relay, and the drivers that it needs to reach the host."""

import shutil
from pathlib import Path

from sgcrypt import tools
from sgcrypt.kernels import Target, module_bytes


def build(target: Target, relay: Path, archive: Path) -> None:
    root = archive.with_name("root")
    for folder in ("boot", "dev", "proc", "sbin", "sys", "tmp"):
        (root / folder).mkdir(parents=True)
    shutil.copy(relay, root / "init")
    needed = (f"virtio_{target.arch.virtio}", "virtio_console")
    modules = dict.fromkeys(path for name in needed for path in target.modules_for(name))
    for position, module in enumerate(modules):
        (root / f"boot/{position:02}").write_bytes(module_bytes(module))
    script = 'cd "$1" && find . | "$2" --quiet -o -H newc -R 0:0 > "$3"'
    tools.run(["sh", "-c", script, "sh", root, tools.require("cpio"), archive], timeout=60)
    shutil.rmtree(root)
