import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.RecursiveAction;

/**
 * The ForkJoinPool contestant. Arguments: WORKLOAD SIZE WORKERS SETTING CONTESTANT.
 * Each line of input asks for one round.
 *
 * <p>Results travel in fields, so nothing is boxed. Only a forked half is an object, and a half that
 * nobody stole is taken back and called directly.
 */
public final class Peer {
    abstract static class Half extends RecursiveAction {
        long result;

        abstract long value();

        @Override
        protected final void compute() {
            result = value();
        }

        final long stolenResult() {
            join();
            return result;
        }
    }

    static final class Fib extends Half {
        final int n;

        Fib(int n) {
            this.n = n;
        }

        @Override
        long value() {
            return fib(n);
        }

        static long fib(int n) {
            if (n < 2) return n;
            Fib other = new Fib(n - 2);
            other.fork();
            return fib(n - 1) + (other.tryUnfork() ? other.value() : other.stolenResult());
        }
    }

    /** Sums count sibling subtrees of size leaves each, of which the first starts at first. */
    static final class Skynet extends Half {
        final int first, size, count;

        Skynet(int first, int size, int count) {
            this.first = first;
            this.size = size;
            this.count = count;
        }

        @Override
        long value() {
            return sum(first, size, count);
        }

        static long sum(int first, int size, int count) {
            if (count == 1) return size == 1 ? first : sum(first, size / 10, 10);
            int half = count / 2;
            Skynet other = new Skynet(first + half * size, size, count - half);
            other.fork();
            return sum(first, size, half) + (other.tryUnfork() ? other.value() : other.stolenResult());
        }
    }

    /** Counts the solutions with a queen on a square in open. Columns beyond the board count as taken. */
    static final class Queens extends Half {
        final int columns, left, right, open;

        Queens(int columns, int left, int right, int open) {
            this.columns = columns;
            this.left = left;
            this.right = right;
            this.open = open;
        }

        @Override
        long value() {
            return count(columns, left, right, open);
        }

        static long count(int columns, int left, int right, int open) {
            int rest = open & (open - 1);
            if (rest != 0) {
                Queens other = new Queens(columns, left, right, rest);
                other.fork();
                return count(columns, left, right, open ^ rest)
                        + (other.tryUnfork() ? other.value() : other.stolenResult());
            }
            columns |= open;
            left = (left | open) << 1;
            right = (right | open) >>> 1;
            open = ~(columns | left | right);
            if (open == 0) return columns == -1 ? 1 : 0;
            return count(columns, left, right, open);
        }
    }

    /** A worker with its own digest, which is cheaper to reach than a ThreadLocal. */
    static final class Worker extends ForkJoinWorkerThread {
        final MessageDigest sha1;
        final byte[] message = new byte[24];

        Worker(ForkJoinPool pool) {
            super(pool);
            try {
                sha1 = MessageDigest.getInstance("SHA-1");
            } catch (NoSuchAlgorithmException e) {
                throw new AssertionError("every JDK has SHA-1", e);
            }
        }

        /** Returns SHA-1(prefix, then i as a big-endian word). */
        static byte[] derive(byte[] prefix, int i) {
            Worker w = (Worker) currentThread();
            System.arraycopy(prefix, 0, w.message, 0, prefix.length);
            for (int b = 0; b < 4; b++) w.message[prefix.length + b] = (byte) (i >>> (24 - 8 * b));
            w.sha1.update(w.message, 0, prefix.length + 4);
            return w.sha1.digest();
        }
    }

    /** A UTS tree. A count is one long: 24 bits of nodes, 24 of leaves, and the depth on top. */
    record Tree(boolean geometric, int size) {
        static final long SUMS = (1L << 48) - 1, FIELD = (1L << 24) - 1;
        static final double LOG_Q = Math.log(0.8);

        int children(byte[] s, int depth) {
            double u = ((s[16] & 0x7f) << 24 | (s[17] & 0xff) << 16 | (s[18] & 0xff) << 8 | s[19] & 0xff) / 0x1p31;
            if (geometric) return depth >= size ? 0 : Math.min(100, (int) (Math.log(1 - u) / LOG_Q));
            if (depth == 0) return size;
            return u < 0.124875 ? 8 : 0;
        }

        long visit(byte[] state, int depth) {
            int k = children(state, depth);
            return 1 + (k == 0 ? (long) depth << 48 | 1L << 24 : visitChildren(state, depth, 0, k));
        }

        long visitSerially(byte[] state, int depth) {
            int k = children(state, depth);
            long c = 1 + (k == 0 ? (long) depth << 48 | 1L << 24 : 0);
            for (int i = 0; i < k; i++) c = plus(c, visitSerially(Worker.derive(state, i), depth + 1));
            return c;
        }

        static long plus(long a, long b) {
            return Math.max(a & ~SUMS, b & ~SUMS) | (a + b) & SUMS;
        }

        long visitChildren(byte[] parent, int depth, int lo, int hi) {
            if (hi - lo == 1) return visit(Worker.derive(parent, lo), depth + 1);
            int mid = (lo + hi) / 2;
            Half other = new Half() {
                @Override
                long value() {
                    return visitChildren(parent, depth, mid, hi);
                }
            };
            other.fork();
            long a = visitChildren(parent, depth, lo, mid);
            return plus(a, other.tryUnfork() ? other.value() : other.stolenResult());
        }

        /** Returns depth, leaves and nodes side by side in one decimal number. */
        long search(boolean serial) {
            byte[] root = Worker.derive(new byte[16], geometric ? 19 : 42);
            long c = serial ? visitSerially(root, 0) : visit(root, 0);
            return ((c >>> 48) * 10_000_000 + (c >>> 24 & FIELD)) * 10_000_000 + (c & FIELD);
        }
    }

    static long run(String workload, int size, boolean serial) {
        return switch (workload) {
            case "fib" -> Fib.fib(size);
            case "skynet" -> Skynet.sum(0, size, 1);
            case "queens" -> Queens.count(-1 << size, 0, 0, (1 << size) - 1);
            case "uts/t1" -> new Tree(true, size).search(serial);
            case "uts/t3" -> new Tree(false, size).search(serial);
            default -> throw new IllegalArgumentException("unknown workload " + workload);
        };
    }

    public static void main(String[] args) throws IOException {
        String workload = args[0];
        int size = Integer.parseInt(args[1]);
        boolean serial = args[4].startsWith("serial");
        var pool = new ForkJoinPool(Integer.parseInt(args[2]), Worker::new, null, false);
        var os = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

        // Warm up until the compiler has settled: 30 runs, or 2 s if that comes first.
        long deadline = System.nanoTime() + 2_000_000_000L;
        for (int i = 0; i < 30 && System.nanoTime() < deadline; i++) {
            pool.submit(() -> run(workload, size, serial)).join();
        }

        var requests = new BufferedReader(new InputStreamReader(System.in));
        while (requests.readLine() != null) {
            long cpu = os.getProcessCpuTime(), time = System.nanoTime();
            long answer = pool.submit(() -> run(workload, size, serial)).join();
            time = System.nanoTime() - time;
            cpu = os.getProcessCpuTime() - cpu;
            System.out.printf("{\"answer\":%s,\"values\":{\"time\":%s,\"CPU\":%s}}%n", answer, time, cpu);
        }
    }
}
