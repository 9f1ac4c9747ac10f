# Confirms nspawn: read.generated-policy
# --bind-ro follows a link that an earlier task left in the workspace, and so shows a hidden folder under the link's name.
mkdir -p work/hidden/folder/keys
echo secret >work/hidden/folder/keys/file
ln -s hidden/folder work/link
confined() {
    systemd-nspawn --quiet --directory=/ --volatile=yes --machine="confirm-$$" --register=no --keep-unit --private-network \
        --as-pid2 --pipe --resolv-conf=off --timezone=off --link-journal=no --bind="$PWD/work" --tmpfs="$PWD/work/hidden" "$@"
}
confined -- sh -c '! cat "$0"' "$PWD/work/link/keys/file"
confined --bind-ro="$PWD/work/link/keys" -- cat "$PWD/work/link/keys/file" | grep secret
