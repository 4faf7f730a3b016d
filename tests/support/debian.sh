# shellcheck shell=bash
# Makes the files that support/machine.py boots: FOLDER/{disk,kernel,initrd,key}.
PATH=$PATH:/usr/sbin:/sbin

# make_root FOLDER SUITE PACKAGE...: leaves FOLDER/root, for the caller to add to.
make_root() {
  local root=$1/root packages=(linux-image-cloud-amd64 systemd-sysv udev dbus openssh-server
    iproute2 libnss-myhostname procps curl keepalived nftables "${@:3}")
  rm -rf --one-file-system "$root" "$1"/{key,key.pub,disk}
  unshare --mount debootstrap --force-check-gpg --variant=minbase \
    "--include=$(IFS=, && echo "${packages[*]}")" "$2" "$root" >"$1/debootstrap.log"
  rm "$root"/var/cache/apt/archives/*.deb

  ssh-keygen -q -t ed25519 -N '' -C tests -f "$1/key"
  install -D -m 600 "$1/key.pub" "$root/root/.ssh/authorized_keys"
  # The name and the address come from the kernel's command line.
  rm "$root/etc/hostname"
  echo '127.0.0.1 localhost' >"$root/etc/hosts"
  : >"$root/etc/resolv.conf"
  systemctl --quiet --root "$root" enable systemd-networkd systemd-network-generator
}

# make_disk FOLDER SIZE: turns FOLDER/root into the disk.
make_disk() {
  cp "$1"/root/boot/vmlinuz-* "$1/kernel"
  cp "$1"/root/boot/initrd.img-* "$1/initrd"
  mke2fs -q -t ext4 -d "$1/root" "$1/disk.new" "$2"
  rm -rf --one-file-system "$1/root"
  mv "$1/disk.new" "$1/disk"
}
