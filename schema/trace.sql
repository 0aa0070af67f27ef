-- The trace format. docs/trace-format.md describes it; the views are the part meant for people.

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE warnings (id INTEGER PRIMARY KEY, process INTEGER, message TEXT UNIQUE);
CREATE TABLE processes (
    id INTEGER PRIMARY KEY, pid INTEGER, parent_pid INTEGER, command TEXT,
    driver_version INTEGER, cupti_version INTEGER, calls INTEGER);
CREATE TABLE devices (
    id INTEGER PRIMARY KEY, process INTEGER, ordinal INTEGER, name TEXT, memory INTEGER, attributes TEXT,
    uuid TEXT);
CREATE TABLE threads (id INTEGER PRIMARY KEY, process INTEGER, tid INTEGER, name TEXT, last_call INTEGER);

CREATE TABLE apis (
    id INTEGER PRIMARY KEY, name TEXT, variant TEXT, domain TEXT, class TEXT, reason TEXT,
    parameters TEXT, calls INTEGER);
CREATE TABLE results (domain TEXT, code INTEGER, name TEXT, PRIMARY KEY (domain, code)) WITHOUT ROWID;
CREATE TABLE arguments (id INTEGER PRIMARY KEY, json TEXT, bytes INTEGER, direction TEXT, parameters TEXT);
CREATE TABLE kernels (id INTEGER PRIMARY KEY, symbol TEXT, name TEXT);

CREATE TABLE frames (
    id INTEGER PRIMARY KEY, function TEXT, file TEXT, path TEXT, line INTEGER, module TEXT, offset INTEGER,
    source TEXT);
CREATE TABLE stacks (id INTEGER PRIMARY KEY, location INTEGER);
CREATE TABLE stack_frames (stack INTEGER, depth INTEGER, frame INTEGER, PRIMARY KEY (stack, depth)) WITHOUT ROWID;

CREATE TABLE call_log (
    id INTEGER PRIMARY KEY, parent INTEGER, span INTEGER, process INTEGER, thread INTEGER, api INTEGER,
    arguments INTEGER, stack INTEGER, kernel INTEGER, context INTEGER, code INTEGER,
    start INTEGER, duration INTEGER, landmark INTEGER);
CREATE INDEX call_log_failures ON call_log (process) WHERE code IS NOT 0;
CREATE INDEX call_log_landmarks ON call_log (api) WHERE landmark;

CREATE TABLE facts (call INTEGER, name TEXT, value INTEGER, PRIMARY KEY (call, name)) WITHOUT ROWID;
CREATE TABLE logs (id INTEGER PRIMARY KEY, call INTEGER, message TEXT);
CREATE INDEX logs_by_call ON logs (call);
CREATE TABLE waits (before INTEGER, host_call INTEGER, PRIMARY KEY (before, host_call)) WITHOUT ROWID;

CREATE TABLE objects (
    id INTEGER PRIMARY KEY, process INTEGER, kind TEXT, value INTEGER, size INTEGER, name TEXT,
    symbol INTEGER, owner INTEGER, context INTEGER, created INTEGER, destroyed INTEGER);
CREATE INDEX objects_by_value ON objects (value, created);
CREATE INDEX objects_in_memory ON objects (value, size) WHERE size IS NOT NULL;

CREATE TABLE payloads (
    id INTEGER PRIMARY KEY, call INTEGER, role TEXT, address INTEGER, size INTEGER, digest BLOB);
CREATE INDEX payloads_by_call ON payloads (call);
CREATE TABLE blobs (digest BLOB, part INTEGER, chunk INTEGER, PRIMARY KEY (digest, part)) WITHOUT ROWID;
CREATE TABLE chunks (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, size INTEGER, codec TEXT, data BLOB);

-- From version 2 on.
CREATE TABLE ranges (
    id INTEGER PRIMARY KEY, process INTEGER, tid INTEGER, kind TEXT, domain TEXT, name TEXT,
    start INTEGER, duration INTEGER);
CREATE TABLE gpu_work (
    id INTEGER PRIMARY KEY, process INTEGER, call INTEGER, kind TEXT, kernel INTEGER, bytes INTEGER,
    device INTEGER, stream INTEGER, start INTEGER, duration INTEGER);

-- From version 3 on.
CREATE TABLE block_log (
    id INTEGER PRIMARY KEY, process INTEGER, allocation INTEGER, address INTEGER, size INTEGER, device INTEGER,
    stream INTEGER, type TEXT, shape TEXT, strides TEXT, made_after INTEGER, made_at INTEGER, freed_after INTEGER,
    freed_at INTEGER);
CREATE TABLE operators (stack INTEGER PRIMARY KEY, name TEXT, backward INTEGER);
CREATE TABLE cuts (
    process INTEGER PRIMARY KEY, before INTEGER, time INTEGER, has_snapshot INTEGER, calls INTEGER, failures INTEGER,
    is_swept INTEGER);
CREATE TABLE kept_calls (id INTEGER PRIMARY KEY);
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY, process INTEGER, before INTEGER, object INTEGER, context INTEGER, buffer INTEGER,
    address INTEGER, size INTEGER, width INTEGER, height INTEGER, name TEXT, digest BLOB);
CREATE TABLE ranks (process INTEGER PRIMARY KEY, rank INTEGER, size INTEGER, end INTEGER);
CREATE TABLE communicators (
    id INTEGER PRIMARY KEY, process INTEGER, origin INTEGER, splits INTEGER, rank INTEGER, size INTEGER);
CREATE TABLE collective_log (
    call INTEGER PRIMARY KEY, communicator INTEGER, sequence INTEGER, kind INTEGER, state INTEGER, type INTEGER,
    reduction INTEGER, peer INTEGER, result INTEGER, count INTEGER, source INTEGER, target INTEGER, stream INTEGER,
    stack INTEGER, start INTEGER, end INTEGER);

CREATE VIEW calls AS
SELECT c.id, c.parent, c.process, c.thread, apis.name AS api, apis.variant, apis.domain,
    arguments.json AS args, kernels.name AS kernel, c.code, results.name AS error,
    c.start AS start_ns, c.duration AS duration_ns, frames.file, frames.line, frames.function, frames.path,
    operators.name AS operator
FROM call_log AS c
LEFT JOIN apis ON apis.id = c.api
LEFT JOIN arguments ON arguments.id = c.arguments
LEFT JOIN kernels ON kernels.id = c.kernel
LEFT JOIN results ON results.domain = apis.domain AND results.code = c.code
LEFT JOIN operators ON operators.stack = c.stack
LEFT JOIN stacks ON stacks.id = c.stack
LEFT JOIN frames ON frames.id = stacks.location;

CREATE VIEW failures AS
SELECT calls.id, calls.parent, calls.process, calls.thread, calls.api, variant, domain, args, calls.kernel,
    calls.code, error, start_ns, duration_ns, file, line, function, path, (
    SELECT group_concat(message, char(10)) FROM logs JOIN call_log AS nested ON nested.id = logs.call
    WHERE logs.call BETWEEN c.id AND c.id + c.span AND nested.thread = c.thread) AS log, operator,
    CASE WHEN c.code AND c.id <= (SELECT value FROM meta WHERE key = 'judged up to') THEN
        CASE (SELECT value FROM facts WHERE call = c.id AND name = 'handled')
            WHEN 1 THEN 'handled' WHEN 0 THEN 'unhandled' ELSE 'routine' END END AS verdict
FROM call_log AS c JOIN calls ON calls.id = c.id
WHERE c.code IS NOT 0 AND c.parent IS NULL;

CREATE VIEW copies AS
SELECT calls.id, calls.process, calls.api, direction, bytes, error, start_ns, duration_ns, file, line, function,
    coalesce(nullif(direction, 'by address'), (
        SELECT CASE facts.value WHEN 1 THEN 'host to device' WHEN 2 THEN 'device to host'
            WHEN 3 THEN 'device to device' WHEN 4 THEN 'host to host' ELSE nullif(made.direction, 'by address') END
        FROM call_log AS nested JOIN arguments AS made ON made.id = nested.arguments
        LEFT JOIN facts ON facts.call = nested.id AND facts.name = 'direction'
        WHERE nested.id BETWEEN c.id AND c.id + c.span AND nested.thread = c.thread AND nested.code = 0
            AND made.direction != 'memset'
        ORDER BY nested.id DESC LIMIT 1)) AS actual_direction,
    EXISTS (SELECT 1 FROM facts JOIN call_log AS nested ON nested.id = facts.call
        WHERE facts.call BETWEEN c.id AND c.id + c.span AND nested.thread = c.thread
            AND facts.name IN ('captured into', 'nccl captured into')) AS captured
FROM call_log AS c JOIN arguments ON arguments.id = c.arguments JOIN calls ON calls.id = c.id
WHERE c.parent IS NULL AND direction != 'memset';

CREATE VIEW launches AS
SELECT calls.id, calls.process, calls.api, calls.kernel, args, error, start_ns, duration_ns, file, line, function,
    operator,
    EXISTS (SELECT 1 FROM facts JOIN call_log AS nested ON nested.id = facts.call
        WHERE facts.call BETWEEN c.id AND c.id + c.span AND nested.thread = c.thread
            AND facts.name IN ('captured into', 'nccl captured into')) AS captured,
    (SELECT parameters FROM call_log AS nested JOIN arguments ON arguments.id = nested.arguments
        WHERE nested.id BETWEEN c.id AND c.id + c.span AND nested.thread = c.thread
            AND parameters IS NOT NULL) AS parameters
FROM call_log AS c JOIN calls ON calls.id = c.id
WHERE c.parent IS NULL AND calls.kernel IS NOT NULL AND calls.api GLOB '*Launch*';

CREATE VIEW labels AS
SELECT substr(key, 7) AS key, value FROM meta WHERE key GLOB 'label *';

CREATE VIEW allocations AS
SELECT objects.id, objects.process, kind, printf('0x%x', value) AS address, size AS bytes, name,
    coalesce(made.parent, made.id) AS allocated_by, coalesce(ended.parent, ended.id) AS freed_by,
    made.file, made.line, made.function
FROM objects JOIN calls AS made ON made.id = created LEFT JOIN call_log AS ended ON ended.id = destroyed
WHERE size IS NOT NULL;

CREATE VIEW blocks AS
SELECT b.id, process, allocation, printf('0x%x', address) AS address, size AS bytes, device,
    printf('0x%x', stream) AS stream, type, shape, strides, made_after, freed_after, file, line, function
FROM block_log AS b LEFT JOIN stacks ON stacks.id = made_at LEFT JOIN frames ON frames.id = stacks.location;

CREATE VIEW backtraces AS
SELECT c.id AS call, depth, function, file, line, path, module, printf('0x%x', offset) AS offset
FROM call_log AS c JOIN stack_frames ON stack_frames.stack = c.stack JOIN frames ON frames.id = frame;

CREATE VIEW nvtx AS
SELECT id, process, tid, kind, domain, name, start AS start_ns, duration AS duration_ns FROM ranges;

CREATE VIEW gpu_times AS
SELECT work.call, work.process, device, stream, kind, kernels.name AS kernel, bytes,
    work.start AS start_ns, work.duration AS duration_ns, file, line, function
FROM gpu_work AS work
LEFT JOIN kernels ON kernels.id = work.kernel
LEFT JOIN calls ON calls.id = work.call;

CREATE VIEW collectives AS
SELECT call, m.process, printf('%016x', (origin | splits) - (origin & splits)) AS communicator, rank, size, sequence,
    api AS operation, count,
    CASE type WHEN 0 THEN 'int8' WHEN 1 THEN 'uint8' WHEN 2 THEN 'int32' WHEN 3 THEN 'uint32' WHEN 4 THEN 'int64'
        WHEN 5 THEN 'uint64' WHEN 6 THEN 'float16' WHEN 7 THEN 'float32' WHEN 8 THEN 'float64' WHEN 9 THEN 'bfloat16'
        WHEN 10 THEN 'float8_e4m3fn' WHEN 11 THEN 'float8_e5m2' ELSE 'unknown' END AS type,
    CASE WHEN kind <= 2 THEN CASE reduction WHEN 0 THEN 'sum' WHEN 1 THEN 'prod' WHEN 2 THEN 'max' WHEN 3 THEN 'min'
        WHEN 4 THEN 'avg' ELSE 'custom' END END AS reduction,
    CASE WHEN kind BETWEEN 2 AND 5 THEN peer END AS root, CASE WHEN kind IN (8, 9) THEN peer END AS peer,
    printf('0x%x', stream) AS stream, CASE WHEN state < 4 THEN state = 1 END AS finished,
    CASE state WHEN 0 THEN 'pending' WHEN 1 THEN 'finished' WHEN 2 THEN 'failed' WHEN 3 THEN 'aborted'
        WHEN 4 THEN 'captured' ELSE 'unknown' END AS state,
    start_ns, end AS end_ns, file, line, function
FROM collective_log JOIN communicators AS m ON m.id = communicator JOIN calls ON calls.id = call
WHERE kind < 10;
