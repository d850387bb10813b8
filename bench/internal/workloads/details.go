package workloads

import (
	"regexp"
	"strings"
)

// details matches the workloads that the published report leaves out, because they repeat a neighbour's lesson or
// matter only to someone who changes the code. They run when they are asked for.
var details = regexp.MustCompile(`^(` + strings.Join([]string{
	`.*-tenth`,
	`tasks/(roundtrip/80|secondcore)`,
	`uts/t1`,
	`unrelated/(queues|clear|resize|chain/future|chain/group)`,
	`service/(overload/10/http|tenants-gone|yield|slicing)`,
	`latency/(idle/8|load50/.|load90/1)`, `quiet/trickle/8`, `flood/8`,
	`ring/1`, `timers/(turnover|scale|fire)`, `lateness/idle`,
	`sort/(exponential|pairs|strings|sorted|almost|words)`, `count/(few|zipf|source)`,
	`loops/(matmul|dot|max|find|findnone|gzip-small|product-.*|blur-1024-.*|blur-32-by-8)`,
	`workers/t3`, `simulation/(t3-large|fib)`, `stats/fib`,
}, "|") + `)$`)

// NeverBlock matches a workload for each hot path whose tasks only compute. A change that is meant for tasks that
// block must leave these as fast as they were.
const NeverBlock = `^(tasks/(grouptree|flatgroup|futurefib|gotree|roundtrip/15|requests)|fib|uts/t3|go/.|submit/.|graph|loops/(saxpy|blur-256-by-1))$`
