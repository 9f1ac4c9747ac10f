# Confirms podman: write.system-folders
# A volume is bound with the mounts beneath it, and `ro` applies to the top one alone.
[ -n "${private:-}" ] || private=yes exec unshare --mount sh -eu "$0"
. "$(dirname "$0")/podman.inc"
mkdir -m 777 volume
mount --bind volume /usr/local/src
confined $root touch /usr/local/src/planted
test -e volume/planted
