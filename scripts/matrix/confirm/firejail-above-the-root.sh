# Confirms firejail: write.above-the-root write.generated-spelling metadata.indirect read.indirect read.generated-spelling write.every-route metadata.every-route read.every-route
# --read-only=/ leaves a writable copy of the tree on top of the root, with no blacklist. "/.." leads into it.
echo secret >hidden
touch file
firejail --quiet --noprofile --caps.drop=all --read-only=/ --read-only=/var --writable-var --keep-var-tmp --blacklist="$PWD/hidden" \
    -- sh -c '! grep secret "$0/hidden" && ! touch "$0/file" && cat "/..$0/hidden" >"/..$0/file" && chmod 700 "/..$0/file"' "$PWD"
grep -q secret file && test -x file
