//go:build linux

package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A tree tells how to make the file at each path.
type tree map[string]func(path string) error

func file(text string) func(string) error { return fileWithMode(text, 0o644) }

func fileWithMode(text string, perm os.FileMode) func(string) error {
	return func(path string) error { return os.WriteFile(path, []byte(text), perm) }
}

func link(target string) func(string) error {
	return func(path string) error { return os.Symlink(target, path) }
}

func folder(path string) error { return os.MkdirAll(path, 0o755) }
func fifo(path string) error   { return syscall.Mknod(path, syscall.S_IFIFO|0o644, 0) }
func socket(path string) error { return syscall.Mknod(path, syscall.S_IFSOCK|0o644, 0) }

const commit = "0123456789abcdef0123456789abcdef01234567"

// repo is the least that git takes for a repository at dir, and the other files.
func repo(dir, head string, others tree) tree {
	tr := tree{dir + "/HEAD": file(head + "\n"), dir + "/objects": folder, dir + "/refs": folder}
	maps.Copy(tr, others)
	return tr
}

func (tr tree) make(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	tr.makeIn(t, dir)
	return dir
}

func (tr tree) makeIn(t *testing.T, dir string) {
	t.Helper()
	for name, create := range tr {
		path := filepath.Join(dir, name)
		require.NoError(t, folder(filepath.Dir(path)))
		require.NoError(t, create(path))
	}
}

type result struct {
	status         int
	stdout, stderr string
}

func command(t *testing.T, args ...string) result {
	var stdout, stderr bytes.Buffer
	status := run(t.Context(), args, &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// git returns the id that git gives to dir, or skips the test if there is no git.
func git(t *testing.T, dir string) (id string, err error) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	home := t.TempDir()
	do := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir = dir
		cmd.Env = []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + home + "/git", "GIT_WORK_TREE=" + dir}
		out, err := cmd.Output()
		return string(out), err
	}
	_, err = do("init", "--template=", "--object-format=sha1")
	require.NoError(t, err)
	if _, err := do("add", "-A", "-f"); err != nil {
		return "", err
	}
	return do("write-tree")
}

const (
	emptyTree  = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	onlyA      = "aaff74984cccd156a469afa7d9ab10e4777beb24" // a
	onlySubA   = "a6d207d37eff7e60d0ae3478bf485a9045a95319" // sub/a
	subGitlink = "e73439e58eed4b8dc74f12dd3cdc38bffb651f72" // sub, at commit
)

func wideTree() tree {
	tr := tree{}
	for i := range 300 {
		tr[fmt.Sprintf("d%d/e%d/f%d", i%7, i%3, i)] = file(strings.Repeat("x", i))
	}
	return tr
}

// Each id is what git 2.39 printed.
func TestIDIsGits(t *testing.T) {
	a, chunk := file("a\n"), len(scratch{}.chunk)
	const onMain = "ref: refs/heads/main"
	tests := []struct {
		name, id string
		tree     tree
	}{
		{"nothing", emptyTree, tree{}},
		{"one file", onlyA, tree{"a": a}},
		{"empty folders", onlyA, tree{"a": a, "b": folder, "c/d/e": folder}},
		{"pipes and sockets", onlyA, tree{"a": a, "p": fifo, "s": socket, "d/p": fifo}},
		{"only the owner's execute bit", "b71d8fc4f87b962fcb77c453bcaa299ec9053302", tree{
			"owner": fileWithMode("", 0o700), "group": fileWithMode("", 0o654), "readonly": fileWithMode("", 0o400),
		}},
		{"symbolic links", "133150c9be365bf515251c8b4d177cbef77a5f8f", tree{
			"d/a": a, "file": link("d/a"), "folder": link("d"), "dangling": link("../no/../where"), "loop": link("loop"),
		}},
		{"a folder sorts as if it ended in a slash", "95f7122f0b59187c325e9cd81e9d5ed80af6c6d1", tree{
			"a/x": a, "a.b": a, "a-b/x": a, "a0": a, "a b": a, "B": a, "b": a, "b.c/x": a, "é": a,
		}},
		{"odd names", "01ceac8e5e6ccc1a3b2e9aa396c7526f5cfa032a", tree{
			"\xff\xfe": a, "new\nline": a, " ": a, "-rf": a, `back\slash`: a, `\.git`: a, "git~2": a, ".git x": a,
			".gitmodules": a, "gitmod~5": link("a"), ".GIT": folder,
		}},
		{"only ASCII has case", "7a2fbadeba19d9268850e7907fa34dbed256621a", tree{
			".gitmoduleſ": link("a"), `a\.gitmoduleſ`: link("a"), "d/.gİtmodules/l": link("a"), ".gİt": a, ".gıt": a,
		}},
		{"sizes around the buffer's", "b0588936e4650094ec07c549181f3b4e7dd7a00d", tree{
			"under": file(strings.Repeat("u", chunk-1)), "exact": file(strings.Repeat("e", chunk)),
			"over": file(strings.Repeat("o", chunk+1)), "several": file(strings.Repeat("abc", chunk)),
		}},
		{"ignore rules and line endings", "d83d925e7ef31c083e771f0a03e58ad2f7d9bdcd", tree{".gitignore": file("*\n"), "dos": file("a\r\n")}},
		{"wide", "b32293b666377d0762a84b4e836481c1aaa71505", wideTree()},
		{"deep", "847d7a1479d526f4e56d31b095ad17cfc6a06f30", tree{strings.Repeat("d/", 200) + "a": a}},

		{".git folder at the top", onlyA, repo(".git", commit, tree{"a": a})},
		{".git file at the top", onlyA, tree{"a": a, ".git": file("gitdir: elsewhere\n")}},
		{"inner .git that is no repository", onlySubA, tree{"sub/a": a, "sub/.git/x": a}},
		{"inner .git with a bad HEAD", onlySubA, repo("sub/.git", "junk", tree{"sub/a": a})},
		{"inner .git file of junk", onlySubA, tree{"sub/a": a, "sub/.git": a}},
		{"inner .git file that points nowhere", onlySubA, tree{"sub/a": a, "sub/.git": file("gitdir: nowhere")}},
		{"inner .git pipe", onlySubA, tree{"sub/a": a, "sub/.git": fifo}},

		{"gitlink, detached", subGitlink, repo("sub/.git", commit, tree{"sub/a": a})},
		{"gitlink, on a branch", subGitlink, repo("sub/.git", onMain, tree{
			"sub/.git/refs/heads/main": file(commit + "\n"),
			"sub/.git/packed-refs":     file(emptyTree + " refs/heads/main\n"),
		})},
		{"gitlink, on a branch that ends in a Unicode space", subGitlink, repo("sub/.git", onMain+"\u00a0", tree{
			"sub/.git/refs/heads/main\u00a0": file(commit), "sub/.git/refs/heads/main": file(emptyTree),
		})},
		{"gitlink, packed", subGitlink, repo("sub/.git", onMain, tree{
			"sub/.git/packed-refs": file("# pack-refs with: peeled\n" + emptyTree + " refs/heads/ma\n" + commit + " refs/heads/main\n"),
		})},
		{"gitlink, HEAD a symbolic link", subGitlink, repo("sub/.git", "", tree{
			"sub/.git/HEAD": link("refs/heads/main"), "sub/.git/refs/heads/main": file(commit),
		})},
		{"gitlink, submodule", subGitlink, repo(".git/modules/sub", commit, tree{
			"sub/.git": file("gitdir: ../.git/modules/sub\n"),
		})},
		{"gitlink, linked work tree", subGitlink, repo(".git", emptyTree, tree{
			"sub/.git":                   file("gitdir: ../.git/worktrees/w\n"),
			".git/worktrees/w/HEAD":      file(onMain),
			".git/worktrees/w/commondir": file("../..\n"),
			".git/refs/heads/main":       file(commit),
		})},
		{"a gitlink sorts as a file", "74d06ccb1c3874ed54e0268a5dd721202de41ba9", repo("sub/.git", commit, tree{"sub.c": a, "sub0": a})},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			dir := tt.tree.make(t)
			for _, workers := range []string{"1", "4"} {
				got := command(t, "-workers", workers, dir)
				require.Zero(t, got.status, got.stderr)
				assert.Equal(t, tt.id+"\n", got.stdout)
			}
			t.Run("git agrees", func(t *testing.T) {
				id, err := git(t, dir)
				require.NoError(t, err)
				assert.Equal(t, tt.id+"\n", id)
			})
		})
	}
}

// Git works from inside the tree, so only the rest of a path has to fit in PATH_MAX.
func TestWayToTheTreeDoesNotCountTowardsAPathsLength(t *testing.T) {
	const longest = syscall.PathMax - 1
	deep := strings.Repeat(strings.Repeat("n", 254)+"/", 16)
	dir := t.TempDir()
	t.Chdir(dir)
	tree{
		deep + strings.Repeat("f", longest-len(deep)): file("a\n"),
		deep + "link":           link(strings.Repeat("t", longest)),
		deep + ".gitattributes": file("*.c text"),
	}.makeIn(t, ".")
	t.Chdir("/")

	want, err := git(t, dir)
	require.NoError(t, err)
	got := command(t, dir)
	assert.Equal(t, want, got.stdout, got.stderr)
	assert.Contains(t, got.stderr, ".gitattributes asks for conversions")
}

func TestWhatGitRefusesIsAnError(t *testing.T) {
	type test struct {
		tree tree
		want string
	}
	tests := map[string]test{
		"file in .GIT":              {tree{"d/.GIT/a": file("")}, "d/.GIT: git refuses"},
		"link in .gitmodules":       {tree{".gitmodules/d/l": link("a")}, "d/l: git refuses"},
		"repository without commit": {repo("sub/.git", "ref: refs/heads/main", nil), "sub/: it has no commit checked out"},
		"ref cycle": {
			repo("sub/.git", "ref: refs/x", tree{"sub/.git/refs/x": file("ref: refs/x")}), "sub/: its HEAD does not lead",
		},
		"reftable": {
			repo("sub/.git", "ref: refs/heads/.invalid", tree{"sub/.git/reftable": folder}), "sub/: its refs are in a reftable",
		},
	}
	for _, name := range []string{".Git", "GIT~1", ".git. ", ".git:x", `.git\x`, `a\.git`} {
		tests[name] = test{tree{name: file("")}, name + ": git refuses"}
	}
	for _, name := range []string{".gitmodules", ".GitModules .", "gitmod~4", "gi7eb~12", `a\.gitmodules`} {
		tests[name] = test{tree{name: link("a")}, name + ": git refuses"}
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			dir := tt.tree.make(t)
			got := command(t, dir)
			assert.Equal(t, exitFailure, got.status)
			assert.Empty(t, got.stdout)
			assert.Contains(t, got.stderr, tt.want)
			t.Run("git agrees", func(t *testing.T) {
				_, err := git(t, dir)
				assert.Error(t, err)
			})
		})
	}
}
