# What the scripts in this directory share. They source it from the repository's root.
# shellcheck shell=bash disable=SC2034

export GOWORK=off
module=$(go list -m)
cache=${PILFER_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pilfer-ci}

die() {
	printf '%s\n' "$@" >&2
	exit 1
}

# tool PACKAGE@VERSION prints the path of that command, which it installs into
# the cache the first time. A linter reads only the Go that it was built with.
tool() {
	local package=${1%@*} dir
	dir=$cache/$(go env GOVERSION)/${package##*/}@${1#*@}
	if [[ ! -x $dir/${package##*/} ]]; then
		echo "installing $1" >&2
		GOBIN=$dir go install -gcflags=all=-dwarf=false -ldflags='-s -w' "$1" >&2 || return
	fi
	echo "$dir/${package##*/}"
}

# modules_here prints the directory of each module at or below the working directory.
modules_here() {
	find . \( -name '.?*' -o -name testdata \) -prune -o -name go.mod -print | sed 's|/go.mod$||; s|^\./||' | sort
}

# light_modules_here leaves out the modules that need a browser or take minutes to compile.
# The rest are those that "go test ./..." covers, through internal/modules.
light_modules_here() {
	modules_here | grep -vxE 'bench|examples/natsworker|stats/web/browsertest'
}

# public_packages prints the packages that other modules may import.
public_packages() {
	local m
	for m in $(light_modules_here); do
		go list -C "$m" -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... || exit
	done | grep -Ev '/internal(/|$)'
}
