-- The capture format. Tables are memprof's own; the views at the end are the scripting interface.
-- Times are nanoseconds of CLOCK_MONOTONIC_RAW, or of the imported file's clock. Addresses are
-- 64-bit patterns, so kernel addresses read as negative. NULL always means "not known".

-- Keys: version, host, kernel, architecture, cpu_model, command, started (ISO 8601), start_ns,
-- end_ns, source, source_meaning, sample_kind (time, accesses or faults), rate, frequency_hz,
-- period, fault_period, transport, user_ns, system_ns, exit_status, own_samples (those in memprof's
-- hooks), kernel_samples (those dropped as system time), complete (0 or 1), sampling_user_ns (the
-- user time for which sampling was on), tick_ns (the kernel's), allocations_missed (a cause, if the
-- totals of allocations are too low), huge_pages (the kernel's mode: always, madvise or never),
-- spare_allocator (an installed one that could be preloaded).
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE warning (text TEXT NOT NULL UNIQUE);
-- Kinds: samples, hook_records, throttles, threads, processes, streams.
CREATE TABLE loss (kind TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE cpu (id INTEGER PRIMARY KEY, node INTEGER);
-- The measured levels, from 1 for L1 to 4 for DRAM: see latency_curve.h. The meta keys cycle_ps and
-- fault_ns go with them. Older captures have only the first three columns, from sysfs; reports
-- ignore those rows.
CREATE TABLE cache (
    level INTEGER NOT NULL, bytes INTEGER NOT NULL, line_bytes INTEGER, latency_ps INTEGER,
    line_ps INTEGER);
CREATE TABLE node_memory (node INTEGER NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL);
-- The words for the numbers in sample.resolution, reason, direction, level, tlb and snoop, and in
-- timed_access.pattern and access_shape.idiom.
CREATE TABLE term (field TEXT, code INTEGER, name TEXT NOT NULL, PRIMARY KEY (field, code))
    WITHOUT ROWID;

-- One row per program image: fork and exec each start a new one.
CREATE TABLE process (
    id INTEGER PRIMARY KEY, pid INTEGER NOT NULL, generation INTEGER NOT NULL, parent_id INTEGER,
    name TEXT NOT NULL, command TEXT, start_ns INTEGER, end_ns INTEGER);
CREATE TABLE thread (
    id INTEGER PRIMARY KEY, process_id INTEGER NOT NULL, tid INTEGER NOT NULL, parent_id INTEGER,
    name TEXT NOT NULL, start_ns INTEGER, end_ns INTEGER);

CREATE TABLE module (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL, build_id TEXT,
    has_symbols INTEGER NOT NULL DEFAULT 0,  -- a full symbol table, not just the exported names
    has_lines INTEGER NOT NULL DEFAULT 0,
    modified_ns INTEGER);  -- the file's mtime, since 1970; older captures lack the column
-- An instruction: a link address in a module, or a run-time address where module_id is NULL.
-- In the modules [kernel], [generated], [scheduler] and [python], it is a hash of the name plus an
-- offset or a line.
CREATE TABLE location (id INTEGER PRIMARY KEY, module_id INTEGER, address INTEGER NOT NULL);
-- name is qualified, without parameters. Where no symbol covers the code, named is 0 and name is
-- "module+0xSTART", with the start of the enclosing function where that is known.
CREATE TABLE function (
    id INTEGER PRIMARY KEY, module_id INTEGER, name TEXT NOT NULL, named INTEGER NOT NULL);
CREATE TABLE file (id INTEGER PRIMARY KEY, path TEXT NOT NULL);
-- Every location has at least one frame. Depth 0 is the innermost; all but the last are inlined.
CREATE TABLE frame (
    location_id INTEGER, depth INTEGER, function_id INTEGER NOT NULL, file_id INTEGER, line INTEGER,
    PRIMARY KEY (location_id, depth)) WITHOUT ROWID;
-- A tree: a stack is the path from a row to its root, and callers have lower ids. caller_id is
-- NULL at a thread's first frame, and 0 where the stack was cut short. Frames of libmemprof.so
-- are left out; those of the allocator are kept.
CREATE TABLE stack (id INTEGER PRIMARY KEY, caller_id INTEGER, location_id INTEGER NOT NULL);

-- Kinds: file, heap, stack, tls, anon, shared, kernel, unmapped.
CREATE TABLE region (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, bytes INTEGER);
-- What samples are charged to, shared by all processes.
--   heap, mmap: an allocation site, told by stack_id. name is NULL, or the file that was mapped.
--   global, tls: a symbol, or a module's unnamed data, told by module_id and address.
--   named: a range that the program named through memprof.h.
--   allocator: the allocator's own bookkeeping.
--   stack, tls, file, shared, anon, kernel, unmapped: the rest of a region.
CREATE TABLE object (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT, stack_id INTEGER,
    module_id INTEGER, address INTEGER, bytes INTEGER);
-- Totals of a heap, mmap or named object. A forked child's do not count what it inherited.
CREATE TABLE allocation (
    object_id INTEGER, process_id INTEGER, calls INTEGER NOT NULL, bytes INTEGER NOT NULL,
    peak_bytes INTEGER NOT NULL, peak_blocks INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL, live_blocks INTEGER NOT NULL,
    PRIMARY KEY (object_id, process_id)) WITHOUT ROWID;
-- The blocks and mappings that were sampled. end_ns is NULL if it was never released.
CREATE TABLE block (
    id INTEGER PRIMARY KEY, object_id INTEGER NOT NULL, thread_id INTEGER,
    address INTEGER NOT NULL, bytes INTEGER NOT NULL, start_ns INTEGER, end_ns INTEGER);
-- How many of an object's sampled blocks held a value of each type, where that was read from the
-- running program. Older captures lack the table.
CREATE TABLE block_type (
    object_id INTEGER, name TEXT, blocks INTEGER NOT NULL, PRIMARY KEY (object_id, name))
    WITHOUT ROWID;
-- A look at the mapping that holds a large, much sampled object, or a module's large variables.
CREATE TABLE page_size (
    object_id INTEGER, module_id INTEGER, resident_bytes INTEGER NOT NULL,
    huge_bytes INTEGER NOT NULL);
CREATE TABLE mark (time_ns INTEGER NOT NULL, thread_id INTEGER NOT NULL, name TEXT NOT NULL);
-- Where threads left the CPU, with the CPU time used before and the time spent waiting after.
-- estimated counts the switches whose own stack was not copied. The meta key switch_stacks is
-- "copied" or "nearest" (that of the thread's last sample), and missing without --sched.
CREATE TABLE switch (
    thread_id INTEGER, stack_id INTEGER, voluntary INTEGER NOT NULL, preempted INTEGER NOT NULL,
    estimated INTEGER NOT NULL, cpu_ns INTEGER NOT NULL, wait_ns INTEGER NOT NULL,
    PRIMARY KEY (thread_id, stack_id)) WITHOUT ROWID;

-- The types of what was sampled, with all that they contain, which has lower ids. Kinds: 0 scalar,
-- 1 pointer, 2 struct, 3 union, 4 array. Types with equal digests have the same name and layout.
CREATE TABLE type (
    id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, name TEXT NOT NULL, bytes INTEGER NOT NULL,
    element_type_id INTEGER, digest TEXT NOT NULL);
-- name is NULL for a base class or an anonymous member, and bytes is 0 for a flexible array.
CREATE TABLE member (
    owner_type_id INTEGER, position INTEGER, name TEXT, type_id INTEGER NOT NULL,
    offset INTEGER NOT NULL, bytes INTEGER NOT NULL, bits INTEGER, is_base INTEGER NOT NULL,
    PRIMARY KEY (owner_type_id, position)) WITHOUT ROWID;
-- The declared type of a global or thread-local variable.
CREATE TABLE object_type (object_id INTEGER PRIMARY KEY, type_id INTEGER NOT NULL);
-- A sampled location that accesses memory, or spins: it is in a loop that only waits. It accesses a
-- value of type_id, at type_offset where the code alone tells that.
CREATE TABLE instruction (
    location_id INTEGER PRIMARY KEY, base_register INTEGER, displacement INTEGER NOT NULL,
    has_index INTEGER NOT NULL, spins INTEGER NOT NULL, type_id INTEGER, type_offset INTEGER);
-- What the code around such a location always accesses too, by distance from its own address.
-- The direction 0 marks its own address in the next round of its loop.
CREATE TABLE nearby_access (
    location_id INTEGER, offset INTEGER, size INTEGER, direction INTEGER,
    PRIMARY KEY (location_id, offset, size, direction)) WITHOUT ROWID;
-- A sampled mapping that other processes may have too: from time_ns on, start to end shows the
-- memory that the number `memory` stands for, from offset on.
CREATE TABLE shared_mapping (
    process_id INTEGER NOT NULL, region_id INTEGER NOT NULL, time_ns INTEGER NOT NULL,
    start INTEGER NOT NULL, end INTEGER NOT NULL, memory INTEGER NOT NULL, offset INTEGER NOT NULL);

-- In time order within each process. The stack's innermost location is the accessing instruction.
-- offset is from the start of the block or symbol, and NULL for the resolution "object".
-- For that resolution, in a module's unnamed data, base_offset says where the address lies, so
-- that its symbol can be found later.
-- page_node may be stale: MP_PAGE_NODE_SQL in schema.h is the way to read it.
-- first_touch has the same columns, and holds the page faults sampled beside the main source.
CREATE TABLE sample (
    time_ns INTEGER NOT NULL, thread_id INTEGER NOT NULL, cpu INTEGER,
    ip INTEGER NOT NULL, stack_id INTEGER NOT NULL, resolution INTEGER NOT NULL, reason INTEGER,
    address INTEGER, region_id INTEGER, object_id INTEGER, block_id INTEGER, offset INTEGER,
    size INTEGER, direction INTEGER, locked INTEGER, base_register INTEGER, displacement INTEGER,
    latency INTEGER, level INTEGER, tlb INTEGER, snoop INTEGER, remote INTEGER,
    physical_address INTEGER, page_node INTEGER, base_offset INTEGER);
CREATE TABLE first_touch AS SELECT * FROM sample;
-- Accesses in traces, by one instruction to one object, with about the same latency (a mean,
-- in cycles). A row adds up as many traces as it says, within a second from time_ns; the address is
-- of its first access. busy_ns is the part of the thread's user time that these accesses stand for,
-- and waiting_ns is what cached data would save of it. queued_ns is the part of that spent behind
-- stores to other objects. Without a location, a row is for all instructions not yet sampled. Older
-- captures lack the table.
-- used_bytes adds up how much of each access's line the trace used, and conflicts counts the misses
-- in L1 that only its sets caused. walk_lines is how far a sparse stride goes before it restarts.
CREATE TABLE timed_access (
    time_ns INTEGER NOT NULL, thread_id INTEGER NOT NULL, location_id INTEGER,
    object_id INTEGER, address INTEGER NOT NULL, offset INTEGER, traces INTEGER NOT NULL,
    accesses INTEGER NOT NULL, level INTEGER NOT NULL, latency INTEGER NOT NULL,
    busy_ns INTEGER NOT NULL, waiting_ns INTEGER NOT NULL, queued_ns INTEGER NOT NULL,
    pattern INTEGER, stride INTEGER,
    used_bytes INTEGER NOT NULL, conflicts INTEGER NOT NULL, walk_lines INTEGER);
-- For one in about 16 samples: what its code does, and the pattern of the next few addresses that
-- its registers lead to. That is never a chain. Older captures lack this table and the next.
CREATE TABLE access_shape (
    stack_id INTEGER NOT NULL, idiom INTEGER, pattern INTEGER, stride INTEGER,
    element_bytes INTEGER);
-- The library that serves a process's malloc: glibc, jemalloc, tcmalloc or mimalloc.
CREATE TABLE allocator (
    process_id INTEGER PRIMARY KEY, name TEXT NOT NULL, offers_huge_pages INTEGER NOT NULL);

-- The scripting interface, described in docs/capture.md. schema.c fills in the word between @s.

CREATE VIEW threads AS
SELECT t.id AS thread_id, t.process_id, p.pid, t.tid, t.name AS thread, p.name AS process,
    p.command, t.start_ns, t.end_ns
FROM thread t LEFT JOIN process p ON p.id = t.process_id;

-- One row for each function at a location: depth 0 is the innermost of those inlined there.
CREATE VIEW locations AS
SELECT l.id AS location_id, r.depth, f.name AS function, s.path AS file, r.line,
    m.path AS module, l.address
FROM location l JOIN frame r ON r.location_id = l.id JOIN function f ON f.id = r.function_id
    LEFT JOIN file s ON s.id = r.file_id LEFT JOIN module m ON m.id = l.module_id;

-- The frames of the stacks that samples and objects refer to. Order them by call, then depth.
CREATE VIEW frames AS
WITH RECURSIVE walk (stack_id, call, location_id, caller_id) AS (
    SELECT id, 0, location_id, caller_id FROM stack WHERE id IN (SELECT stack_id FROM sample
        UNION SELECT stack_id FROM first_touch UNION SELECT stack_id FROM object
        UNION SELECT stack_id FROM switch)
    UNION ALL
    SELECT w.stack_id, w.call + 1, s.location_id, s.caller_id
    FROM walk w JOIN stack s ON s.id = w.caller_id AND s.id > coalesce(s.caller_id, 0))
SELECT stack_id, call, depth, function, file, line, module, address
FROM walk JOIN locations USING (location_id);

CREATE VIEW allocations AS
SELECT o.object_id, o.kind, o.name, o.file, o.line, o.stack_id, a.process_id, p.pid, a.calls,
    a.bytes, a.peak_bytes, a.peak_blocks, a.live_bytes, a.live_blocks
FROM allocation a JOIN objects o USING (object_id) LEFT JOIN process p ON p.id = a.process_id;

CREATE VIEW blocks AS
SELECT b.id AS block_id, b.object_id, o.name AS object, t.pid, t.tid, b.address, b.bytes,
    b.start_ns, b.end_ns
FROM block b JOIN objects o USING (object_id) LEFT JOIN threads t USING (thread_id);

CREATE VIEW marks AS
SELECT m.time_ns, t.pid, t.tid, m.name FROM mark m LEFT JOIN threads t USING (thread_id);

CREATE VIEW switches AS
SELECT t.pid, t.tid, t.thread, s.voluntary, s.preempted, s.estimated, s.cpu_ns, s.wait_ns,
    s.thread_id, s.stack_id
FROM switch s LEFT JOIN threads t USING (thread_id);

CREATE VIEW timed_accesses AS
SELECT a.time_ns, t.pid, t.tid, l.function, l.file, l.line, l.module, l.address AS instruction,
    o.kind, o.name AS object, a.address, a.offset, a.traces, a.accesses,
    (SELECT name FROM term WHERE field = 'level' AND code = a.level) AS level, a.latency,
    a.busy_ns, a.waiting_ns, a.queued_ns,
    (SELECT name FROM term WHERE field = 'pattern' AND code = a.pattern) AS pattern, a.stride,
    a.thread_id, a.location_id, a.object_id
FROM timed_access a LEFT JOIN threads t USING (thread_id) LEFT JOIN objects o USING (object_id)
    LEFT JOIN locations l ON l.location_id = a.location_id AND l.depth = 0;

-- Older captures lack some of what follows; see mp_schema_upgrade.

-- The frame that reports name an allocation site for, and the site's variable and type. While a
-- capture is being written, the newest sites may be missing. location_id is NULL if the stack has
-- no such frame.
CREATE TABLE site (
    object_id INTEGER PRIMARY KEY, location_id INTEGER, depth INTEGER NOT NULL, variable TEXT,
    type TEXT);
-- A frame of a call in a sampled or large object's stack. receiver is the variable that gets the
-- result of the machine's call, which then points to `type`. With made_type, all that the frame
-- allocates has that type. type_bytes is NULL for a type of open length. owner is the object whose
-- method the frame calls or, with builds_owner, that the callee constructs. With returns, the
-- function that holds the code returns that result.
CREATE TABLE allocating_call (
    location_id INTEGER, depth INTEGER, receiver TEXT, owner TEXT, builds_owner INTEGER NOT NULL,
    type TEXT, type_bytes INTEGER, made_type INTEGER NOT NULL, returns INTEGER NOT NULL,
    PRIMARY KEY (location_id, depth)) WITHOUT ROWID;

CREATE VIEW objects AS
SELECT o.id AS object_id, o.kind,
    coalesce(CASE o.kind WHEN 'named' THEN o.name END, f.name, o.name) AS name,
    s.path AS file, r.line, o.stack_id, m.path AS module, o.address, o.bytes,
    CASE o.kind WHEN 'mmap' THEN o.name END AS mapped_file, k.variable, k.type
FROM object o LEFT JOIN site k ON k.object_id = o.id
    LEFT JOIN frame r ON r.location_id = k.location_id AND r.depth = k.depth
    LEFT JOIN function f ON f.id = r.function_id LEFT JOIN file s ON s.id = r.file_id
    LEFT JOIN module m ON m.id = o.module_id;

CREATE VIEW samples AS
SELECT s.time_ns, t.pid, t.tid, t.thread, s.cpu, s.ip, f.name AS function, c.path AS file, r.line,
    (SELECT name FROM term WHERE field = 'resolution' AND code = s.resolution) AS resolution,
    (SELECT name FROM term WHERE field = 'reason' AND code = s.reason) AS reason,
    s.address, g.name AS region, o.kind, o.name AS object, s.offset, s.size,
    (SELECT name FROM term WHERE field = 'direction' AND code = s.direction) AS direction,
    s.locked, s.latency,
    (SELECT name FROM term WHERE field = 'level' AND code = s.level) AS level,
    (SELECT name FROM term WHERE field = 'tlb' AND code = s.tlb) AS tlb,
    (SELECT name FROM term WHERE field = 'snoop' AND code = s.snoop) AS snoop,
    s.remote, s.physical_address, @page_node@ AS page_node,
    s.thread_id, s.stack_id, s.object_id, s.block_id
FROM sample s LEFT JOIN threads t USING (thread_id) LEFT JOIN objects o USING (object_id)
    LEFT JOIN region g ON g.id = s.region_id LEFT JOIN stack k ON k.id = s.stack_id
    LEFT JOIN frame r ON r.location_id = k.location_id AND r.depth = 0
    LEFT JOIN function f ON f.id = r.function_id LEFT JOIN file c ON c.id = r.file_id;

CREATE VIEW first_touches AS
SELECT s.time_ns, t.pid, t.tid, s.cpu, s.address, o.kind, o.name AS object, s.offset,
    @page_node@ AS page_node, s.thread_id, s.stack_id, s.object_id, s.block_id
FROM first_touch s LEFT JOIN threads t USING (thread_id) LEFT JOIN objects o USING (object_id);
