// words.js: plain words for the terms that the report uses.

/** @typedef {"pattern" | "sets" | "layout" | "stack" | "map" | "nodes"} Picture */

/** What each finding means, and the pictures that show it.
 * @type {Record<string, [meaning: string, ...pictures: Picture[]]>} */
const FINDING_WORDS = {
  "fresh pages": [
    "The memory goes back to the kernel and is asked for again, so the kernel keeps clearing pages.",
    "stack",
  ],
  "needless fill": ["Much more memory is filled or copied than is used afterwards.", "map"],
  "allocation churn": ["The time goes to allocating and freeing many short-lived blocks.", "stack"],
  "reference count": ["The time goes to counting references with atomic instructions.", "layout"],
  "false sharing": [
    "Threads use different bytes of one cache line, so their cores keep taking it from each other.",
    "layout",
  ],
  "contended atomic": ["Threads update the same value at once, and have to take turns.", "layout"],
  "cache conflict": [
    "The addresses compete for a few slots of the cache, and push each other out while it has room.",
    "sets",
    "pattern",
  ],
  "sparse struct": [
    "The loop uses a few fields of each struct, but memory delivers their neighbours too.",
    "layout",
    "pattern",
  ],
  "large stride": [
    "The loop jumps ahead at each step, and uses little of each cache line that it loads.",
    "pattern",
    "map",
  ],
  "pointer chasing": [
    "The program follows pointers to blocks that lie scattered in memory, and waits for them.",
    "pattern",
    "layout",
    "map",
  ],
  "remote placement": ["The data lies on another NUMA node than the threads that use it.", "nodes"],
  "used in turns": ["Threads on different NUMA nodes take turns to use the data.", "nodes", "map"],
  "read across nodes": ["Threads on several NUMA nodes read the data, which lies on one.", "nodes"],
  "written across nodes": ["Threads on several NUMA nodes write the data, which lies on one.", "nodes"],
  "random access": [
    "The accesses jump all over more memory than the caches and the CPU's table of pages can cover.",
    "pattern",
    "map",
  ],
  streaming: [
    "The program sweeps the same data again and again, and memory cannot keep up.",
    "pattern",
    "map",
  ],
};

/** @type {Record<string, string>} */
const LEVEL_WORDS = {
  L1: "the nearest cache",
  "fill buffer": "already on its way",
  L2: "the second cache",
  L3: "the cache that cores share",
  "peer cache": "another core's cache",
  DRAM: "main memory",
  "remote cache": "a cache on another node",
  "remote DRAM": "another node's memory",
  PMEM: "persistent memory",
};

/** @type {Record<string, string>} */
const PLACEMENT_WORDS = {
  local: "It is mostly used from the node on which it lies.",
  "placed elsewhere":
    "Each part is used from one node, but lies on another. First touch it where it is used.",
  "used in turns": "Several nodes use the same parts, at different times. Pin the threads.",
  "shared, read-mostly": "Several nodes read it at once. Give each a copy.",
  "shared, written": "Several nodes write it at once. Spread its pages over them.",
  interleaved: "Several nodes use it at once, and its pages are spread over them already.",
};

/** How well a sample's address is known. @type {Record<keyof Recording["resolution"], string>} */
const ADDRESS_WORDS = {
  exact: "the very address is known",
  object: "the block is known, but not the place in it",
  estimated: "the address is from another pass of the same loop",
  compute: "the code was computing, and not accessing memory",
  unknown: "the address could not be worked out, or the kernel was running",
};

/** The hardware's terms, which findings and notes use. @type {[RegExp, string][]} */
const HARDWARE_WORDS = [
  [/\bTLB\b/, "The TLB is the CPU's table of recently used pages."],
  [/\bL[123]\b/, "L1, L2 and L3 are the CPU's caches, nearest first."],
  [/\bDRAM\b/, "DRAM is main memory."],
  [/\bhuge pages\b/, "A huge page has 2 MiB in place of 4 KiB."],
];

/** @param {string} text @returns {string} what the terms in it mean, each after a space */
function explainTerms(text) {
  return HARDWARE_WORDS.map(([term, meaning]) => (term.test(text) ? ` ${meaning}` : "")).join("");
}

const THREADS_MEANING = "the id of the main such thread; +N counts the others";

/** By a column's view and key, or its key, or else its title. @type {Record<string, string>} */
const COLUMN_WORDS = {
  percent: `its part of all ${formatMeasure()}`,
  waiting_percent: "the part of that share which cached data would save; ~ marks an estimate",
  fault_percent: "the kernel's time to map its fresh pages, as a part of all CPU time",
  memory_percent: "how much of its own time is at memory accesses, whether they wait or not",
  miss_percent: "how many of its accesses were in neither of the two nearest caches",
  level: "the cache or memory that delivered the data",
  mean_latency: "how long a load took on average",
  timed_accesses: "how many loads were timed",
  blocks: "the most blocks that were allocated at once",
  touched: "how much of it was used, where that is under half",
  touched_bytes: "an estimate of how much of it was used; ≥ marks a lower bound",
  fits: "the nearest cache that could hold the part that was used",
  peak_bytes: "the most that was allocated at once; ≤ marks a sum of separate peaks",
  live_bytes: "what was still allocated at the end",
  remote_percent: "how much of it went to memory on another node",
  allocator: THREADS_MEANING,
  toucher: THREADS_MEANING,
  user: THREADS_MEANING,
  switches: "how often a thread stopped running there",
  cpu_ns: "the time that the threads ran before those switches",
  wait_ns: "the time until they ran again",
  "sched id": "a short name for the stack",
  preempted: "switches in which the thread could have gone on running",
  resolution: Object.entries(ADDRESS_WORDS)
    .map(([name, meaning]) => `“${name}” if ${meaning}`)
    .join("; "),
  "objects bytes": "the most that was allocated at once; ≤ marks a sum of separate peaks",
  "allocations bytes": "the sizes of all its calls together",
  "lines pattern":
    "how the address moves: not at all (fixed), by the same step (stride), " +
    "to where the last load points (chain), or irregularly (gather)",
  "fields cache_line": "which 64 bytes of the struct hold it",
};
