"""Length-preserving and authenticated ciphers."""

import errno
from typing import Literal, TypedDict, Unpack

from sgcrypt.abi import Bytes, lib
from sgcrypt.client.batch import CommandError
from sgcrypt.client.layout import Buffer, LayoutLike, as_layout
from sgcrypt.client.stage import Stage, entries
from sgcrypt.client.transform import (
    KMALLOC,
    VMALLOC,
    Context,
    Result,
    Transform,
    as_bytes,
    context_flags,
    explain_context,
    require_size,
    single,
)
from sgcrypt.errors import AuthenticationError, DeviceError, Error, InputError
from sgcrypt.validate import require_count


class Placement(TypedDict, total=False):
    """Where a request lies, and how it is sent."""

    src: LayoutLike
    """By default, one vmalloc buffer."""
    dst: LayoutLike | None
    """The same."""
    in_place: bool | Literal["two lists"]
    """Write over the source: through the same list, or through a second with the same entries."""
    iv_at: Buffer
    context: Context


class _Cipher(Transform):
    def _crypt(
        self,
        action: int,
        data: Bytes,
        iv: Bytes,
        assoc_length: int,
        growth: int,
        src: LayoutLike = VMALLOC,
        dst: LayoutLike | None = None,
        in_place: bool | Literal["two lists"] = False,
        iv_at: Buffer = KMALLOC,
        context: Context = "process",
    ) -> Result:
        """`data` starts with the associated data. The output is `growth` bytes longer."""
        iv, size = as_bytes("iv", iv), self.algorithm.iv_size
        if len(iv) != size:
            raise InputError(f"{self.algorithm.name} takes an IV of {size} bytes, not {len(iv)}")
        if in_place not in (False, True, "two lists"):
            raise InputError(f'in_place is True, False or "two lists", not {in_place!r}')
        if in_place and dst is not None:
            raise InputError("a request in place has no dst")
        length, end = len(data) - assoc_length, len(data) + growth
        require_size(min(len(data), end))

        stage = Stage(self._device.machine)
        lists = {"src": (as_layout(src), max(len(data), end) if in_place else len(data))}
        source = target = stage.place(*lists["src"], data)
        if not in_place:
            lists["dst"] = as_layout(VMALLOC if dst is None else dst), end
            target = stage.place(*lists["dst"])
        self._device.last_lists = lists
        vector = stage.place(single(iv_at), size, iv)
        src_list = stage.make_list(source)
        dst_list = src_list if in_place is True else stage.make_list(target)
        built = stage.ask_entries(src_list, source), stage.ask_entries(dst_list, target)
        with self._device.lock:
            run = action, src_list, dst_list, length, assoc_length, *vector.place, 0
            stage.add("run", stage.request(self.handle()), *run, flags=context_flags(context))
            stage.read_back(vector)
            stage.read_back(target)
            try:
                result = self._device.execute(stage)
            except CommandError as error:
                if error.command != "run":
                    raise
                explain_context(context, error, self._device)
                raise self._explain(error, length + min(0, growth), assoc_length) from None
        rest = vector.data(result, 0, size), entries(result, built[0]), entries(result, built[1])
        return Result(target.take(result, assoc_length, end), *rest)

    def _explain(self, error: CommandError, length: int, assoc_length: int) -> Error:
        name, block = self.algorithm.name, self.algorithm.block_size
        if error.errno == errno.EBADMSG and self.kind == "aead":
            return AuthenticationError(f"{name}: the tag does not match", error.errno)
        refused = f"{name} ({self.driver}) refuses {length} bytes"
        if error.errno == errno.EINVAL and name.startswith(("xts(", "cts(")):
            if length < block:
                return InputError(f"{refused}: it needs at least one block of {block}")
        elif error.errno == errno.EINVAL and length % block:
            return InputError(f"{refused}: it needs a multiple of its block size, {block}")
        if self.kind == "aead":
            refused += f" with {assoc_length} bytes of associated data and this IV"
        return DeviceError(f"{refused}: {str(error).partition(': ')[2]}", error.errno)


class Skcipher(_Cipher):
    """A length-preserving cipher. Each call is one request to the driver."""

    kind = "skcipher"

    def encrypt(self, data: Bytes, *, iv: Bytes = b"", **where: Unpack[Placement]) -> Result:
        return self._crypt(lib.SGCRYPT_ENCRYPT, as_bytes("data", data), iv, 0, 0, **where)

    def decrypt(self, data: Bytes, *, iv: Bytes = b"", **where: Unpack[Placement]) -> Result:
        return self._crypt(lib.SGCRYPT_DECRYPT, as_bytes("data", data), iv, 0, 0, **where)


class Aead(_Cipher):
    """An authenticated cipher. Its lists hold the associated data, the text, and the tag."""

    kind = "aead"

    @property
    def tag_size(self) -> int:
        return self.algorithm.tag_size if self._tag_size is None else self._tag_size

    def set_tag_size(self, size: int) -> None:
        """Give the same transform another tag size. One that is refused changes nothing."""
        require_count("tag_size", size)
        with self._device.lock:
            self._configure(self.handle(), tag_size=size)
            self._tag_size = size

    def _seal(
        self, action: int, data: Bytes, iv: Bytes, assoc: Bytes, growth: int, where: Placement
    ) -> Result:
        data, assoc = as_bytes("data", data), as_bytes("assoc", assoc)
        if len(data) + growth < 0:
            raise InputError(f"{len(data)} bytes cannot hold a tag of {self.tag_size}")
        require_size(len(assoc) + len(data) + min(0, growth))
        return self._crypt(action, b"".join((assoc, data)), iv, len(assoc), growth, **where)

    def encrypt(
        self, data: Bytes, *, iv: Bytes = b"", assoc: Bytes = b"", **where: Unpack[Placement]
    ) -> Result:
        """The result's data is the ciphertext, then the tag."""
        return self._seal(lib.SGCRYPT_ENCRYPT, data, iv, assoc, self.tag_size, where)

    def decrypt(
        self, data: Bytes, *, iv: Bytes = b"", assoc: Bytes = b"", **where: Unpack[Placement]
    ) -> Result:
        """Takes the ciphertext, then the tag. A forgery raises `AuthenticationError`."""
        return self._seal(lib.SGCRYPT_DECRYPT, data, iv, assoc, -self.tag_size, where)
