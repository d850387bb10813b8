package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Runner measures workloads.
type Runner struct {
	Scale   Scale
	Workers int // and GOMAXPROCS
	// Rounds is the number of rounds of a [Usual] workload.
	Rounds int
	// Budget, if not zero, lets a slow contestant sit out the remaining rounds
	// once it has used this much and played three, or used twice as much.
	Budget time.Duration
	// Go holds the contestants that name no program.
	Go *Program
	// Profile maps a contestant's name to the file for its CPU profile.
	Profile map[string]string
	// Progress is told what the runner is about to do.
	Progress func(doing string)
}

// longRound is the length beyond which the first round counts, instead of
// being a warm-up: cold caches and a small heap no longer show in it.
const longRound = 500 * time.Millisecond

// A player is a contestant in play.
type player struct {
	*process
	entry  *Entry
	judge  Judge
	played int
	spent  time.Duration
}

// Run measures w's contestants. Any wrong answer, crash or hang is an error.
func (r *Runner) Run(ctx context.Context, w *Workload) (_ Result, err error) {
	result := Result{Size: w.Sizes[r.Scale], Workers: r.Workers, Entries: make([]Entry, len(w.Contestants))}
	judges := make(map[int]Judge) // by size
	var players []*player
	defer func() {
		// A workload works out its answer in this process, and panics if it cannot.
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
		for _, p := range players {
			err = errors.Join(err, p.close())
		}
	}()

	for i, c := range w.Contestants {
		entry := &result.Entries[i]
		*entry = Entry{Name: c.Name, Skipped: r.missing(w, c)}
		if entry.Skipped != "" {
			continue
		}
		params := w.Params(c, r.Scale, r.Workers)
		if _, ok := judges[params.Size]; !ok {
			judges[params.Size] = w.Judge(params.Size)
		}
		p := &player{entry: entry, judge: judges[params.Size]}
		if err := r.enter(ctx, w, c, params, p); err != nil {
			return result, fmt.Errorf("%s: %w", c.Name, err)
		}
		players = append(players, p)
	}

	rounds, budget := r.plan(w.Rounds)
	for round := range rounds {
		if err := r.playRound(players, w.Untimed, round, rounds, budget); err != nil {
			return result, err
		}
	}
	for _, p := range players {
		if peak, ok := p.peakMemory(); ok {
			p.entry.add(Values{Peak: peak})
		}
	}
	result.addNet(w)
	return result, nil
}

// playRound starts each round with another player, so that none always follows the same rival.
func (r *Runner) playRound(players []*player, together bool, round, rounds int, budget time.Duration) error {
	var turns errgroup.Group
	for i := range players {
		p := players[(round+i)%len(players)]
		if p.played == rounds || p.exhausted(budget) {
			continue
		}
		r.Progress(fmt.Sprintf("round %d of %d: %s", round+1, rounds, p.entry.Name))
		turns.Go(func() error {
			values, err := p.play()
			if err != nil {
				return fmt.Errorf("%s: %w", p.entry.Name, err)
			}
			p.record(values)
			return nil
		})
		if !together && turns.Wait() != nil {
			break
		}
	}
	return turns.Wait()
}

func (r *Runner) missing(w *Workload, c Contestant) string {
	if _, err := exec.LookPath(w.Needs); w.Needs != "" && err != nil {
		return "install " + w.Needs
	}
	return cmp.Or(c.Program, r.Go).Missing()
}

func (r *Runner) plan(kind Rounds) (rounds int, budget time.Duration) {
	switch kind {
	case Many:
		return 3 * r.Rounds, 2 * r.Budget
	case Few:
		return min(r.Rounds, 3), r.Budget
	case Long:
		return min(r.Rounds, 3), 0
	case Once:
		return 1, 0
	default:
		return r.Rounds, r.Budget
	}
}

// enter tunes c, starts its process and warms it up.
func (r *Runner) enter(ctx context.Context, w *Workload, c Contestant, params Params, p *player) (err error) {
	if len(c.Tune) > 0 {
		if params.Setting, err = r.tune(ctx, w, c, params, p.judge); err != nil {
			return err
		}
		p.entry.Setting = params.Setting
	}
	r.Progress("starting " + c.Name)
	if p.process, err = r.start(ctx, w, c, params, r.Profile[c.Name]); err != nil || w.Rounds == Once {
		return err
	}
	values, err := p.play()
	if err != nil {
		return errors.Join(err, p.close())
	}
	if values[Time] > float64(longRound) {
		p.record(values)
	}
	return nil
}

// tune returns c's fastest setting. Each is tried in a process of its own, up
// to three times while it is within a quarter of the best so far.
func (r *Runner) tune(ctx context.Context, w *Workload, c Contestant, params Params, judge Judge) (int, error) {
	record := math.Inf(1)
	return Fastest(c.Tune, func(setting int) (best float64, err error) {
		r.Progress(fmt.Sprintf("tuning %s: %d", c.Name, setting))
		params.Setting = setting
		p := player{judge: judge}
		if p.process, err = r.start(ctx, w, c, params, ""); err != nil {
			return 0, err
		}
		best = math.Inf(1)
		for range min(3, r.Rounds) {
			values, err := p.play()
			if err != nil {
				return 0, errors.Join(err, p.close())
			}
			best = min(best, values[Time])
			if record = min(record, best); best > 1.25*record {
				break
			}
		}
		return best, p.close()
	})
}

func (r *Runner) start(ctx context.Context, w *Workload, c Contestant, params Params, profile string) (*process, error) {
	argv, err := cmp.Or(c.Program, r.Go).Command(ctx)
	if err != nil {
		return nil, err
	}
	return start(ctx, slices.Concat(argv, arguments(w, c, params)), []string{
		fmt.Sprint("GOMAXPROCS=", cmp.Or(c.Procs, r.Workers)+c.SpareProcs),
		profileEnv + "=" + profile,
	})
}

func (p *player) play() (Values, error) {
	s, err := p.round()
	if err != nil {
		return nil, err
	}
	return p.judge.Accept(s)
}

func (p *player) record(values Values) {
	p.entry.add(values)
	p.played++
	p.spent += time.Duration(values[Time])
}

func (p *player) exhausted(budget time.Duration) bool {
	return budget > 0 && (p.spent >= 2*budget || p.spent >= budget && p.played >= 3)
}
