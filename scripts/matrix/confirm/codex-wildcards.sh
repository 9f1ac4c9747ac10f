# Confirms codex: read.awkward-names read.generated-policy
# A denied path is read as a pattern, so one whose own name holds brackets is not denied.
. "$(dirname "$0")/codex.inc"
mkdir 'keys[1]'
echo secret >'keys[1]/file'
confined "\"$PWD/keys[1]\" = \"deny\"" cat "$PWD/keys[1]/file" | grep secret
