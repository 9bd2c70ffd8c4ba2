"""Ways to reach a kernel: this machine, a QEMU guest, or a board behind a command."""
