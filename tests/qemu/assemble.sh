# shellcheck shell=bash
# Makes the guest and its images in $work, from Debian's and conda-forge's packages. What is there is kept.
# No container starts here but those of an ordinary `docker build`.
: "${here:?}" "${work:?}"

assemble() {
  once base base_system
  once tools micromamba create --yes --quiet --prefix "$work/tools" --channel conda-forge kubernetes-kind=0.31.0 etcd=3.4.16
  once node node_system
  for version; do
    once "node-$version" node_image "$version"
  done
  once guest guest_disk
}

once() {
  local mark=$work/$1.done
  shift
  [ -e "$mark" ] && return
  echo "Assembling: $*" >&2
  "$@" >>"$work/assembly.log"
  touch "$mark"
}

base_system() {
  rm -rf "$work/base"
  debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,iptables,iproute2,kmod,procps,busybox bookworm "$work/base"
  # Keeps apt from starting daemons on this machine.
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$work/base/usr/sbin/policy-rc.d"
}

# system NAME PACKAGE...: the base system with the files of tests/qemu/NAME and these packages.
system() {
  local root=$work/$1
  rm -rf "$root"
  cp --archive "$work/base" "$root"
  cp --recursive "$here/$1/." "$root"
  shift
  DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install --yes --quiet --no-install-recommends \
    --option Dpkg::Options::=--force-confold "$@"
  chroot "$root" apt-get clean
  rm -rf "$root"/usr/share/{doc,info,locale,man} "$root"/var/lib/apt/lists/*
  : >"$root/etc/machine-id"
  systemctl --quiet --root "$root" mask timers.target getty.target systemd-logind.service e2scrub_reap.service
}

# image OUT NAME CONFIG LAYER...: an archive as `docker save` writes it.
image() {
  local out=$1 name=$2 config=$3 folder sum sums='' files=''
  shift 3
  folder=$(mktemp --directory --tmpdir="$work")
  for layer; do
    sum=$(sha256sum <"$layer" | cut -c -64)
    ln "$layer" "$folder/$sum.tar"
    sums+=",\"sha256:$sum\"" files+=",\"$sum.tar\""
  done
  echo "{\"architecture\":\"amd64\",\"os\":\"linux\",\"config\":$config,\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[${sums#,}]}}" >"$folder/config.json"
  echo "[{\"Config\":\"config.json\",\"RepoTags\":[\"$name\"],\"Layers\":[${files#,}]}]" >"$folder/manifest.json"
  (cd "$folder" && tar --create --file "$out" -- *)
  rm -r "$folder"
}

# layer OUT TAR-ARGUMENT...: a new file each time, since archives link to it.
layer() {
  rm -f "$1"
  tar --create --file "$@"
}

# with_libraries OUT PATH...: a layer with these files of the node's system and the libraries that they load.
with_libraries() {
  local out=$1 root=$work/node libraries
  shift
  mapfile -t libraries < <(chroot "$root" sh -c 'find -L "$@" -type f -exec ldd {} + 2>/dev/null' - "$@" | grep -o '/[^ ]*\.so[^ :]*' | grep -v /xtables/ | sort -u)
  rm -f "$out"
  chroot "$root" tar --create --dereference "${@#/}" "${libraries[@]#/}" >"$out"
}

node_system() {
  system node containerd runc containernetworking-plugins conntrack dnsmasq-base
  local root=$work/node
  systemctl --quiet --root "$root" mask systemd-{sysctl,binfmt,modules-load}.service sys-kernel-{config,debug,tracing}.mount
  systemctl --quiet --root "$root" enable containerd.service kubelet.service names.service
  find "$root/usr/lib/cni" -type f ! -name ptp ! -name host-local ! -name loopback -delete
  rm -f "$root"/usr/bin/containerd-{stress,shim,shim-runc-v1}
  layer "$work/node.layer" --directory "$root" .

  mkdir -p "$root/bin-of-busybox"
  for name in busybox sh sleep grep true; do
    ln --symbolic --force /usr/bin/busybox "$root/bin-of-busybox/$name"
  done
  with_libraries "$work/busybox.layer" /bin-of-busybox
  with_libraries "$work/iptables.layer" /usr/sbin/{ip,ip6}tables{,-save,-restore} /usr/sbin/conntrack /usr/lib/x86_64-linux-gnu/xtables
  image "$work/share/images/busybox.tar" busybox:guest '{"Env":["PATH=/bin-of-busybox"]}' "$work/busybox.layer"
}

# As in a published image, the control plane's images are in containerd's store, not yet unpacked.
node_image() {
  local version=$1 programs=$work/kubernetes-$1/bin top=$work/top-$1 name
  micromamba create --yes --quiet --prefix "$work/kubernetes-$version" --channel conda-forge kubernetes-{server,node,client}="$version"
  rm -rf "$top"
  mkdir -p "$top"/{kind,usr/bin,var/lib/containerd}
  cp "$programs"/{kubeadm,kubelet,kubectl} "$top/usr/bin"
  echo "v$version" >"$top/kind/version"

  local archives=$work/archives-$version config='{"Env":["PATH=/:/usr/sbin","GOGC=400"]}'
  mkdir -p "$archives"
  for reference in $("$programs/kubeadm" config images list --kubernetes-version "v$version"); do
    name=${reference##*/} name=${name%:*}
    case $name in
    coredns) ;;
    pause) image "$archives/$name.tar" "$reference" '{"Entrypoint":["/bin-of-busybox/sleep","inf"]}' "$work/busybox.layer" ;;
    etcd)
      layer "$work/program.layer" --directory "$work/tools/bin" etcd
      image "$archives/$name.tar" "$reference" "$config" "$work/busybox.layer" "$work/program.layer"
      ;;
    kube-proxy)
      layer "$work/program.layer" --directory "$programs" --transform 's,^,usr/local/bin/,' kube-proxy
      image "$archives/$name.tar" "$reference" "$config" "$work/iptables.layer" "$work/program.layer"
      ;;
    *)
      layer "$work/program.layer" --directory "$programs" "$name"
      image "$archives/$name.tar" "$reference" "$config" "$work/program.layer"
      ;;
    esac
    if [ "$name" = pause ]; then
      mkdir -p "$top/etc/containerd"
      sed "s,@PAUSE@,$reference," "$here/node/etc/containerd/config.toml" >"$top/etc/containerd/config.toml"
    fi
  done
  fill_store "$top/var/lib/containerd" "$archives"/*.tar
  layer "$work/top.layer" --directory "$top" .
  image "$work/share/images/node-$version.tar" "kind-node:v$version" \
    '{"Entrypoint":["/usr/local/bin/boot"],"Env":["container=docker","PATH=/usr/local/bin:/usr/sbin:/usr/bin"],"StopSignal":"SIGRTMIN+3"}' \
    "$work/node.layer" "$work/top.layer"
  rm -r "$top" "$archives"
}

# fill_store FOLDER ARCHIVE...: through a containerd that only stores, and ends with this function.
fill_store() (
  store=$1 state=$(mktemp --directory)
  shift
  printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n' >"$state/config.toml"
  "$work/node/usr/bin/containerd" --config "$state/config.toml" --root "$store" --state "$state" --address "$state/socket" --log-level error &
  daemon=$!
  trap 'kill "$daemon"; wait; rm -r "$state"' EXIT
  until [ -S "$state/socket" ]; do kill -0 "$daemon" && sleep 0.1 || exit; done
  for archive; do
    "$work/node/usr/bin/ctr" --address "$state/socket" --namespace k8s.io images import --no-unpack "$archive"
  done
)

guest_disk() {
  system guest udev docker.io linux-image-amd64
  local root=$work/guest
  install "$work/tools/bin/kind" "$root/usr/local/bin/"
  systemctl --quiet --root "$root" enable parts.service
  mkdir "$root/share"
  cp "$root"/boot/vmlinuz-* "$work/vmlinuz"
  cp "$root"/boot/initrd.img-* "$work/initrd.img"
  rm -f "$work/guest.img"
  mke2fs -q -t ext4 -d "$root" "$work/guest.img" 40G
  rm -r "$root"
}

# controller_image PROGRAM CHECKOUT: by the project's Dockerfile, with a builder whose `cargo` hands over PROGRAM.
controller_image() {
  local program=$1 checkout=$2 out=$work/share/images/controller.tar context=$work/builder name
  [ "$out" -nt "$program" ] && return
  name=kueue-conformance:$("$program" --version | cut -d ' ' -f 2)
  rm -rf "$context"
  mkdir -p "$context/usr/local/bin"
  install --strip "$program" "$context/built"
  printf '#!/bin/sh\ninstall -D /built target/dist/kueue-conformance-controller\n' | install /dev/stdin "$context/usr/local/bin/cargo"
  tar --create --directory "$work/base" . --directory "$context" built usr/local/bin/cargo |
    docker import --change 'ENV PATH=/usr/local/bin:/usr/bin' - kueue-conformance-builder
  docker build --quiet --force-rm --network none --build-arg BUILDER=kueue-conformance-builder --tag "$name" "$checkout"
  docker save --output "$out" "$name"
}
