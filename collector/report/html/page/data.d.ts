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
  warnings: string[];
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

interface Site {
  name: string;
  kind: string;
  via: string | null;
  variable: string | null;
  type: string | null;
  file: string | null;
  module: string | null;
  bytes: number | null;
  blocks: number | null;
  allocations: number | null;
  /** Otherwise bytes and blocks are upper bounds. */
  exact: boolean;
  stacks: number;
  /** Innermost first. A final null means that further frames are missing. */
  stack: (Frame | null)[];
}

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
  places: { own: Frame; inner: Frame | null }[];
  /** Weight by place and bin, with a last row for the other places. */
  code: PackedGrid;
  threads: Thread[];
  heatAxis: Axis;
  /** By address and bin: 256 times the samples, plus a bit for each of the first threads. */
  heat: PackedGrid;
  pageAxis: Axis;
  /** Samples by thread and page, with a last row for the other threads. */
  pages: PackedGrid;
  unplaced: number;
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
  /** An index into the sites. */
  site: number;
  type: string;
  bytes: number;
  fields: Field[];
  omitted: number;
  unplaced: number;
}

interface LineUser {
  thread: Thread;
  object: string | null;
  site: number | null;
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

type Value = string | number | string[] | null;
type Cell = Value | { value: Value; aside: string | null; atMost: boolean };

interface Column {
  key?: string | null;
  title: string | null;
  type: string;
}

interface View {
  name: string;
  summary: string;
  columns: Column[];
  rows: Cell[][];
  omitted: number;
  note: string | null;
}

interface ReportData {
  recording: Recording;
  objects: {
    /** Heaviest first. */
    sites: Site[];
    /** These two are by site and bin, with a last row for the other sites. */
    samples: PackedGrid;
    weights: PackedGrid | null;
    /** Weight by activity (memory, computing, unknown, kernel) and bin. */
    activity: PackedGrid;
    allSamples: PackedGrid;
  };
  /** For the first sites. */
  details: Detail[];
  flame: {
    /** Callers come first. */
    calls: [caller: number, name: string, module: string | null][];
    /** Four rows for each call, one for each activity, by bin. Callees are not included. */
    weights: PackedGrid;
    /** Calls that weigh no more than this are counted in their callers. */
    threshold: number;
  };
  layouts: Layout[];
  contended: ContendedLine[];
  views: View[];
}
