#!/bin/sh -e
# Writes DIR/kernel and DIR/ramdisk from Debian's cloud kernel and busybox, and installs nothing.
# The guest has no cloud-init. It runs the user data of its config drive or, if the kernel's command line has
# `address=`, an echo server at that address.
rm -rf "$1"
mkdir -p "$1/work"
cd "$1/work"
image=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
apt-get -o APT::Sandbox::User=root download -qq "$image" busybox-static
for package in ./*.deb; do dpkg --extract "$package" packages; done
mkdir -p root/bin root/dev root/mnt root/proc
cp packages/bin/busybox root/bin/

drive="scsi_common scsi_mod libata ata_piix cdrom sr_mod isofs"
network="virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci failover net_failover"
for module in $drive $network virtio_net; do cp "$(find packages -name "$module.ko")" root/; done
cat >root/init <<INIT
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
if [ "\$address" ]; then
    for module in $network; do insmod /\$module.ko; done
    insmod /virtio_net.ko csum=0  # Open vSwitch's userspace datapath computes no checksums
    ip address add \$address dev eth0
    ip link set eth0 up
    nc -ll -p 7 -e cat
fi
for module in $drive; do insmod /\$module.ko; done
until mount -t iso9660 -o ro /dev/sr0 /mnt 2>/dev/null; do sleep 1; done
sh /mnt/openstack/latest/user_data
while :; do sleep 3600; done
INIT
chmod +x root/init
(cd root && find . | cpio --create --format newc --quiet) >ramdisk
cp packages/boot/vmlinuz-* ../kernel
mv ramdisk ..
cd ..
rm -r work
