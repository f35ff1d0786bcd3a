#!/bin/bash
# Makes what the tests of other systems run, under build/systems: Debian guests, and builds from a clone of the last
# commit. Only Debian's packages are fetched. It needs root, and takes the names of the parts to make (default: all).
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

CHECKOUT=$PWD
SYSTEMS=$PWD/build/systems
GUEST_PACKAGES=apparmor,busybox,ca-certificates,curl,git,iproute2,linux-image-cloud-amd64,procps,systemd-sysv
ARM_GUEST_PACKAGES='base-files,bash,bind9-dnsutils,busybox,coreutils,curl,dash,grep,gzip,iproute2,kmod,mount,publicsuffix'
ARM_GUEST_PACKAGES+=,python3,python3-cryptography,python3-h2,python3-jwt,tar,util-linux

# The release $1 in the folder $2.
bootstrap() {
  [[ ! -e $2/etc/debian_version || -d $2/debootstrap ]] || return 0
  rm -rf "$2"
  unshare --mount eatmydata debootstrap --variant=minbase "${@:3}" "$1" "$2" >/dev/null
}

# A disk for QEMU with the release $1. $2 lists further packages.
guest() {
  local folder=$SYSTEMS/guest-$1
  [[ ! -e $folder/disk ]] || return 0
  mkdir -p "$folder"
  bootstrap "$1" "$folder/root" --include="$GUEST_PACKAGES${2:+,$2}"
  cp -L "$folder"/root/{vmlinuz,initrd.img} "$folder"
  mkfs.ext4 -q -d "$folder/root" "$folder/disk" 2G
  rm -rf "$folder/root"
}

guests() {
  guest bookworm "$(dpkg-deb -f build/outgate_*.deb Depends | sed 's/ ([^)]*)//g; s/ //g')"
  guest trixie
}

update_clone() {
  [[ -d $1 ]] || git clone -q "file://$CHECKOUT" "$1"
  git -C "$1" fetch -q origin HEAD
  git -C "$1" reset -q --hard FETCH_HEAD
}

# Runs the script on stdin in the clone, on Debian 13.
on_debian13() {
  local root=$SYSTEMS/debian13
  bootstrap trixie "$root"
  # libpsl-dev's differ between processors, and dpkg would refuse to install both.
  echo 'path-exclude=/usr/share/man/*' >"$root/etc/dpkg/dpkg.cfg.d/no-manual-pages"
  update_clone "$root/outgate"
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" &&
    exec chroot "$0" env -i -C /outgate PATH=/usr/sbin:/usr/bin bash -ec "$1"' "$root" "$(cat)" </dev/null
}

debian13() {
  on_debian13 <<<'./dev package --plain'
  cp "$SYSTEMS"/debian13/outgate/build/outgate-*.tar.gz "$SYSTEMS/built-on-trixie.tar.gz"
}

# clang is the cross-compiler. The guest's whole root is its initrd, since no arm64 program can run here to install it.
arm64() {
  local folder=$SYSTEMS/guest-arm64 root=$SYSTEMS/guest-arm64/root libraries kernel
  on_debian13 <<<'dpkg --add-architecture arm64 && ./dev cross arm64'
  mkdir -p "$folder"
  libraries=$(dpkg-deb -f "$SYSTEMS"/debian13/outgate/build/arm64/outgate_*.deb Depends | sed 's/ ([^)]*)//g; s/ //g')
  if [[ ! -e $folder/vmlinuz ]]; then
    rm -rf "$root"
    mmdebstrap --quiet --variant=extract --architectures=arm64 --keyring="$SYSTEMS/debian13/usr/share/keyrings" \
      --include="$ARM_GUEST_PACKAGES,$libraries,linux-image-cloud-arm64" trixie "$root" http://deb.debian.org/debian
    kernel=$(basename "$root"/usr/lib/modules/*)
    rm -rf "$root"/usr/share/{doc,locale,man} "$root/usr/lib/modules/$kernel/kernel/drivers"
    depmod -b "$root" "$kernel"
    mv "$root/boot/vmlinuz-$kernel" "$folder/vmlinuz"
  fi
  dpkg-deb -x "$SYSTEMS"/debian13/outgate/build/arm64/outgate_*.deb "$root"
  git archive --prefix=outgate/ HEAD demo tests/world | tar -xC "$root"
  cp tests/interop/programs/arm64_init.sh "$root/init"
  (cd "$root" && find . | cpio --quiet -oH newc) >"$folder/initrd.img"
}

# The Containerfile as it stands, on a base image of that name which is made here.
image() {
  local podman=(podman --root "$SYSTEMS/images" --cgroup-manager=cgroupfs --events-backend=none)
  local build=(build -q --layers --pull=never --network=host --isolation=chroot -f "$SYSTEMS/clone/deploy/Containerfile")
  local base=docker.io/library/debian:12-slim
  if ! "${podman[@]}" image exists "$base"; then
    bootstrap bookworm "$SYSTEMS/debian12"
    tar -cC "$SYSTEMS/debian12" . | "${podman[@]}" import -q --change 'ENV PATH=/usr/sbin:/usr/bin' - "$base"
  fi
  update_clone "$SYSTEMS/clone"
  "${podman[@]}" "${build[@]}" --target build -t built "$SYSTEMS/clone"
  "${podman[@]}" "${build[@]}" -t localhost/outgate:1 "$SYSTEMS/clone"
  cp "$("${podman[@]}" image mount built)"/source/build/outgate-*.tar.gz "$SYSTEMS/built-on-bookworm.tar.gz"
  "${podman[@]}" image unmount built
  rm -f "$SYSTEMS/image.tar"
  "${podman[@]}" save -q -o "$SYSTEMS/image.tar" localhost/outgate:1
  "${podman[@]}" image prune -f
}

mkdir -p "$SYSTEMS"
(($#)) || set -- guests debian13 arm64 image
for part in "$@"; do
  case $part in
    guests | debian13 | arm64 | image) "$part" ;;
    *) echo "other_systems.sh: there is no part $part" >&2 && exit 2 ;;
  esac
done
