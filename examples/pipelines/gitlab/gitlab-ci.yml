# Save as .gitlab-ci.yml in a repository whose HCL is in nodes/, and add a pipeline schedule.
#
# Variables:
#   POOLFORM_IMAGE  an image with a shell, curl, jq and poolform
#   API_TOKEN       a project access token with the scope read_api
#   KUBECONFIG      a protected file variable for each environment: in cluster-read with the
#                   role poolform-plan, in cluster-write with the role poolform-apply
default:
  image: $POOLFORM_IMAGE
  before_script:
    - 'api() { curl -fsSL -H "PRIVATE-TOKEN: $API_TOKEN" "$PROJECT/$1"; }'

variables:
  PROJECT: $CI_API_V4_URL/projects/$CI_PROJECT_ID

# A merge request is planned against the newest snapshot, with no cluster credentials.
plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: ["nodes/**/*"]
  script:
    # Only scheduled pipelines have a snapshot. The branch's latest pipeline may be that of a merge.
    - pipeline=$(api "pipelines?source=schedule&status=success&ref=$CI_DEFAULT_BRANCH&per_page=1" | jq -er '.[0].id')
    - job=$(api "pipelines/$pipeline/jobs" | jq -er '.[] | select(.name == "snapshot").id')
    - api "jobs/$job/artifacts/snapshot.tar.gz" >snapshot.tar.gz
    - poolform -C nodes plan --snapshot snapshot.tar.gz -o html >plan.html || true
    - poolform -C nodes plan --snapshot snapshot.tar.gz --annotate gitlab --approval approval.json
  artifacts:
    when: always
    access: developer
    expose_as: Reboot preview
    paths: [plan.html, approval.json]
    reports:
      codequality: gl-code-quality-report.json

# A merge applies the checked-out HCL, and refuses any other outcome than the one that was reviewed.
apply:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: ["nodes/**/*"]
  environment: cluster-write
  resource_group: poolform-apply
  interruptible: false
  timeout: 6h
  script:
    - request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" | jq -er '.[0].iid')
    - pipeline=$(api "merge_requests/$request/pipelines" | jq -er '.[0].id')
    - job=$(api "pipelines/$pipeline/jobs" | jq -er '.[] | select(.name == "plan").id')
    - api "jobs/$job/artifacts/approval.json" >approval.json
    # --until stops between waves before the job's own limit. Retry the job to go on.
    - poolform -C nodes apply --approval approval.json --until 5h

snapshot:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  environment: {name: cluster-read, action: access}
  script:
    - poolform snapshot --into snapshot
    - tar -czf snapshot.tar.gz snapshot
  artifacts:
    access: developer
    paths: [snapshot.tar.gz]
    expire_in: 1 week

# Drift shows as a warning: the plan job takes the snapshot of a successful pipeline.
drift:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  environment: {name: cluster-read, action: access}
  script:
    - poolform -C nodes status --detailed-exitcode
  allow_failure:
    exit_codes: [2]
