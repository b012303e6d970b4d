import subprocess
import sys

import numpy as np
import pytest

import entropic_scree as es
from entropic_scree._runtime import memory

# Each headroom runs in a forked child, so that the imports are paid for once.
ADDRESS_SPACE_SCRIPT = """
import os, resource, sys
import numpy as np, psutil
import entropic_scree as es

table = np.random.default_rng(0).normal(size=(int(sys.argv[1]), int(sys.argv[2])))
for megabytes in 20, 100, 220, 400, 480:
    if os.fork() == 0:
        limit = psutil.Process().memory_info().vms + megabytes * 10**6
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        try:
            es.scree(table).raw_eigenvalues
        except MemoryError:
            pass
        os._exit(0)
    assert os.wait()[1] == 0, megabytes
"""


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (es.scree, "client="),
        (lambda table: es.scree(table, rank_rule="published"), 'spectrum="leading"'),
        (es.mutual_information, "fewer columns"),
    ],
)
def test_memory_error_gives_both_sizes_and_a_remedy(monkeypatch, call, remedy):
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 2 * 10**8)
    table = np.random.default_rng(0).normal(size=(30, 20_000))
    with pytest.raises(MemoryError, match=rf"needs about \d\.\d\d GB.* only 0\.20 GB.*{remedy}"):
        call(table)


@pytest.mark.parametrize("controller", ["", "memory"])
def test_limit_of_a_parent_cgroup_applies(tmp_path, monkeypatch, controller):
    files = memory._CGROUP_FILES[controller]
    for group, limit in (("pod", "1000"), ("pod/job", "max")):
        (directory := tmp_path / files.mount / group).mkdir(parents=True)
        (directory / files.limit).write_text(f"{limit}\n")
        (directory / files.usage).write_text("700\n")
        (directory / "memory.stat").write_text(f"anon 500\n{files.cache_keys[1]} 200\n")
    (tmp_path / "cgroup").write_text(f"3:cpu:/\n0:{controller}:/pod/job\n")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "PROCESS_CGROUPS", tmp_path / "cgroup")
    assert memory.get_available_bytes() == 500


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize("shape", [(1_000_000, 8), (30, 8000)])
def test_address_space_limit_never_aborts_the_process(shape):
    command = [sys.executable, "-c", ADDRESS_SPACE_SCRIPT, *map(str, shape)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr[-1000:]
