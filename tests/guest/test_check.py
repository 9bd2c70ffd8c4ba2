"""`sgcrypt check` and `replay`, as a user runs them."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import planted
from sgcrypt import boot, kernels
from sgcrypt.check.session.selection import Wanted, select
from sgcrypt.kernels.catalog import NAMES
from support import COMMAND, EXAMPLES, MODULES, QUICK, check, eventually, sgcrypt, slow_ones

ACME = "--module", EXAMPLES / "driver"
STANDARD = {"ecb(aes)", "cbc(aes)", "ctr(aes)", "xts(aes)", "cts(cbc(aes))"}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The example driver's fault: the process, the result, and the run's folder."""
    folder = tmp_path_factory.mktemp("acme")
    done, results = check(folder, *ACME, *QUICK, "--junit", folder / "junit.xml", status=1)
    return done, results["cbc-acme"], folder


@pytest.fixture
def case(found):
    return Path(found[1]["failures"][0]["case_file"])


@pytest.mark.parametrize("kernel", ["6.12", *slow_ones(*(it for it in NAMES if it != "6.12"))])
def test_the_standard_check_passes(tmp_path, kernel):
    done, results = check(tmp_path, "--kernel", kernel, status=0)
    assert {it["algorithm"] for it in results.values()} == STANDARD
    assert {(it["verdict"], it["largest_size"]) for it in results.values()} == {("pass", 16 << 20)}
    assert done.stdout.endswith("5 drivers: 5 pass\n")
    assert "each driver: compared with an independent library" in done.stdout
    assert not (tmp_path / "out").exists()
    if kernel == "6.12":  # No emulated CPU has AVX10.
        assert re.search("drivers in aesni_intel that did not register here: .*avx10", done.stdout)


def test_a_driver_passes_on_another_architecture(tmp_path):
    check(tmp_path, "xts-aes-ce", "--kernel=6.1-arm64", "--max-size=1k", "--cases=0", status=0)


def test_a_fault_is_explained(found):
    done, result, _ = found
    [failure] = result["failures"]
    assert (result["verdict"], failure["length"], failure["entries"]) == ("fail", 32, 21)
    for words in (
        "passes with 20 entries in the source, fails with 21",
        "length does not matter",
        "the first wrong byte is in dst entry 0 (page 0 of its buffer, offset 16)",
        "these were never written",
        "| 20 x 1 B",
        "^ byte 16",
    ):
        assert words in done.stdout
    assert sorted(it.name for it in (EXAMPLES / "driver").iterdir()) == ["Makefile", "acme.c"]


def test_junit(found):
    root = ElementTree.parse(found[2] / "junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("1", "1")
    assert "fails with 21" in root.find("testsuite/testcase[@name='cbc-acme']/failure").text


def test_replay(case):
    assert "never written" in sgcrypt("replay", case, *ACME, status=1).stdout
    assert "6.1." in sgcrypt("replay", case, *ACME, "--kernel", "6.1", status=1).stdout
    sgcrypt("replay", case, *ACME, "--param", "fixed=1", status=0)
    assert "has no driver cbc-acme" in sgcrypt("replay", case, status=2).stderr
    sgcrypt("replay", case, "--driver", "cbc-aes-aesni", status=0)
    assert "not of cbc(aes)" in sgcrypt("replay", case, "--driver", "ctr(aes)", status=2).stderr


def test_bisect(case, tmp_path):
    sgcrypt("replay", case, "--bisect", *ACME, status=1)
    sgcrypt("replay", case, "--bisect", *ACME, "--param", "fixed=1", status=0)
    sgcrypt("replay", case, "--bisect", status=125)
    sgcrypt("replay", tmp_path / "absent.json", "--bisect", status=128)


def test_an_illegal_case_is_not_held_against_a_driver(case, tmp_path):
    content = json.loads(case.read_text())
    content["case"]["steps"][0]["length"] = 17
    (tmp_path / "odd.json").write_text(json.dumps(content))
    assert "`length` of 17" in sgcrypt("replay", tmp_path / "odd.json", *ACME, status=2).stderr


def test_known_faults_are_listed_and_fixed_ones_named(case, tmp_path):
    known = "--known", case.parent
    done, results = check(tmp_path, *ACME, *known, *QUICK, "--seed", 7, status=0)
    assert [it["known"] for it in results["cbc-acme"]["failures"]] == [True]
    assert results["cbc-acme"]["cases"] > 1000
    done, results = check(tmp_path, *ACME, *known, *QUICK, "--param", "fixed=1", status=0)
    assert f"now fixed: {case}" in done.stdout


@pytest.mark.matrix
def test_a_second_fault_of_a_known_driver_is_new(tmp_path):
    options = "--module", planted.SOURCE, f"--param=only={planted.TWO_FAULTS}", *QUICK
    options += ("--param=two_entry_cap=30",)
    check(tmp_path / "a", *options, "--param=two_length_cap=1000000", status=1)
    known = "--known", tmp_path / "a/out"
    _, results = check(tmp_path, *options, *known, "--param=two_length_cap=5000", status=1)
    failures = results[planted.TWO_FAULTS]["failures"]
    assert [(it["known"], it["symptom"]) for it in failures] == [
        (True, "wrong return code"),
        (False, "wrong output"),
    ]


def test_several_kernels_give_one_table(tmp_path):
    both = "--kernel", "6.1", "--kernel", "6.12"
    done, _ = check(tmp_path, *ACME, "--param=fixed=1", *both, "--max-size=1k", status=0)
    assert re.search(r"Driver +Algorithm +6\.1\.\S+ +6\.12\.\S+", done.stdout)
    assert re.search(r"cbc-acme +cbc\(aes\) +pass +pass", done.stdout)


def test_two_kernels_of_one_release_are_told_apart(tmp_path):
    exact = kernels.resolve("6.12").release
    options = "--kernel", "6.12", "--kernel", exact, "--junit", tmp_path / "junit.xml"
    done, _ = check(tmp_path, "cbc-aes-aesni", *options, "--max-size=64", "--cases=0", status=0)
    assert re.search(rf"Algorithm +6\.12 +{re.escape(exact)}", done.stdout)
    suites = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [it.get("name") for it in suites] == ["6.12", exact]


def test_the_printed_command_replays_on_the_same_machine(tmp_path):
    machine = "--cpus=1", "--append", "a=1 b=2", "--qemu-arg=-name 'my guest'", "--memory=400M"
    done, _ = check(tmp_path, *ACME, *machine, "--max-size=64", "--cases=0", status=1)
    command = shlex.split(re.search(r"Run it again: sgcrypt (.*)", done.stdout)[1])
    assert command[4:] == [
        *("--memory", str(400 << 20), "--cpus", "1", "--append", "a=1 b=2"),
        *("--qemu-arg", "-name 'my guest'"),
    ]
    sgcrypt(*command, status=1)


def test_an_algorithm_means_every_driver_of_it(tmp_path):
    _, results = check(tmp_path, "cbc(aes)", "--max-size=64", "--cases=0", status=0)
    assert {"cbc-aes-aesni", "cbc(aes-generic)"} <= set(results)


def test_an_instance_that_its_own_name_cannot_make_is_checked(tmp_path):
    _, results = check(tmp_path, "cbc(fcrypt)", "--max-size=64", "--cases=0", status=0)
    assert results["cbc(ecb(fcrypt-generic))"]["verdict"] == "pass"


@pytest.mark.matrix
def test_all_keeps_the_instances_that_a_later_one_unregisters():
    with boot() as kernel:
        chosen = {task.driver for task in select(kernel, Wanted(everything=True))}
        listed = {driver.name for driver in kernel.drivers()}
    assert "cts(cbc(aes-generic))" in chosen - listed
    assert {"hmac(sha256-generic)", "cryptd(cbc(aes-generic))"} <= chosen


@pytest.mark.matrix
def test_a_best_driver_that_its_first_use_unregisters_is_checked(tmp_path):
    """ghash-ce hands work to cryptd, so this meets the fault of docs/cases/gcm-backlog.json."""
    options = "--kernel=6.1-armhf", "--max-size=64", "--cases=0"
    _, results = check(tmp_path, "gcm(aes)", *options, status=1)
    [failure] = results["gcm_base(ctr-aes-ce,ghash-ce)"]["failures"]
    assert "encrypt gave -ENOSPC" in failure["explanation"]


def test_without_a_reference_the_verdict_says_so(tmp_path):
    done, results = check(tmp_path, "ecb-cast6-avx", "--max-size=256", "--cases=5", status=0)
    assert results["ecb-cast6-avx"]["reference"] == "ecb(cast6-generic), on the plainest layout"
    assert "compared with ecb(cast6-generic)" in done.stdout


def test_a_type_that_takes_no_cases_gets_the_verdict_of_its_self_test(tmp_path):
    done, results = check(tmp_path, "twofish-generic", "--max-size=64", "--cases=0", status=0)
    bare = results.pop("twofish-generic")
    assert (bare["verdict"], bare["self_test"], bare["cases"]) == ("pass", "passed", 0)
    assert "the verdict rests on the kernel's self-test alone" in done.stdout
    modes = {result["algorithm"].partition("(")[0] for result in results.values()}
    assert modes == {"ecb", "cbc", "ctr", "xts"}


def test_a_template_means_its_usual_instances(tmp_path):
    [*_, module] = kernels.resolve().modules_for("pcbc")
    _, results = check(tmp_path, "--module", module, "--max-size=64", "--cases=0", status=0)
    assert {result["algorithm"] for result in results.values()} == {"pcbc(aes)"}


def test_an_internal_driver_is_unchecked(tmp_path):
    _, results = check(tmp_path, "__cbc-aes-aesni", status=2)
    assert "internal" in results["__cbc-aes-aesni"]["reason"]


def test_a_module_replaces_the_stock_one_of_its_name(tmp_path):
    folder = shutil.copytree(EXAMPLES / "driver", tmp_path / "a folder, odd")
    (folder / "Kbuild").write_text("obj-m := aesni-intel.o\naesni-intel-y := acme.o\n")
    _, results = check(tmp_path, "--module", folder, "--param=fixed=1", "--max-size=64", status=0)
    assert list(results) == ["cbc-acme"]


def test_a_module_that_fails_gives_the_tools_own_words(tmp_path):
    folder = shutil.copytree(EXAMPLES / "driver", tmp_path / "broken")
    (folder / "acme.c").write_text("int x = nonsense;\n")
    assert re.search(r"acme\.c:1.*nonsense", sgcrypt("check", "--module", folder, status=2).stderr)
    unclean = "check", "--module", MODULES / "unclean"
    assert "No such device" in sgcrypt(*unclean, "--param=does=refuse", status=2).stderr
    assert "registered no driver" in sgcrypt(*unclean, status=2).stderr


def test_a_module_for_another_kernel_is_refused():
    [module] = kernels.resolve("6.1").build_modules(EXAMPLES / "driver").modules
    assert "It was built for 6.1." in sgcrypt("check", "--module", module, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "cbc(aess)"], "did you mean cbc(aes)"),
        (["check", "--max-size", "lots"], "is not a size"),
        (["check", "--max-size", "1G"], "--max-size must be"),
        (["check", "--kernel", "6.21"], "the mirror has no Linux 6.21"),
        (["check", "--device", "caam"], "amd64 has virtio-crypto, iommu"),
        (["check", "--module", "/no/such"], "does not exist"),
        (["check", "--local", "--kernel", "6.1"], "takes no --kernel"),
        (["check", "--json", "/proc/no/report.json"], "cannot write"),
        (["check", "--append", "init=/x rdinit=/x"], "did not boot"),
        (["check", "--remote", "false", "--kernel", "6.12"], "did not start the relay"),
    ],
)
def test_bad_input(arguments, words):
    assert words in sgcrypt(*arguments, status=2).stderr


def test_an_interrupted_run_keeps_its_results(tmp_path):
    report = tmp_path / "report.json"
    command = [*COMMAND, "check", "--jobs=1", "--max-size=1M", "--json", report]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        eventually(lambda: report.exists() and '"pass"' in report.read_text())
        process.send_signal(signal.SIGINT)
        assert b"sgcrypt: interrupted" in process.communicate(timeout=60)[1]
    verdicts = [it["verdict"] for it in json.loads(report.read_text())["results"]]
    assert (process.returncode, verdicts[0], verdicts[-1]) == (2, "pass", "unchecked")


def test_explain_kernels_and_doctor(tmp_path):
    drawn = sgcrypt("explain", "8k", "--offset", "0x64", status=0).stdout
    assert "3 entries, 8,192 bytes" in drawn
    assert re.search(r"\n2 +8,092 to 8,191 +0x\w+ +0 +100", drawn)
    assert re.search(r"\n6\.12 +amd64 +4 KiB +6\.12\.", sgcrypt("kernels", status=0).stdout)
    assert "6.12: ready" in sgcrypt("doctor", status=0).stdout
    lacking = sgcrypt(
        "doctor", "--kernel", "6.1-s390x", env={"PATH": str(tmp_path)}, status=2
    ).stdout
    assert re.search("apt install .*qemu-system-s390x", lacking)
    assert "gcc-s390x-linux-gnu" in lacking
