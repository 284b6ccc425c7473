#!/bin/sh
# What `make dist` runs: packs the collection with a binary for each OS/ARCH given, and writes it to dist/, or to $DIST.
set -eu
[ $# -gt 0 ] || { echo "usage: $0 OS/ARCH..." >&2; exit 2; }
cd "$(dirname "$0")/.."
export CGO_ENABLED=0
dist=${DIST:-dist}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# A release has no source, which is how the action plugin knows never to build one.
cp -RP LICENSE ./*.md docs meta playbooks plugins roles "$stage"
grep -vx '  - bin' galaxy.yml >"$stage/galaxy.yml"

# copy_licences NAME DIRECTORY
copy_licences() {
	mkdir -p "$stage/licenses/$1"
	find "$2/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name PATENTS \) \
		-exec install -m 644 {} "$stage/licenses/$1" \;
	[ -n "$(ls "$stage/licenses/$1")" ] || { echo "found no licence for $1 in $2" >&2; exit 1; }
}

for platform; do
	os=${platform%/*} arch=${platform#*/}
	echo "building for $platform"
	GOOS=$os GOARCH=$arch go build -ldflags='-s -w' -o "$stage/bin/windlass-$os-$arch" ./modules
	GOOS=$os GOARCH=$arch go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./modules >>"$stage/.modules"
done
sort -u "$stage/.modules" | while read -r module directory; do copy_licences "$module" "$directory"; done
goroot=$(go env GOROOT)
[ -f "$goroot/LICENSE" ] || goroot=$goroot/.. # Homebrew keeps it one level up
copy_licences go "$goroot"

mkdir -p "$dist"
rm -f "$dist"/windlass-* "$dist/SHA256SUMS"
ansible-galaxy collection build --output-path "$dist" "$stage"
cp "$stage"/bin/* "$dist"
cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum windlass-*; else shasum -a 256 windlass-*; fi >SHA256SUMS
cat SHA256SUMS
