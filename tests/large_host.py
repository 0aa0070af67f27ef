"""Rewrites a trace from a machine with one GPU, so that it looks recorded on device 5 of 8.

It goes by the names of arguments, and not by cutrace's tables, so an ordinal that those miss stays wrong in a replay.
"""

import json
import sqlite3
from contextlib import closing

DEVICES, USED, PEER = 8, 5, 3
ORDINALS = {"dev", "device", "ordinal", "peerDev", "peerDevice", "srcDevice", "dstDevice"}
DEVICE_LOCATIONS = ("CU_MEM_LOCATION_TYPE_DEVICE", "cudaMemLocationTypeDevice")
MOVED = f"recorded device {USED} is replayed on device 0;"


def renumber(value):
    """The one device becomes the used one, and the first that did not exist becomes device 8."""
    if isinstance(value, list):
        return [renumber(item) for item in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for name, member in value.items():
        is_ordinal = name in ORDINALS or (name == "id" and value.get("type") in DEVICE_LOCATIONS)
        if is_ordinal and isinstance(member, int) and member >= 0:
            result[name] = member + DEVICES - 1 if member else USED
        else:
            result[name] = renumber(member)
    return result


def open_to_peer(arguments):
    """Lets a device that the process does not use read a mapping too."""
    location = {"type": DEVICE_LOCATIONS[0], "id": PEER}
    arguments["desc"].insert(0, {"location": location, "flags": "CU_MEM_ACCESS_FLAGS_PROT_READ"})
    arguments["count"] += 1


def rewrite_arguments(database):
    rows = database.execute(
        "SELECT arguments.id, json, max(name = 'cuMemSetAccess' AND code = 0) FROM call_log"
        " JOIN arguments ON arguments.id = arguments JOIN apis ON apis.id = api GROUP BY arguments.id"
    )
    for row, text, grants_access in rows.fetchall():
        recorded = json.loads(text)
        arguments = renumber(recorded)
        if grants_access:
            open_to_peer(arguments)
        if arguments != recorded:
            text = json.dumps(arguments, separators=(",", ":"))
            database.execute("UPDATE arguments SET json = ? WHERE id = ?", (text, row))


def append_call(database, process, variant, arguments, kind="query", code=0):
    """Adds a driver call with no context to the end of the process's first thread, and returns its id."""
    if not database.execute("SELECT 1 FROM apis WHERE variant = ?", (variant,)).fetchall():
        database.execute(
            "INSERT INTO apis (name, variant, domain, class, calls) VALUES (?, ?, 'driver', ?, 0)",
            (variant.split("_")[0], variant, kind),
        )
    ((api,),) = database.execute("SELECT min(id) FROM apis WHERE variant = ?", (variant,))
    ((thread,),) = database.execute("SELECT thread FROM call_log WHERE process = ? ORDER BY id LIMIT 1", (process,))
    row = database.execute("INSERT INTO arguments (json) VALUES (?)", (json.dumps(arguments),)).lastrowid
    call = database.execute(
        "INSERT INTO call_log (span, process, thread, api, arguments, code, start, duration, landmark)"
        " SELECT 0, ?, ?, ?, ?, ?, max(start + duration), 1, ? FROM call_log",
        (process, thread, api, row, code, kind == "replayed"),
    ).lastrowid
    database.execute("UPDATE apis SET calls = calls + 1 WHERE id = ?", (api,))
    database.execute("UPDATE processes SET calls = calls + 1 WHERE id = ?", (process,))
    database.execute("UPDATE threads SET last_call = ? WHERE id = ?", (call, thread))
    return call


def queries_of(device):
    yield "cuDeviceGet", {"device": device, "ordinal": device}
    yield "cuDeviceGetAttribute", {"pi": 9, "attrib": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR", "dev": device}
    yield "cuDevicePrimaryCtxGetState", {"dev": device, "flags": 0, "active": int(device == USED)}
    if device != USED:
        yield "cuDeviceCanAccessPeer", {"canAccessPeer": 1, "dev": USED, "peerDev": device}
        link = {"value": 1, "attrib": "CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED"}
        yield "cuDeviceGetP2PAttribute", {**link, "srcDevice": USED, "dstDevice": device}


def add_devices(database, process):
    for device in range(1, DEVICES):
        database.execute(
            "INSERT INTO devices (process, ordinal, name, memory, attributes)"
            " SELECT process, ?, name, memory, attributes FROM devices WHERE process = ? AND ordinal = 0",
            (device, process),
        )


def move_to_large_host(folder, trace="trace.db", queries=True):
    """With `queries`, each process ends by asking about all eight, as a framework does."""
    with closing(sqlite3.connect(folder / trace)) as database, database:
        devices = database.execute("SELECT process, ordinal FROM devices").fetchall()
        assert {ordinal for _, ordinal in devices} == {0}, devices
        rewrite_arguments(database)
        for process, _ in devices:
            add_devices(database, process)
            for device in range(DEVICES if queries else 0):
                for variant, arguments in queries_of(device):
                    append_call(database, process, variant, arguments)
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE name IN ('block_log', 'gpu_work')"):
            database.execute(f"UPDATE {table} SET device = ?", (USED,))
