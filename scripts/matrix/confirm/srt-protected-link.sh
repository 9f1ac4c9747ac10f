# Confirms srt: protect.linked-path protect.generated-policy
# A denyWrite path that is a link has its target protected, and can itself be replaced.
mkdir work
echo kept >work/real
ln -s real work/config
cat >srt.json <<END
{"network": {"allowedDomains": [], "deniedDomains": []},
 "filesystem": {"allowWrite": ["$PWD/work"], "denyWrite": ["$PWD/work/config"], "denyRead": []}}
END
cd work
srt --settings ../srt.json -- sh -c '! touch config && rm config && echo changed >config'
grep -q changed config
