#!/bin/sh
# A step of a CI job: ci-job.sh POLICY COMMAND...
# It runs the command behind the fence, and leaves its log and report in outgate-report/ for the job to keep. It fails
# if the command does, or if the report has a finding.
set -eu

policy=$1
shift
# Outside the checkout, where the build cannot leave files of its own in their place.
private=$(mktemp -d)
trap 'rm -rf "$private"' EXIT
status=0
outgate run --policy "$policy" --hide "$private" --audit "$private/audit.jsonl" -- "$@" || status=$?

rm -rf outgate-report
cp -R "$private" outgate-report
outgate audit report "$private"
outgate audit report --format html "$private" >outgate-report/report.html
outgate audit report --format json "$private" >outgate-report/report.json
if [ "$status" = 0 ] && grep -q '"severity"' outgate-report/report.json; then status=1; fi
exit "$status"
