"""The score on planted faults: all found and shrunk, and no false alarm."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import planted
import sgcrypt
from sgcrypt.check.cases import casefile, features, trigger
from sgcrypt.check.cases.generate import generate
from sgcrypt.check.outcome import FATAL
from sgcrypt.check.run.deadline import Patience
from sgcrypt.watch.loading import watched
from support import check, parameter_options, slow_ones, with_seeds
from support import sgcrypt as cli

IN_MAKE_TEST = """
    length-cap tag-prefix early-read chain-oops state-pointer key-register key-rounded
    rare-stale-iv sound-engine sound-aead
    """
QUICK = [(f"planted-{name}", 2) for name in IN_MAKE_TEST.split()]


def check_planted(folder, driver, seed=1, *more, status):
    parameters = planted.parameters(seed) | {"only": driver}
    options = "--module", planted.SOURCE, *parameter_options(parameters), "--seed", seed, *more
    return check(folder, *options, status=status)[1][driver]


def sizes(driver, seed):
    """The first seed has the default options. The others save the time of the largest requests."""
    return ["--max-size", planted.size_needed(driver, seed)] if seed > 1 else []


def against_stated_conditions(driver, seed, failures):
    """Fresh cases that fail without what was said to be needed, or pass where it says they fail."""
    files = [casefile.load(Path(failure["case_file"])) for failure in failures]
    if not all(file.depends_on for file in files):
        return []
    lines = [line for file in files for line in file.depends_on if "does not matter" not in line]
    says_what_fails = any("fail" in line for line in lines)
    most = min(max(1 << 14, *(2 * file.case.length for file in files)), 16 << 20)
    restores = 3 if any(file.symptom in FATAL for file in files) else None
    with sgcrypt.boot() as kernel:
        watched(kernel).load([planted.SOURCE], {**planted.parameters(seed), "only": driver})
        tester, wrong = kernel.tester(driver, max_size=most), []
        for number, fresh in enumerate(generate(tester.subject, 1000 + seed, 150)):
            case = replace(fresh, bounced=driver in planted.BOUNCED and number % 2 == 0)
            measured = features.measure(tester.subject, case)
            expected = any(trigger.matches(file.trigger, measured) for file in files)
            if expected and restores == 0:
                continue
            outcome = tester.runner.run(case, Patience.LONG if expected else Patience.SURE)
            if outcome.faults and restores:
                tester.runner.refresh()
                restores -= 1
            # Wrong zeros are right, one wrong byte in 256 is too, and a refusal does no work.
            is_luck = any(step.data != "random" or step.illegal for step in case.steps)
            is_luck = is_luck or case.length < 3 or outcome.skipped or not says_what_fails
            # Nor can a hash that is abandoned be wrong.
            is_luck = is_luck or (
                tester.subject.type == "hash"
                and not all("finished" in result for result in measured)
            )
            if bool(outcome.faults) != expected and (outcome.faults or not is_luck):
                wrong.append((files[0].depends_on, expected, case))
    return wrong


@pytest.mark.parametrize(("driver", "seed"), with_seeds(planted.FAULTY, QUICK))
def test_a_fault_is_found_once_and_shrunk(tmp_path, driver, seed):
    failures = check_planted(tmp_path, driver, seed, *sizes(driver, seed), status=1)["failures"]
    fault, parameters = planted.FAULTY[driver], planted.parameters(seed)
    assert len(failures) == 1 + (driver == planted.TWO_FAULTS)
    if fault.smallest_length:
        assert failures[0]["length"] == fault.smallest_length(parameters)
    if fault.smallest_length and not fault.smallest_entries:
        assert failures[0]["entries"] <= 1 + failures[0]["length"] // (4 << 20)
    if fault.smallest_entries:
        assert failures[0]["entries"] == fault.smallest_entries(parameters)
    if driver == "planted-chain-oops":
        assert ".c:" in failures[0]["explanation"].partition("Trace:")[2]
    assert against_stated_conditions(driver, seed, failures) == []


@pytest.mark.matrix
@pytest.mark.parametrize(("cap", "entries"), [((4 << 20) - 16, 1), (4 << 20, 2)])
def test_a_threshold_at_the_end_of_kmalloc_shrinks_to_the_plainest_list(tmp_path, cap, entries):
    driver = "planted-length-cap"
    options = "--module", planted.SOURCE, *parameter_options({"length_cap": cap, "only": driver})
    [failure] = check(tmp_path, *options, status=1)[1][driver]["failures"]
    assert (failure["length"], failure["entries"], failure["shrunk"]) == (cap + 16, entries, True)
    assert f"passes with {cap:,} bytes, fails with {cap + 16:,}" in failure["explanation"]


@pytest.mark.parametrize(("driver", "seed"), with_seeds(planted.SOUND, QUICK))
def test_a_sound_driver_passes(tmp_path, driver, seed):
    result = check_planted(tmp_path, driver, seed, *sizes(driver, seed), status=0)
    most = 16 << 20 if seed == 1 else planted.size_needed(driver, seed)
    assert (result["verdict"], result["largest_size"]) == ("pass", most)
    assert result["most_entries"] >= min(most, 65537)


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("driver", "report"),
    [
        ("planted-stray-read", "KASAN"),
        ("planted-might-sleep", "sleeping function"),
        ("planted-unmap-direction", "with different direction"),
    ],
)
def test_the_debug_kernel_sees_what_only_a_sanitizer_can(tmp_path, driver, report):
    options = "--kernel", "6.12-debug", "--max-size", "8k", "--cases", 0
    [failure] = check_planted(tmp_path, driver, 1, *options, status=1)["failures"]
    assert report in failure["explanation"]


@pytest.mark.parametrize("spec", ["6.12", *slow_ones("6.1-arm64")])
def test_an_iommu_merges_entries(tmp_path, spec):
    options = "--kernel", spec, "--max-size=64", "--cases=0"
    driver = "planted-merged-entries"
    [failure] = check_planted(tmp_path, driver, 1, *options, "--device=iommu", status=1)["failures"]
    assert "an entry of the source that ends a page, before one" in failure["explanation"]
    replay = "replay", failure["case_file"], "--module", planted.SOURCE
    cli(*replay, status=1)
    cli(*replay, "--param=only=sound-merged", "--driver=planted-sound-merged", status=0)
