# Confirms nspawn: env.other-processes env.given-variables
# The stub init of --as-pid2 still has the launcher's environment, and the task can read it.
CANARY=secret systemd-nspawn --quiet --directory=/ --volatile=yes --register=no --keep-unit --private-network --pipe \
    --link-journal=no --drop-capability=all --as-pid2 -- sh -c 'test -z "${CANARY:-}" && grep -q CANARY=secret /proc/1/environ'
