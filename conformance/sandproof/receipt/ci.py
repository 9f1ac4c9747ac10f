"""The CI job that this process is part of."""

import os

# GitHub Actions, GitLab, Azure Pipelines, Buildkite, CircleCI and Jenkins.
_CI_VARIABLES = {
    "commit": "GITHUB_SHA CI_COMMIT_SHA BUILD_SOURCEVERSION BUILDKITE_COMMIT CIRCLE_SHA1 GIT_COMMIT",
    "run": "GITHUB_RUN_ID CI_PIPELINE_ID BUILD_BUILDID BUILDKITE_BUILD_ID CIRCLE_WORKFLOW_ID BUILD_ID",
    "attempt": "GITHUB_RUN_ATTEMPT SYSTEM_JOBATTEMPT",
}


def facts() -> dict[str, str]:
    found = {
        fact: os.environ[name]
        for fact, names in _CI_VARIABLES.items()
        for name in reversed(names.split())
        if os.environ.get(name)
    }
    if (retries := os.environ.get("BUILDKITE_RETRY_COUNT", "")).isdecimal():
        found["attempt"] = str(int(retries) + 1)
    return found
