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
		# Debug information is not worth its time, but the standard library is
		# left as the other steps need it.
		GOBIN=$dir go install -gcflags=all=-dwarf=false -gcflags=std= -ldflags='-s -w' "$1" >&2 || return
	fi
	echo "$dir/${package##*/}"
}

# public_packages prints the packages that other modules may import.
public_packages() {
	go list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -Ev '/internal(/|$)'
}
