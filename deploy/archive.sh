#!/bin/sh
# `make dist` runs this: archive.sh DIR VERSION OS/ARCH...
# It writes an archive for each platform into DIR, and the checksums of all of that version there.
set -eu

fail() {
	echo "make dist: $1" >&2
	exit 2
}

[ $# -ge 3 ] || fail 'name a platform, as in PLATFORMS=linux/amd64'
out=$1 version=$2
shift 2
case $version in
'') fail 'git cannot name this tree: give a version, as in VERSION=v1.0.0' ;;
*[!0-9A-Za-z.+-]*) fail "the version \"$version\" may have only letters, digits, '.', '+' and '-'" ;;
esac
platforms=$(echo "$*" | tr 'A-Z,' 'a-z ')
for platform in $platforms; do
	case $platform in
	linux/amd64 | linux/arm64 | darwin/amd64 | darwin/arm64) ;;
	*) fail "\"$platform\" is not one of linux/amd64, linux/arm64, darwin/amd64 and darwin/arm64" ;;
	esac
done

# The licences of what is linked in require their notices to go with the programs.
notices() {
	printf '=== Go\n\n'
	cat "$(go env GOROOT)/LICENSE" 2>/dev/null || cat "$(go env GOROOT)/../LICENSE" # Homebrew moves it.
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u |
		while read -r module dir; do
			printf '\n=== %s\n\n' "$module"
			find "$dir" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} + |
				grep '' || fail "$module has no licence file"
		done
}

umask 022
mkdir -p "$out"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
for platform in $platforms; do
	export CGO_ENABLED=0 GOOS="${platform%/*}" GOARCH="${platform#*/}"
	name=shardd-$version-$GOOS-$GOARCH
	go build -trimpath -ldflags "-s -w -X $(go list -m)/internal/ops/cli.release=$version" -o "$stage/$name/" ./cmd/...
	cp LICENSE deploy/shardd.service deploy/alerts.yml "$stage/$name/"
	notices >"$stage/$name/NOTICES"
	# Without the variable, macOS's tar adds a file of attributes beside each.
	COPYFILE_DISABLE=1 tar -czf "$stage/$name.tar.gz" -C "$stage" "$name"
	mv "$stage/$name.tar.gz" "$out/"
	echo "$out/$name.tar.gz"
done

cd "$out"
sum='sha256sum'
command -v $sum >/dev/null || sum='shasum -a 256'
find . \( -name "shardd-$version-linux-*.tar.gz" -o -name "shardd-$version-darwin-*.tar.gz" \) | cut -c3- | sort | xargs $sum >"shardd-$version.sha256"
echo "$out/shardd-$version.sha256"
