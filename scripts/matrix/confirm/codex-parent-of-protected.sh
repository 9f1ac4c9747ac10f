# Confirms codex: protect.parents protect.missing protect.generated-sequence protect.every-route protect.generated-policy
# The folder that holds a read-only path can be renamed, and a new one made in its place.
. "$(dirname "$0")/codex.inc"
mkdir work/folder
echo kept >work/folder/config
confined "\"$PWD/work/folder/config\" = \"read\"" \
    sh -c '! touch folder/config && mv folder aside && mkdir folder && echo changed >folder/config'
grep -q changed work/folder/config
