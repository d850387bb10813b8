package workloads

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// sourceWalk adds up the sizes of the files in the Go source tree.
func sourceWalk() *harness.Workload {
	walked := func(walk func(h host, ctx context.Context, dir string, bytes *atomic.Int64) error) func(*harness.Trial, host) {
		return func(t *harness.Trial, h host) {
			dir := goTree(t.Size)
			timed(func(harness.Params) uint64 {
				var bytes atomic.Int64
				check(walk(h, h.ctx, dir, &bytes))
				return uint64(bytes.Load())
			})(t)
		}
	}
	return &harness.Workload{
		Name:   "tasks/walk",
		Title:  "The sizes of the files in the Go source tree, with a group for each directory and a member for each entry",
		Sizes:  harness.Sizes{0, 0, 2}, // indices for goTree
		Needs:  "go",
		Item:   "entry",
		Items:  func(size int) int { entries, _ := walkSerially(goTree(size)); return entries },
		Want:   func(size int) uint64 { _, bytes := walkSerially(goTree(size)); return bytes },
		Rounds: harness.Many,
		Contestants: grouped(walked(host.walkGroups), func(open withContext) func(*harness.Trial, host) {
			return walked(func(_ host, ctx context.Context, dir string, bytes *atomic.Int64) error {
				return walkErrgroups(ctx, open, dir, bytes)
			})
		}),
		Targets: besideErrgroup(1, byDropIn, byGroup),
	}
}

func walkSerially(root string) (entries int, bytes uint64) {
	check(filepath.WalkDir(root, func(_ string, e fs.DirEntry, err error) error {
		if entries++; err == nil && !e.IsDir() {
			bytes += uint64(must(e.Info()).Size())
		}
		return err
	}))
	return entries, bytes
}

func addSize(e fs.DirEntry, bytes *atomic.Int64) error {
	info, err := e.Info()
	if err == nil {
		bytes.Add(info.Size())
	}
	return err
}

func (h host) walkGroups(ctx context.Context, dir string, bytes *atomic.Int64) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	g := h.rt.NewGroup(ctx)
	for _, e := range entries {
		g.Go(func(ctx context.Context) error {
			if e.IsDir() {
				return h.walkGroups(ctx, filepath.Join(dir, e.Name()), bytes)
			}
			return addSize(e, bytes)
		})
	}
	return g.Wait()
}

func walkErrgroups(ctx context.Context, open withContext, dir string, bytes *atomic.Int64) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	g, members := open(ctx)
	for _, e := range entries {
		g.Go(func() error {
			if e.IsDir() {
				return walkErrgroups(members, open, filepath.Join(dir, e.Name()), bytes)
			}
			return addSize(e, bytes)
		})
	}
	return g.Wait()
}
