"""Memory checks that run before a large allocation."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CGROUP_ROOT = Path("/sys/fs/cgroup")
PROCESS_CGROUPS = Path("/proc/self/cgroup")
_PROCESS_STATM = Path("/proc/self/statm")

# Up to this size, querying the system takes longer than the task.
_MAX_UNCHECKED_BYTES = 32 * 2**20
# Address space for thread stacks and small allocations, whose failure would abort the process.
_RESERVED_BYTES = 48 * 2**20
# Version 1 of cgroups reports the absence of a limit as a value above this.
_UNLIMITED_BYTES = 2**62


class _CgroupFiles(NamedTuple):
    mount: str
    limit: str
    usage: str
    cache_keys: tuple[str, ...]
    """The entries of memory.stat that count reclaimable page cache."""


# By controller name, for cgroup versions 2 and 1.
_CGROUP_FILES = {
    "": _CgroupFiles("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _CgroupFiles(
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def check_memory(required_bytes: float, task: str, remedy: str) -> None:
    """Raise MemoryError unless this process can allocate `required_bytes` more."""
    check_address_space(required_bytes, task, remedy)
    if required_bytes > _MAX_UNCHECKED_BYTES:
        _check_available(required_bytes, get_available_bytes(), task, remedy)


def check_address_space(required_bytes: float, task: str, remedy: str) -> None:
    """Like `check_memory`, for mappings that count only against the limits that `ulimit` sets."""
    if sys.platform != "linux":
        return
    import resource

    # The fields of statm are the total size, and the size of data and stack, in pages.
    for limit_id, usage_field in (resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5):
        if (limit := resource.getrlimit(limit_id)[0]) != resource.RLIM_INFINITY:
            used_pages = int(_PROCESS_STATM.read_text().split()[usage_field])
            available_bytes = limit - used_pages * resource.getpagesize()
            _check_available(required_bytes + _RESERVED_BYTES, available_bytes, task, remedy)


def get_available_bytes() -> int:
    import psutil

    free_bytes: int = psutil.virtual_memory().available
    return min([free_bytes, *_read_cgroup_headroom()])


def _check_available(required_bytes: float, available_bytes: int, task: str, remedy: str) -> None:
    if required_bytes > available_bytes:
        raise MemoryError(
            f"{task} needs about {required_bytes / 1e9:,.2f} GB of memory, but only "
            f"{max(0, available_bytes) / 1e9:,.2f} GB is available to this process. {remedy}"
        )


def _read_cgroup_headroom() -> Iterator[int]:
    """Yield the bytes left under the limit of each control group that contains this process."""
    for line in PROCESS_CGROUPS.read_text().splitlines() if PROCESS_CGROUPS.exists() else []:
        _, controller, group_path = line.split(":", 2)
        if (files := _CGROUP_FILES.get(controller)) is None:
            continue
        group = Path(group_path.lstrip("/"))
        for directory in (CGROUP_ROOT / files.mount / path for path in (group, *group.parents)):
            try:
                if (limit := int((directory / files.limit).read_text())) >= _UNLIMITED_BYTES:
                    continue
                usage = int((directory / files.usage).read_text())
                stat = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
            except OSError, ValueError:  # the group is not mounted, or its limit is "max"
                continue
            yield limit - usage + sum(int(stat.get(key, 0)) for key in files.cache_keys)
