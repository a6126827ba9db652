// Spends its time in one compiled method, on an array in the heap.
public class ProbesATable {
    static long probe(long[] table) {
        long x = 1;
        for (int i = 0; i < 100_000; i++)
            x = x * 6364136223846793005L + table[(int)(x >>> 42)];
        return x;
    }

    public static void main(String[] arguments) {
        long[] table = new long[1 << 22];
        java.util.Arrays.fill(table, 1);
        for (int i = 0; i < 100; i++)
            table[0] += probe(table) & 1;
        System.out.print("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
    }
}
