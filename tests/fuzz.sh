#!/bin/sh
# Fuzzes each target for FUZZTIME. `go test -fuzz` would instrument, and so recompile, the whole AWS SDK; this
# instruments only the package under test. An input that fails is left in its testdata/fuzz, where `make test` replays it.
set -u
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
status=0
for package in $(grep -rl '^func Fuzz' modules | sed 's|/[^/]*$||' | sort -u); do
	go test -c -vet=off -gcflags=-d=libfuzzer -o "$scratch/test" "./$package" || { status=1; continue; }
	for target in $("$scratch/test" -test.list '^Fuzz'); do
		echo "$package: $target"
		(cd "$package" && "$scratch/test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "${FUZZTIME:-15s}" \
			-test.parallel 1 -test.fuzzcachedir "$scratch/corpus") || status=1
	done
done
exit $status
