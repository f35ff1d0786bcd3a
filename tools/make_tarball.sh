#!/bin/bash
# Leaves a tarball in the build folder $1: the installed files, every library but the C library, and their licences.
set -euo pipefail
umask 022

build=$(realpath "$1")
name=outgate-$("$build/outgate" --version | cut -d ' ' -f 2)-linux-$(uname -m)
top=$build/tarball/$name
rm -rf "$build/tarball"
cmake --install "$build" --prefix "$top" --strip >/dev/null
# These name the binary by its path. docs/installing.md says where the tarball belongs.
sed -i "s|$top|/opt/outgate|" "$top"/lib/systemd/system/outgate.service "$top"/share/outgate/{apparmor-profile,oci-hook.json}

licences=$top/share/doc/outgate/licences
mkdir -p "$top/lib/outgate" "$licences"
packages=(libcli11-dev) # These are compiled in.
[[ ! -e $build/liboutgate_llhttp.a ]] || packages+=(node-llhttp)
while read -r library; do
  file=$(realpath "$library")
  package=$(dpkg-query -S "*${file#/usr}" | head -n 1 | cut -d : -f 1)
  [[ $package != libc6 ]] || continue
  cp "$library" "$top/lib/outgate/"
  packages+=("$package")
done < <(ldd "$build/outgate" | awk '$2 == "=>" {print $3}')
for package in "${packages[@]}"; do cp "/usr/share/doc/$package/copyright" "$licences/$package"; done
cp -rL /usr/share/common-licenses "$licences/"
{
  echo "These are Debian's builds, unchanged. Their sources are at https://snapshot.debian.org/package/NAME/VERSION/."
  dpkg-query -W -f '${source:Package} ${source:Version}\n' "${packages[@]}" | sort -u
} >"$licences/SOURCES"

# Unlike a RUNPATH, an RPATH also holds for the libraries' own libraries.
# shellcheck disable=SC2016
patchelf --force-rpath --set-rpath '$ORIGIN/../lib/outgate' "$top/bin/outgate"
tar -C "$build/tarball" --owner=0 --group=0 -czf "$build/$name.tar.gz" "$name"
echo "dev: made $build/$name.tar.gz"
