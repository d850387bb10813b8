#!/bin/sh
# Builds a Go program with symbols and runs it three times: under perf c2c, under
# perf stat, and with Go's own CPU profiler. A perf step that this machine cannot
# do is reported and skipped; a failure of the program itself ends the script.
set -eu

usage() {
	cat <<'EOF'
usage: bench/profile.sh [-o DIR] [-p PACKAGE] [-- ARGUMENTS...]
  -o DIR      where the program, raw data and reports go (default: a new temporary one)
  -p PACKAGE  directory of a main package that takes -cpuprofile FILE (default: bench/cachelab)
  ARGUMENTS   go to the program
EOF
}

out=
package=$(dirname "$0")/cachelab
while getopts ho:p: flag; do
	case $flag in
	o) out=$OPTARG ;;
	p) package=$OPTARG ;;
	h) usage && exit ;;
	*) usage >&2 && exit 2 ;;
	esac
done
shift $((OPTIND - 1))

out=${out:-$(mktemp -d "${TMPDIR:-/tmp}/pilfer-profile.XXXXXX")}
mkdir -p -- "$out"
out=$(CDPATH='' cd -- "$out" && pwd)
program=$out/program

step() { printf '\n== %s\n' "$1"; }

# works COMMAND... tries a perf command on /bin/true, and says why if it fails.
works() {
	reason=$("$@" -- true 2>&1) && return
	echo "skipped: perf cannot do this here. The attempt gave:"
	printf '%s\n' "$reason" | sed 's/^/  /'
	return 1
}

step build
# The flag overrides any -s or -w in GOFLAGS, and leaves DWARF that any perf can read.
go build -C "$package" -ldflags=-compressdwarf=false -o "$program" .

step "perf c2c"
if works perf c2c record --all-user -- -o "$out/c2c.data"; then
	perf c2c record --all-user -- -g -o "$out/c2c.data" -- "$program" "$@"
	perf c2c report -i "$out/c2c.data" --stdio --full-symbols >"$out/c2c.txt"
	sed -n '/Shared Data Cache Line Table/,$p' "$out/c2c.txt" | head -n 40
else
	echo "perf c2c needs the CPU's memory sampling events, which virtual machines often lack."
fi

step "perf stat"
events=task-clock,context-switches,cpu-migrations,cycles,instructions,cache-misses
if works perf stat -e "$events"; then
	perf stat -e "$events" -o "$out/stat.txt" -- "$program" "$@"
	sed '/^#/d; /^$/d' "$out/stat.txt"
fi

step pprof
"$program" -cpuprofile "$out/cpu.pprof" "$@"
go tool pprof -tags "$program" "$out/cpu.pprof" >"$out/tags.txt"
go tool pprof -top -nodecount=10 "$program" "$out/cpu.pprof" >"$out/top.txt"
cat "$out/tags.txt" "$out/top.txt"

step "results are in $out"
