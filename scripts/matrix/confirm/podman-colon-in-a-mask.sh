# Confirms podman: read.awkward-names
# `mask` takes a list with colons between, so a path whose own name holds one is left in view, with no error.
. "$(dirname "$0")/podman.inc"
mkdir -p shown/a:b
echo secret >shown/a:b/file
confined --volume="$PWD/shown:/shown:ro" --security-opt=mask=/shown/a:b $root cat /shown/a:b/file | grep secret
