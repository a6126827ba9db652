// The data that the C files in the folder above put into the page.

/** Lists the non-zero cells in row order: the distance from the previous one, then the value. */
interface PackedGrid {
  rows: number;
  columns: number;
  cells: number[];
}

interface Recording {
  facts: Record<string, string | number | null | undefined>;
  source: string;
  meaning: string | null;
  kind: "time" | "accesses" | "faults";
  /** A weight is a sum of latencies, and not a count of samples. */
  byLatency: boolean;
  filters: string | null;
  /** Shares are of the samples that pass the filters. */
  relative: boolean;
  warnings: string[];
  /** Thin: the range says more than the figure. Unknown: a further share that may wait. */
  waiting: (Record<"percent" | "low" | "high" | "unknown", number> &
    Record<"estimated" | "thin", boolean>) | null;
  /** A share of user and system time together, if it is notable. */
  faults: { percent: number; object: string } | null;
  resolution: Record<"exact" | "object" | "estimated" | "compute" | "unknown", number>;
  samples: number;
  /** These are among the unknown samples. */
  inKernel: number;
  lost: number;
  lostRecords: number;
  /** In samples; a part of totalWeight. */
  unsampled: number;
  totalWeight: number;
  startNs: number;
  /** From startNs. */
  firstBinNs: number;
  binNs: number;
  bins: number;
}

type Frame = [name: string, place: string | null];
/** The same for one line of one function. */
type LineId = string;

interface Axis {
  addresses: string[];
  stepBytes: number;
  spans: number;
}

interface Thread {
  id: number;
  tid: number;
  name: string;
}

interface Detail {
  places: { own: Frame; inner: Frame | null; line: LineId }[];
  /** Weight, and hundredths of it that wait, by place and bin. A last row has the other places. */
  code: PackedGrid;
  waiting: PackedGrid;
  threads: Thread[];
  heatAxis: Axis;
  /** By address and bin: 256 times the samples, plus a bit for each of the first threads. A last
   * row has the samples whose offset is not known. */
  heat: PackedGrid;
  pageAxis: Axis;
  /** Samples by thread and page, with a last row for the other threads. */
  pages: PackedGrid;
  estimated: number;
}

interface Field {
  name: string | null;
  offset: number;
  bytes: number;
  /** The bytes of the array whose first element it is in, or 0. */
  array: number;
  /** Otherwise an access that is wider than one member. */
  member: boolean;
  samples: number;
  percent: number;
}

interface Layout {
  object: string;
  type: string;
  bytes: number;
  fields: Field[];
  omitted: number;
  unplaced: number;
}

interface LineUser {
  thread: Thread;
  object: string | null;
  type: string | null;
  field: string | null;
  /** Within the cache line. */
  byte: number | null;
  code: Frame;
  atomic: boolean;
  writes: boolean;
  samples: number;
}

interface ContendedLine {
  verdict: "false" | "true" | "waiting";
  percent: number;
  address: string | null;
  threads: number;
  sides: LineUser[];
  omitted: number;
}

/** A mark is "u" for an upper bound, "l" for a lower one, and "e" for an estimate. */
interface Percentage {
  value: number;
  mark: string;
  aside: string | null;
}

interface CodeRow {
  /** A line's number, or an instruction's address. */
  label: string;
  text: string | null;
  hot: {
    line: LineId;
    share: number;
    waiting: Percentage | null;
    object: string | null;
    pattern: string | null;
    /** In bytes, for the pattern "stride". */
    stride: number;
  } | null;
}

interface CodeSection {
  name: string;
  /** The function into which it was inlined. */
  host: string | null;
  path: string | null;
  /** Why it has no source lines. */
  excuse: string | null;
  percent: number;
  /** A null marks a gap. */
  rows: (CodeRow | null)[];
}

interface Pattern {
  kind: "stride" | "chain" | "gather";
  stride: number;
  /** Of one access, and of each cache line that it loads; 0 where not known. */
  bytes: number;
  usedBytes: number;
  misses: { percent: number; cycles: number; level: string | null } | null;
}

interface Finding {
  kind: string;
  /** The most that the change can save, of user and system time together. */
  gain: number;
  object: string;
  others: string[];
  code: string;
  line: LineId;
  evidence: string;
  change: string;
  setting: string | null;
  trial: { command: string; missing: "command" | "arguments" | null } | null;
  pattern: Pattern | null;
  sharedLine: ContendedLine | null;
}

interface ViewColumn {
  key: string | null;
  title: string | null;
  type: string;
  /** By row. Texts are indexes into the strings, and symbols into the lists. */
  values: (number | string | null)[];
  /** Indexes into the strings; 0 for none. */
  asides: number[] | null;
  /** A character for each row, as in Percentage; spaces at the end are left out. */
  marks: string;
  /** Of the rows that were read, but are not in the page. */
  dropped?: { sum: number; unknown: number };
}

interface View {
  name: string;
  summary: string;
  /** Without those in which nothing is known. */
  columns: ViewColumn[];
  rows: number;
  /** How many are the view's first rows. Each later one is among the first in another order. */
  inOrder: number;
  dropped: number;
  /** Otherwise there were too many rows to read. */
  sortable: boolean;
  note: string | null;
}

interface Tables {
  views: View[];
  shownRows: number;
  /** How many of the first rows in each order are in the page. */
  sortedRows: number;
  strings: string[];
  /** Pairs: a string, and the distance to the pair with the rest of its list. Pair 0 is the end. */
  lists: number[];
}

interface ReportData {
  recording: Recording;
  objects: {
    /** Of the objects that are followed over time. Every part names an object the same. */
    names: string[];
    /** For the first of them, innermost first. A final null means that frames are missing. */
    stacks: (Frame | null)[][];
    /** These three are by object and bin, with a last row for the other objects. */
    samples: PackedGrid;
    weights: PackedGrid | null;
    /** In hundredths of a weight, as are the activities. */
    waiting: PackedGrid;
    /** By activity (waiting, other time at accesses, computing, unknown, kernel) and bin. */
    activity: PackedGrid;
    allSamples: PackedGrid;
  };
  /** For the first objects. */
  details: Detail[];
  flame: {
    /** Callers come first. */
    calls: [caller: number, name: string, module: string | null][];
    /** A row for each activity of each call, by bin. Callees are not included. */
    weights: PackedGrid;
    /** Calls that weigh no more than this are counted in their callers. */
    threshold: number;
  };
  layouts: Layout[];
  contended: ContendedLine[];
  code: { sections: CodeSection[]; omitted: boolean; leastPercent: number };
  advice: { findings: Finding[]; whyNone: string | null };
  tables: Tables;
}
