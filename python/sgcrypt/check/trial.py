"""One plan as one batch, and the verdict on what came back."""

from collections.abc import Iterator

from sgcrypt import abi
from sgcrypt.abi import lib
from sgcrypt.check import contract, judge
from sgcrypt.check.case import Case
from sgcrypt.check.outcome import NO_ROOM, Failed, Outcome, Passed
from sgcrypt.check.plan import Plan, Step
from sgcrypt.check.subject import GUARD, Subject
from sgcrypt.client.layout import Layout
from sgcrypt.client.stage import Stage
from sgcrypt.client.transform import CONTEXT_FLAGS

_LINGER_MILLISECONDS = 30


def run_flags(case: Case) -> int:
    flags = lib.SGCRYPT_RUN_NO_WAIT | CONTEXT_FLAGS[case.context]
    flags |= 0 if case.backlog else lib.SGCRYPT_RUN_NO_BACKLOG
    return int(flags | (lib.SGCRYPT_RUN_WORKER if case.schedule == "parallel" else 0))


class Trial:
    """With `linger`, the batch waits for callbacks that come late."""

    def __init__(self, subject: Subject, case: Case, plan: Plan, linger: bool) -> None:
        self._case, self.plan = case, plan
        self.stage = stage = Stage(subject.machine, GUARD)
        transform = stage.handle()
        stage.bind(transform, subject.kind, subject.algorithm.driver)
        if plan.key is not None:
            stage.set_key(transform, plan.key, Layout((case.key_at,)))
        if case.tag_size:
            stage.add("set_tag", transform, case.tag_size)
        self._placed = [stage.place(it.layout, it.size, it.data, it.poison) for it in plan.blocks]
        self._lists = [
            [stage.make_list(placed) for _ in range(block.lists)]
            for block, placed in zip(plan.blocks, self._placed, strict=True)
        ]
        self._slots = [stage.request(transform) for _ in range(plan.slots)]
        self._statuses: list[tuple[Step, int]] = []
        for steps in plan.rounds:
            self._submit(steps)
            if steps is not plan.rounds[-1]:
                self._ask_status(steps)
        for placed in self._placed:
            stage.read_back(placed)
        self._infos = [
            (block, stage.ask("entries", handle, abi.LIST_INFO.size, 0))
            for block, handles in zip(plan.blocks, self._lists, strict=True)
            for handle in handles
        ]
        if linger:
            stage.add("sleep", 0, _LINGER_MILLISECONDS)
        self._ask_status(plan.rounds[-1])

    def _submit(self, steps: list[Step]) -> None:
        flags = run_flags(self._case)
        for step in steps:
            src = 0 if step.src is None else self._lists[step.src][0]
            if step.from_slot is not None:
                src = self._slots[step.from_slot]
            dst = 0 if step.dst is None else self._lists[step.dst][-1]
            action = getattr(lib, f"SGCRYPT_{step.action.upper()}")
            run = action, src, dst, step.length, step.assoc_length, *self._placed[step.iv].place, 0
            self.stage.add("run", self._slots[step.slot], *run, flags=flags)

    def _ask_status(self, steps: list[Step]) -> None:
        for step in steps:
            offset = self.stage.ask("status", self._slots[step.slot], abi.STATUS.size)
            self._statuses.append((step, offset))

    def _faults(self, result: memoryview, refused: set[int]) -> Iterator[Failed | None]:
        case, blocks = self._case, self.plan.blocks
        statuses = [(step, abi.STATUS.unpack(result, offset)) for step, offset in self._statuses]
        for step, status in statuses:
            if contract.may_refuse(status.result, case):
                refused.add(step.request)
            if step.request not in refused:
                yield judge.judge_result(step, status, case)
        # Later requests lack the IV that a refused one should leave.
        if refused and case.schedule == "serial":
            refused.update(range(case.requests))
        inputs = {block.request: block.data for block in blocks if block.lists and block.data}
        for block, placed in zip(blocks, self._placed, strict=True):
            if block.request not in refused:
                given = inputs.get(block.request, b"") if block.lists else block.data
                yield from judge.judge_block(block, placed, result, case, given)
        for block, offset in self._infos:
            if changed := abi.LIST_INFO.unpack(result, offset).changed:
                yield Failed(
                    "list changed", f"the driver left {block.name} entry {changed - 1} changed"
                )
        for step, status in statuses:
            yield judge.judge_manners(step, status, case)

    def verdict(self, result: memoryview) -> Outcome:
        refused: set[int] = set()
        if fault := next(filter(None, self._faults(result, refused)), None):
            return fault
        if len(refused) == self._case.requests:
            return NO_ROOM
        counts = (abi.LIST_INFO.unpack(result, offset).count for _, offset in self._infos)
        return Passed(max(counts, default=0))
