// Package peers builds the contestants that are not written in Go. Each speaks
// the protocol of [harness.Serve], and cuts the work into the same tasks as the
// Go contestants do.
package peers

import (
	"bytes"
	"context"
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

//go:embed rayon tbb forkjoin
var sources embed.FS

const (
	// crates is where Debian keeps the sources of Rust libraries.
	crates = "/usr/share/cargo/registry"
	// sha1Header stands for OpenSSL, which gives Rust and C++ what Go and Java
	// have in their standard libraries: a SHA-1 that uses the CPU's instructions.
	sha1Header = "/usr/include/openssl/sha.h"
)

// Rayon is Rust's work-stealing library.
var Rayon = &harness.Program{
	Name:     "rayon",
	Language: "Rust",
	Tools:    []string{"cargo"},
	Files:    []string{crates + "/rayon-1.*", sha1Header},
	Install:  "Debian's cargo, librust-rayon-dev and libssl-dev",
	Build: func(ctx context.Context, dir string) ([]string, error) {
		exe := filepath.Join(dir, "target", "release", "peer")
		return []string{exe}, build(ctx, "rayon", dir, exe,
			"cargo", "build", "--release", "--offline", "--target-dir", "target",
			"--config", `source.crates-io.replace-with="debian"`,
			"--config", `source.debian.directory="`+crates+`"`)
	},
}

// TBB is oneTBB, for C++.
var TBB = &harness.Program{
	Name:     "tbb",
	Language: "C++",
	Tools:    []string{"g++"},
	Files:    []string{"/usr/include/oneapi/tbb.h", sha1Header},
	Install:  "Debian's g++, libtbb-dev and libssl-dev",
	Build: func(ctx context.Context, dir string) ([]string, error) {
		exe := filepath.Join(dir, "peer")
		return []string{exe}, build(ctx, "tbb", dir, exe,
			"g++", "-std=c++17", "-O3", "-DNDEBUG", "-o", exe, "peer.cpp", "-ltbb", "-lcrypto")
	},
}

// ForkJoin is the JDK's ForkJoinPool.
var ForkJoin = &harness.Program{
	Name:     "forkjoin",
	Language: "Java",
	Tools:    []string{"javac", "java"},
	Install:  "Debian's default-jdk-headless",
	Build: func(ctx context.Context, dir string) ([]string, error) {
		// The throughput collector, and a stack that holds UTS T3.
		argv := []string{"java", "-XX:+UseParallelGC", "-Xss64m", "-cp", dir, "Peer"}
		return argv, build(ctx, "forkjoin", dir, filepath.Join(dir, "Peer.class"), "javac", "Peer.java")
	},
}

// build copies a peer's sources to dir and runs the command there, unless its
// product was already made from the same sources.
func build(ctx context.Context, peer, dir, product string, command ...string) error {
	err := fs.WalkDir(sources, peer, func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		text, err := sources.ReadFile(name)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, name[len(peer):])
		if old, _ := os.ReadFile(path); bytes.Equal(old, text) {
			return nil
		}
		if err := os.RemoveAll(product); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return os.WriteFile(path, text, 0o644)
	})
	if _, absent := os.Stat(product); err != nil || absent == nil {
		return err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = dir
	_, err = harness.Output(cmd)
	return err
}
