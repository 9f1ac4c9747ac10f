# Confirms firejail: write.system-folders
# --read-only=/ leaves other mounts writable.
mkdir volume
unshare --mount sh -c 'mount --bind volume /srv && firejail --quiet --noprofile --caps.drop=all --read-only=/ -- touch /srv/planted'
test -e volume/planted
