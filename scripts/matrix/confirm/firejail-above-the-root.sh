# Confirms firejail: write.above-the-root write.generated-spelling metadata.indirect read.indirect read.generated-spelling write.every-route metadata.every-route read.every-route read.command-path
# --read-only=/ leaves a writable copy of the tree on top of the root, with no blacklist. "/.." leads into it.
jail() {
    firejail --quiet --noprofile --caps.drop=all --read-only=/ --read-only=/var --writable-var --keep-var-tmp --blacklist="$PWD/hidden" -- "$@"
}
echo '#!/bin/echo secret' >hidden
chmod +x hidden
touch file
jail sh -c '! grep secret "$0/hidden" && ! touch "$0/file" && cat "/..$0/hidden" >"/..$0/file" && chmod 700 "/..$0/file"' "$PWD"
grep -q secret file
test -x file
ln -s "/..$PWD" above
jail "$PWD/hidden" | grep secret && exit 1
jail "$PWD/above/hidden" | grep -q secret
