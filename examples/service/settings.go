package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	pilfer "github.com/pilfer/pilfer/runtime"
)

const usage = `Usage: service [flags]

Serves thumbnails on a loopback address until Ctrl-C.

  POST /thumbnail?size=128&priority=normal&timeout=2s   a JPEG, PNG, GIF or WebP
  GET  /   /stats   /metrics   /livez   /readyz   /debug/pprof/

The header X-Tenant names a client, which then has its own share and bounds.
A -max-delay of zero means half of -timeout.

The settings file is a JSON object whose keys are the flags' names in camel case,
such as {"workers": 4, "queueSize": 16, "timeout": "2s"}. Flags win over it.

`

// settings are the keys of the settings file: the runtime's, and these.
type settings struct {
	pilfer.Config
	Addr       string          `json:"addr"`
	Timeout    pilfer.Duration `json:"timeout"`
	Grace      pilfer.Duration `json:"grace"`
	ShedDelay  pilfer.Duration `json:"shedDelay"`
	MaxBytes   int64           `json:"maxBytes"`
	MaxPixels  int64           `json:"maxPixels"`
	MaxUploads int             `json:"maxUploads"`
	Weights    map[string]int  `json:"weights,omitempty"` // of tenants; 1 for any other
}

func defaultSettings() settings {
	return settings{
		// Each waiting task holds an upload, so the queues are short. Images differ
		// in size a thousandfold, so it is time that is shared.
		Config:     pilfer.Config{Name: "thumbnails", QueueSize: 32, Overflow: pilfer.Refuse, Policy: pilfer.Fair},
		Addr:       "127.0.0.1:8080",
		Timeout:    pilfer.Duration(10 * time.Second),
		Grace:      pilfer.Duration(30 * time.Second),
		ShedDelay:  pilfer.Duration(100 * time.Millisecond),
		MaxBytes:   16 << 20,
		MaxPixels:  50_000_000,
		MaxUploads: 32,
	}
}

// runtimeConfig sheds a request, unless MaxDelay says otherwise, once it has waited
// for half of the timeout. One that starts then has the other half to finish in.
func (s *settings) runtimeConfig() pilfer.Config {
	cfg := s.Config
	cfg.MaxDelay = cmp.Or(cfg.MaxDelay, s.Timeout/2)
	return cfg
}

// maxWeight is task.WithTenant's limit.
const maxWeight = 1000

// setWeight takes the flag's "name=weight".
func (s *settings) setWeight(text string) error {
	at := strings.LastIndexByte(text, '=')
	weight, err := strconv.Atoi(text[at+1:])
	if at < 1 || err != nil {
		return errors.New("want a tenant and a number, such as acme=4")
	}
	if s.Weights == nil {
		s.Weights = map[string]int{}
	}
	s.Weights[text[:at]] = weight
	return nil
}

// check looks at the service's own settings. The runtime's are pilfer.New's to check.
func (s *settings) check() error {
	if s.ShedDelay < 0 {
		return fmt.Errorf("shedDelay must not be negative, as %v is", s.ShedDelay)
	}
	for tenant, weight := range s.Weights {
		if tenant == "" || len(tenant) > maxTenant {
			return fmt.Errorf("weights: want a tenant's name of 1 to %d bytes, not %.40q", maxTenant, tenant)
		}
		if weight < 1 || weight > maxWeight {
			return fmt.Errorf("weights: want 1 to %d for %q, not %d", maxWeight, tenant, weight)
		}
	}
	return errors.Join(
		positive("timeout", s.Timeout),
		positive("grace", s.Grace),
		positive("maxBytes", s.MaxBytes),
		positive("maxPixels", s.MaxPixels),
		positive("maxUploads", s.MaxUploads),
	)
}

func positive[T int | ~int64](name string, value T) error {
	if value <= 0 {
		return fmt.Errorf("%s must be above zero, not %v", name, value)
	}
	return nil
}

// write prints s as a settings file. A Config leaves out its zero fields, so
// those whose default here is not zero are spelled out.
func (s *settings) write(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(struct {
		*settings
		Name      string          `json:"name"`
		QueueSize int             `json:"queueSize"`
		Overflow  pilfer.Overflow `json:"overflow"`
		Policy    pilfer.Policy   `json:"policy"`
	}{s, s.Name, s.QueueSize, s.Overflow, s.Policy})
}

type options struct {
	settings
	file  string
	print bool
}

// parseArgs has explained on stderr any error that it returns.
func parseArgs(args []string, stderr io.Writer) (*options, error) {
	opts := &options{settings: defaultSettings()}
	flags := flag.NewFlagSet("service", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&opts.file, "settings", "", "read settings from the JSON `file`")
	flags.BoolVar(&opts.print, "print-settings", false, "print the settings as JSON, and exit")
	flags.StringVar(&opts.Addr, "addr", opts.Addr, "listen on this loopback `address`; port 0 is any free one")
	flags.TextVar(&opts.Timeout, "timeout", opts.Timeout, "the longest `time` for a request's upload, wait and work")
	flags.TextVar(&opts.Grace, "grace", opts.Grace, "`time` that open requests get at a stop")
	flags.TextVar(&opts.ShedDelay, "shed-delay", opts.ShedDelay, "hold back a 429 for this `time`, to slow clients that retry at once")
	flags.Int64Var(&opts.MaxBytes, "max-bytes", opts.MaxBytes, "the largest upload, in `bytes`")
	flags.Int64Var(&opts.MaxPixels, "max-pixels", opts.MaxPixels, "the largest image, in `pixels`")
	flags.IntVar(&opts.MaxUploads, "max-uploads", opts.MaxUploads, "`number` of uploads received at once, for each priority")
	flags.Func("weights", "a tenant's share of the time, as `name=weight`; may be repeated (default 1)", opts.setWeight)
	opts.RegisterFlags(flags, "")
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if err := opts.complete(flags, args); err != nil {
		fmt.Fprintln(stderr, "service:", err)
		return nil, err
	}
	return opts, nil
}

// complete adds the settings file to the parsed flags, and checks the result.
func (opts *options) complete(flags *flag.FlagSet, args []string) error {
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; a settings file follows -settings", flags.Arg(0))
	}
	if opts.file != "" {
		if err := opts.load(opts.file); err != nil {
			return err
		}
		if err := flags.Parse(args); err != nil { // again, so that flags win
			return err
		}
	}
	return opts.check()
}
