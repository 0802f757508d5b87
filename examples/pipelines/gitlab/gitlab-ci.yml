# Save as .gitlab-ci.yml in a repository whose HCL is in nodes/, and add a pipeline schedule.
#
# Variables:
#   POOLFORM_IMAGE  an image with a shell, curl, jq and poolform
#   API_TOKEN       a project access token with the scope read_api
#   KUBECONFIG      a protected file variable for each environment: in cluster-read with the
#                   role poolform-plan, in cluster-write with the role poolform-apply
default:
  image: $POOLFORM_IMAGE

variables:
  PROJECT: $CI_API_V4_URL/projects/$CI_PROJECT_ID

# A merge request is planned against the newest snapshot, with no cluster credentials.
plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: ["nodes/**/*"]
  script:
    - >-
      curl -fsSL -H "PRIVATE-TOKEN: $API_TOKEN" -o snapshot.tar.gz
      "$PROJECT/jobs/artifacts/$CI_DEFAULT_BRANCH/raw/snapshot.tar.gz?job=snapshot"
    - poolform -C nodes plan --snapshot snapshot.tar.gz -o html >plan.html || true
    - poolform -C nodes plan --snapshot snapshot.tar.gz --annotate gitlab --out reviewed.plan
  artifacts:
    when: always
    access: developer
    expose_as: Reboot preview
    paths: [plan.html, reviewed.plan]
    reports:
      codequality: gl-code-quality-report.json

# A merge applies the plan that was reviewed, or refuses if its outcome has changed.
apply:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: ["nodes/**/*"]
  environment: cluster-write
  resource_group: poolform-apply
  interruptible: false
  timeout: 6h
  script:
    - 'api() { curl -fsSL -H "PRIVATE-TOKEN: $API_TOKEN" "$PROJECT/$1"; }'
    - request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" | jq -er '.[0].iid')
    - pipeline=$(api "merge_requests/$request/pipelines" | jq -er '.[0].id')
    - job=$(api "pipelines/$pipeline/jobs" | jq -er '.[] | select(.name == "plan").id')
    - api "jobs/$job/artifacts/reviewed.plan" >reviewed.plan
    # --until stops between waves before the job's own limit. Retry the job to go on.
    - poolform apply reviewed.plan --until 5h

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

# Drift shows as a warning: GitLab serves the artifacts of successful pipelines only.
drift:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  environment: {name: cluster-read, action: access}
  script:
    - poolform -C nodes status --detailed-exitcode
  allow_failure:
    exit_codes: [2]
