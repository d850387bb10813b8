package harness

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"strconv"
)

// The protocol between the runner and a contestant's process, in any language.
// The arguments are
//
//	WORKLOAD SIZE WORKERS SETTING CONTESTANT
//
// For each line on its standard input, the process plays one round and writes
// a [Sample] as one line of JSON. At the end of its input it exits.

// profileEnv names the file to which a Go contestant writes a CPU profile.
const profileEnv = "PILFER_BENCH_CPUPROFILE"

func arguments(w *Workload, c Contestant, p Params) []string {
	return []string{w.Name, strconv.Itoa(p.Size), strconv.Itoa(p.Workers), strconv.Itoa(p.Setting), cmp.Or(c.As, c.Name)}
}

// Serve is the contestant's side of the protocol.
func Serve(all []*Workload, args []string, in io.Reader, out io.Writer) error {
	c, p, err := parseArguments(all, args)
	if err != nil {
		return err
	}
	if name := os.Getenv(profileEnv); name != "" {
		f, err := os.Create(name)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	requests, replies := bufio.NewScanner(in), json.NewEncoder(out)
	if requests.Scan() {
		Play(c, p, func(s Sample) bool {
			err = replies.Encode(s)
			return err == nil && requests.Scan()
		})
	}
	return err
}

func parseArguments(all []*Workload, args []string) (c Contestant, p Params, err error) {
	if len(args) != 5 {
		return c, p, fmt.Errorf("got %q, want WORKLOAD SIZE WORKERS SETTING CONTESTANT", args)
	}
	for i, field := range []*int{&p.Size, &p.Workers, &p.Setting} {
		if *field, err = strconv.Atoi(args[1+i]); err != nil {
			return c, p, err
		}
	}
	for _, w := range all {
		for _, c := range w.Contestants {
			if w.Name == args[0] && c.Name == args[4] && c.Run != nil {
				return c, p, nil
			}
		}
	}
	return c, p, fmt.Errorf("workload %q has no Go contestant %q", args[0], args[4])
}
