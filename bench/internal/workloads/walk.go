package workloads

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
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
		Name:  "tasks/walk",
		Title: "The sizes of the files in the Go source tree, with a group for each directory and a member for each entry",
		Sizes: harness.Sizes{0, 0, 2}, // indices for goTree
		Needs: "go",
		Item:  "entry",
		Items: func(size int) int { entries, _ := walkSerially(goTree(size)); return entries },
		Want:  func(size int) uint64 { _, bytes := walkSerially(goTree(size)); return bytes },
		Contestants: []harness.Contestant{
			{Name: byPilfer, Run: hosted(walked(host.walkGroups))},
			{Name: byErrgroup, Run: cancelable(walked(host.walkErrgroups))},
		},
		Targets: []harness.Target{harness.Ratio(harness.Each, byPilfer, byErrgroup).AtMost(1.25)},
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

func (h host) walkGroups(ctx context.Context, dir string, bytes *atomic.Int64) (err error) {
	var entries []fs.DirEntry
	if pilfer.Blocking(func() { entries, err = os.ReadDir(dir) }); err != nil {
		return err
	}
	g := h.rt.NewGroup(ctx)
	for _, e := range entries {
		g.Go(func(ctx context.Context) (err error) {
			if e.IsDir() {
				return h.walkGroups(ctx, filepath.Join(dir, e.Name()), bytes)
			}
			pilfer.Blocking(func() { err = addSize(e, bytes) })
			return err
		})
	}
	return g.Wait()
}

func (h host) walkErrgroups(ctx context.Context, dir string, bytes *atomic.Int64) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	g, members := errgroup.WithContext(ctx)
	for _, e := range entries {
		g.Go(func() error {
			if e.IsDir() {
				return h.walkErrgroups(members, filepath.Join(dir, e.Name()), bytes)
			}
			return addSize(e, bytes)
		})
	}
	return g.Wait()
}
