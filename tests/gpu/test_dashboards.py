"""What only a driver can prove of the views and the summary."""

import json

from harness import TESTS, quick

UP, DOWN, ON_DEVICE, ON_HOST = "host to device", "device to host", "device to device", "host to host"


def record(folder, *options):
    folder.cutrace("record", *options, folder.compile(TESTS / "gpu/dashboards.cu"))


@quick
def test_gpu_and_driver_are_named(folder):
    folder.environment["SLURM_JOB_ID"] = "0042"
    record(folder, "--label", "team=vision")
    listed = folder.run("nvidia-smi", "--query-gpu=uuid,driver_version", "--format=csv,noheader").stdout
    builds = dict(line.split(", ") for line in listed.splitlines())
    info = folder.json("info")
    uuids = [device["uuid"] for device in info["processes"][0]["devices"]]
    assert uuids and set(uuids) <= set(builds), (uuids, listed)
    assert (info["gpu_uuids"], info["driver_build"]) == (uuids[:1], builds[uuids[0]]), (info, listed)
    assert (info["job_id"], info["labels"]) == ("0042", {"team": "vision"}), info


def test_views(folder):
    record(folder)
    copies = folder.sql("SELECT bytes, direction, actual_direction, captured FROM copies ORDER BY id")
    directions = [UP, UP, DOWN, DOWN, ON_DEVICE, ON_DEVICE, ON_HOST, UP, UP, UP]
    by_address = [(4 << i, "by address", direction, 4 << i == 2048) for i, direction in enumerate(directions)]
    assert copies == [*by_address, (4096, DOWN, DOWN, False)], copies

    ((address,),) = folder.sql("SELECT address FROM allocations WHERE bytes = 8192")
    launches = folder.sql("SELECT captured, parameters FROM launches ORDER BY id")
    assert [(captured, json.loads(parameters or "null")) for captured, parameters in launches] == [
        (False, [address, -683, 0.5]),
        (True, [address, 1, 2]),
        (True, [hex(int(address, 16) + 4), 2, 2]),
    ], launches

    failures = folder.sql("SELECT api, verdict FROM failures WHERE verdict IS NOT 'routine'")
    assert failures == [("cudaMalloc", "handled")], failures


def test_runs_are_those_that_the_gpu_timed(folder):
    record(folder, "--gpu-times")
    summary = folder.export("--summary")["summary"]
    runs = {each["kernel"]: (each["runs"], each["gpu_time"]["count"]) for each in summary["by_kernel"]}
    assert runs == {"add(int*, int, float)": (17, 17), "negate(int*)": (5, 5)}, summary["by_kernel"]
    assert summary["graphs"] == {"launches": 8, "incomplete": 0}, summary["graphs"]
    assert summary["bytes"] == {
        "host_to_device": 4 + 8 + 512 + 1024,
        "device_to_host": 16 + 32 + 4096,
        "device_to_device": 64 + 128,
        "host_to_host": 256,
        "memset": 8192,
    }, summary["bytes"]
