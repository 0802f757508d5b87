#!/bin/sh
# Builds a static archive for each platform, and their checksums.
#
#   scripts/dist.sh [FOLDER [OS/ARCH ...]]
set -eu
cd "$(dirname "$0")/.."
out=${1:-dist}
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
mkdir -p "$out"
out=$(cd "$out" && pwd)
version=$(go run ./cmd/poolform --version | cut -d' ' -f2)
commit=$(git rev-parse --short HEAD 2>/dev/null || true)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

archives=
for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	name=poolform_${version}_${os}_$arch
	mkdir "$stage/$name"
	# poolform runs no kustomize plugin, and Go's support for plugins keeps the linker from dropping unused code.
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -tags kustomize_disable_go_plugin_support \
		-ldflags "-s -w -X main.commit=$commit" -o "$stage/$name/" ./cmd/poolform
	cp -R LICENSE README.md CHANGELOG.md docs "$stage/$name/"
	if [ "$os" = windows ]; then
		archive=$name.zip
		rm -f "$out/$archive"
		# git writes zip files, so no other program has to be installed.
		(cd "$stage" && git init -q . && git add -f "$name" && git archive -o "$out/$archive" "$(git write-tree)" "$name")
	else
		archive=$name.tar.gz
		tar -C "$stage" -czf "$out/$archive" "$name"
	fi
	archives="$archives $archive"
	echo "$out/$archive"
done

cd "$out"
if command -v sha256sum >/dev/null 2>&1; then
	sha256sum $archives >SHA256SUMS
else
	shasum -a 256 $archives >SHA256SUMS
fi
